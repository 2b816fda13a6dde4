"""Writing a snapshot as one pack, with its chunks compressed on every core.

Order gives the guarantee: the pack is synced, then its folder, and only then does the branch move.
A run that dies earlier leaves unreferenced objects and nothing else.
"""

from collections import deque
from collections.abc import Collection, Iterable, Iterator, Sequence
from datetime import datetime
from functools import cached_property
from typing import TYPE_CHECKING, Self

import msgspec

from backup.files import replacing, to_json
from backup.store import layout
from backup.store.chunks import compress_all, digest_of, level_for
from backup.store.objects import object_id
from backup.store.pack_writer import PackWriter
from backup.store.packed_items import PackedItem
from backup.store.records import Chunk, Header, Item, StoredItem, Summary
from backup.store.refs import ABSENT, move_ref
from backup.store.store import Store
from backup.store.tree_writer import FolderChanges, TreeWriter

if TYPE_CHECKING:
    from concurrent.futures import Future, ThreadPoolExecutor

_IN_FLIGHT = 24 << 20
_MAX_WORKERS = 4  # more could compress faster than one thread reads and hashes
_BATCH = 1 << 20  # what a worker takes at once; a run that adds less starts none

# The name by which it goes until git's is known, its bytes, and the level at which to compress them.
_Blob = tuple[str, bytes, int | None]


class SnapshotWriter:
    """Builds one snapshot on top of `parent`. Needs the store's lock. With no store it only counts."""

    def __init__(self, store: Store | None, machine: str, parent: str | None) -> None:
        self._store, self._machine, self.parent = store, machine, parent
        self.added_bytes = self.stored_bytes = 0
        self._changes = FolderChanges()
        self._pack = PackWriter(store.path) if store else None
        self._ids: dict[str, bytes] = {}  # by a blob's provisional name; empty until it is in the pack
        self._pool: ThreadPoolExecutor | None = None
        self._jobs: deque[tuple[Future[dict[str, bytes]], int]] = deque()
        self._batch: list[_Blob] = []
        self._batch_size = self._in_flight = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Drop whatever was not committed."""
        if self._pool:
            self._pool.shutdown(cancel_futures=True)
            self._pool = None
        if self._pack:
            self._pack.discard()

    def add_chunks(self, pieces: Iterable[bytes], generation: int, offset: int) -> Iterator[Chunk]:
        """The chunks' blobs have provisional names, which only this writer knows."""
        for data in pieces:
            digest = digest_of(data)
            self._add_blob(digest, data, level_for(data, self.added_bytes))
            self.added_bytes += len(data)
            yield Chunk(generation, offset, len(data), digest, digest)
            offset += len(data)

    def put(self, item: Item, old: StoredItem | None, chunks: Iterable[Chunk], text: bytes | None = None) -> str:
        """Give an item this description and exactly this content. Returns its folder."""
        path = old.folder if old else layout.folder_of(item)
        folder = self._changes.below(path)
        if old is None:
            folder.starts_empty = True  # it may be there, too damaged to have been read
            folder.files.clear()
        else:
            folder.files.update(dict.fromkeys((layout.TEXT_FILE, *map(layout.chunk_name, old.chunks))))
        for chunk in chunks:
            folder.files[layout.chunk_name(chunk)] = chunk.blob
        if text is not None:
            self.added_bytes += len(text)
            folder.files[layout.TEXT_FILE] = self._add_text(text)
        folder.files[layout.ITEM_FILE] = self._add_description(item)
        return path

    def put_packed(self, items: Sequence[PackedItem]) -> None:
        """Add new items that another process has made ready."""
        assert self._pack
        chunks = dict(chunk for packed in items for chunk in packed.chunks)
        for (blob, entry), is_stored in zip(chunks.items(), self._are_stored(chunks), strict=True):
            if not is_stored:
                self._pack.add_entry(blob, entry)
        for packed in items:
            above, _, name = packed.folder.rpartition("/")
            self._changes.below(above).finished[name] = packed.description, packed.tree
            self.added_bytes += packed.item.size
            self.stored_bytes += packed.stored_bytes

    def describe(self, folder: str, item: Item) -> None:
        """Change what is known about an item, and leave its content."""
        self._changes.below(folder).files[layout.ITEM_FILE] = self._add_description(item)

    def put_file(self, name: str, data: bytes) -> None:
        """A file at the top of the snapshot."""
        self._changes.files[name] = self._add_text(data)

    @property
    def is_empty(self) -> bool:
        return not (self._changes.files or self._changes.folders)

    def commit(self, header: Header, summary: Summary, time: datetime) -> str:
        store, pack = self._store, self._pack
        assert store and pack, "a writer that only counts cannot commit"
        self.put_file(layout.HEADER_FILE, to_json(header))
        self.put_file("README.md", layout.README)
        self._pack_blobs(_compressed(self._batch))
        self._collect_jobs(0)
        trees = TreeWriter(store.objects, pack, lambda blob: self._ids.get(blob) or bytes.fromhex(blob))
        tree = trees.write(self._changes, bytes.fromhex(store.snapshot(self.parent).tree) if self.parent else None)
        summary = msgspec.structs.replace(summary, added_bytes=self.added_bytes, stored_bytes=self.stored_bytes)
        commit = pack.add(b"commit", layout.commit_of(tree.hex(), self.parent, time, summary)).hex()
        pack.finish()
        move_branch(store, self._machine, commit, self.parent)
        return commit

    def _add_description(self, item: Item) -> bytes:
        """The store will hardly have it already, so it is not looked for."""
        if not self._pack:
            return b""
        self.stored_bytes += len(data := to_json(item))
        return data

    def _add_text(self, data: bytes) -> str:
        self._add_blob(name := object_id(b"blob", data).hex(), data, None)
        return name

    def _add_blob(self, name: str, data: bytes, level: int | None) -> None:
        if not self._store or name in self._ids:
            return
        self._ids[name] = b""
        self._batch.append((name, data, level))
        self._batch_size += len(data)
        if self._batch_size >= _BATCH:
            if self._pool is None:
                from concurrent.futures import ThreadPoolExecutor

                from backup.workers import usable_cores

                self._pool = ThreadPoolExecutor(min(_MAX_WORKERS, usable_cores()))
            self._collect_jobs(_IN_FLIGHT - self._batch_size)
            self._jobs.append((self._pool.submit(_compressed, self._batch), self._batch_size))
            self._in_flight += self._batch_size
            self._batch, self._batch_size = [], 0

    def _collect_jobs(self, limit: int) -> None:
        """Pack what the workers have ready, and wait for them until they hold at most `limit` bytes."""
        while self._jobs and (self._in_flight > limit or self._jobs[0][0].done()):
            job, size = self._jobs.popleft()
            self._in_flight -= size
            self._pack_blobs(job.result())

    def _pack_blobs(self, blobs: dict[str, bytes]) -> None:
        assert self._pack
        ids = [object_id(b"blob", data) for data in blobs.values()]
        for (name, data), blob, is_stored in zip(blobs.items(), ids, self._are_stored(ids), strict=True):
            self._ids[name] = blob if is_stored else self._pack.add(b"blob", data, blob)
            self.stored_bytes += len(data)

    def _are_stored(self, blobs: Collection[bytes]) -> Iterable[bool]:
        """For each, whether the store has a sound copy, as of an image that an earlier run saw."""
        assert self._store
        if not self._may_have_copies:
            return [False] * len(blobs)
        return (copy is not None for copy in self._store.objects.read_all([blob.hex() for blob in blobs]))

    @cached_property
    def _may_have_copies(self) -> bool:
        assert self._store
        # A git that was started before we had the lock still reads the packs that a `forget` has deleted since.
        self._store.objects.close()
        return any(self._store.path.glob("objects/pack/*.pack"))


def _compressed(batch: list[_Blob]) -> dict[str, bytes]:
    frames = compress_all([data for _, data, _ in batch], [level for _, _, level in batch])
    return {name: frame for (name, _, _), frame in zip(batch, frames, strict=True)}


def move_branch(store: Store, machine: str, commit: str, expected: str | None) -> None:
    """Point a machine's branch at a commit, provided that it is still at `expected`. Needs the lock."""
    branch = layout.BRANCHES + machine
    move_ref(store.git, branch, commit, expected or ABSENT)
    head = store.path / "HEAD"
    if expected is None and head.read_text().strip().rpartition("/")[2] not in store.tips():
        with replacing(head) as out:  # so that a plain `git clone` checks something out
            out.write(f"ref: {branch}\n".encode())
