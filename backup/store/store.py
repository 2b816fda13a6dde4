"""The store: a bare git repository with a branch of snapshots for each machine."""

import io
import os
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import Self

import msgspec

from backup.errors import HansardError, Remedy, reason_of
from backup.files import from_json
from backup.store import chunks, layout, rows, upkeep
from backup.store.git import Git, GitError
from backup.store.lock import LOCK_FILE, locked
from backup.store.objects import Objects, tree_entries
from backup.store.records import FORMAT, Chunk, DamagedStore, Header, Kind, Snapshot, StoredItem
from backup.store.rows import Row
from backup.store.walk import OnDamage, differing_folders, fail, read_items
from backup.workers import batched

# Long enough for the git of a killed run to exit, and short enough to feel like a refusal.
DEFAULT_WAIT = 3.0
PATIENCE = 60.0  # seconds, since a hook or the schedule may be backing up
_READ_TOGETHER = 16 << 20  # bytes of chunks, whose frames may all be in memory at once
_DECOMPRESSED_TOGETHER = 1 << 20


class NoStore(HansardError):
    pass


class _Version(msgspec.Struct):
    format: int


class Store:
    """Reading needs no lock, and one Store may be read from several threads."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.git = Git(path)
        self.objects = Objects(self.git)
        self.unreadable_refs: list[str] = []
        self._known_tips: tuple[object, dict[str, str]] | None = None
        self._folders = lru_cache(maxsize=1024)(self._read_folders)

    @classmethod
    def open(cls, path: Path) -> Self:
        if not cls.exists(path):
            raise NoStore(f"there is no store at {path}", remedy=Remedy.MAKE_STORE)
        if not (path / "refs").is_dir():  # empty after a gc, and so dropped by some ways of copying
            (path / "refs").mkdir()
        store = cls(path)
        try:
            store._check_format()
        except BaseException:
            store.close()
            raise
        return store

    @classmethod
    def open_or_create(cls, path: Path) -> Self:
        if not cls.exists(path):
            try:
                path.mkdir(parents=True, exist_ok=True, mode=0o700)
                # Our lock file marks a store whose making was interrupted.
                if (names := set(os.listdir(path)) - {"lost+found", ".DS_Store"}) and LOCK_FILE not in names:
                    message = f"{path} is not a Hansard store, and is not empty"
                    raise HansardError(message, "Nothing was changed.", remedy=Remedy.NAME_EMPTY_STORE)
                path.chmod(0o700)
                with locked(path / LOCK_FILE, "backup", DEFAULT_WAIT):
                    if not cls.exists(path):
                        upkeep.initialise(path)
            except OSError as error:
                message = f"could not make a store at {path}: {reason_of(error)}"
                raise HansardError(message, remedy=Remedy.NAME_WRITABLE_STORE) from None
        return cls.open(path)

    @staticmethod
    def exists(path: Path) -> bool:
        return (path / "HEAD").is_file() and (path / "objects").is_dir()

    def close(self) -> None:
        self.objects.close()
        self._known_tips = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @contextmanager
    def locked(self, purpose: str, wait: float = DEFAULT_WAIT) -> Iterator[None]:
        """Be the only writer. `purpose` is how a refused run names this one."""
        self.git.check_version()
        with locked(self.path / LOCK_FILE, purpose, wait) as self.git.lock_descriptor:
            try:
                upkeep.sweep(self.path, keep=LOCK_FILE)
                yield
            finally:
                self.git.lock_descriptor = None

    def repack_if_due(self) -> bool:
        """Needs the lock."""
        return upkeep.repack_if_due(self.git)

    def tips(self) -> dict[str, str]:
        """Each machine's newest commit. Git is asked again only once the files that hold the branches have changed."""
        files, known = _branch_files(self.path), self._known_tips
        if files is not None and known and known[0] == files:
            return dict(known[1])
        tips = self._ask_for_tips()
        is_settled = files is not None and not self.unreadable_refs and files == _branch_files(self.path)
        self._known_tips = (files, tips) if is_settled else None
        return dict(tips)

    def _ask_for_tips(self) -> dict[str, str]:
        process = self.git.start("for-each-ref", "--format=%(objectname) %(refname)", "refs/heads", writes=False)
        output, errors = process.communicate()
        if process.returncode:
            raise GitError(self.path, errors)
        self.unreadable_refs = re.findall(r"ignoring broken ref (\S+)", errors.decode(errors="replace"))
        found = re.findall(rf"^(\w{{40}}) {layout.BRANCHES}([\w-]+)$", output.decode(errors="replace"), re.M | re.A)
        if output and not found and not self.unreadable_refs:
            message = f"{self.path} is a git repository, but not a Hansard store"
            raise HansardError(message, "Nothing was changed.", remedy=Remedy.NAME_OTHER_STORE)
        return {machine: commit for commit, machine in found}

    def has(self, commit: str) -> bool:
        return self.objects.read(commit) is not None

    def snapshot(self, commit: str) -> Snapshot:
        try:
            return layout.snapshot_of(commit, self._object(commit))
        except ValueError as error:
            raise DamagedStore(f"snapshot {commit[:8]}", str(error)) from None

    def snapshots(self, commit: str | None) -> Iterator[Snapshot]:
        """This snapshot and those before it, newest first."""
        while commit:
            yield (snapshot := self.snapshot(commit))
            commit = snapshot.parent

    def top_file(self, commit: str, name: str) -> bytes | None:
        """A file at the top of a snapshot, or None if it has none of that name."""
        try:
            blob = tree_entries(self._object(self.snapshot(commit).tree))[1].get(name)
            return self._object(blob) if blob else None
        except ValueError as error:
            raise DamagedStore(f"{name} in snapshot {commit[:8]}", str(error)) from None

    def header(self, commit: str) -> Header:
        data = self.top_file(commit, layout.HEADER_FILE) or b""
        try:
            if (version := from_json(data, _Version).format) > FORMAT:
                message = f"{self.path} has format {version}, which is newer than this Hansard reads ({FORMAT})"
                raise HansardError(message, "Nothing was changed. Upgrade Hansard.")
            return from_json(data, Header)
        except ValueError as error:
            raise DamagedStore(f"{layout.HEADER_FILE} in snapshot {commit[:8]}", str(error)) from None

    def items(
        self, commit: str, *, kinds: Collection[Kind] = (), sources: Collection[str] = (), on_damage: OnDamage = fail
    ) -> Iterator[StoredItem]:
        """Every item of a snapshot, or only those of some kinds and sources."""

        def wanted(path: str) -> bool:
            kind, _, rest = path.partition("/")
            return kind in (kinds or tuple(Kind)) and (not sources or not rest or rest.partition("/")[0] in sources)

        folders = differing_folders(self.objects, None, self.snapshot(commit).tree, wanted, on_damage)
        return read_items(self.objects, [(path, tree) for path, _, tree in folders if tree], on_damage)

    def changed(
        self, old: str | None, new: str, *, on_damage: OnDamage = fail
    ) -> Iterator[tuple[str, StoredItem | None]]:
        """The folders that differ between two snapshots, each with its new item, or None if it has none now."""
        before, kinds = self.snapshot(old).tree if old else None, tuple(Kind)
        folders = differing_folders(
            self.objects, before, self.snapshot(new).tree, lambda path: path.partition("/")[0] in kinds, on_damage
        )
        yield from ((path, None) for path, _, tree in folders if not tree)
        for stored in read_items(self.objects, [(path, tree) for path, _, tree in folders if tree], on_damage):
            yield stored.folder, stored

    def item(self, commit: str, folder: str) -> StoredItem | None:
        tree: str | None = self._folders(commit).get("")
        for name in folder.split("/"):
            tree = self._folders(tree).get(name) if tree else None
        return next(read_items(self.objects, [(folder, tree)], fail)) if tree else None

    def versions(self, commit: str, folder: str) -> Iterator[tuple[Snapshot, StoredItem]]:
        """Each snapshot that changed an item, newest first."""
        for found in self.git.run("--literal-pathspecs", "rev-list", commit, "--", folder).decode().split():
            if stored := self.item(found, folder):
                yield self.snapshot(found), stored

    def blocks(self, stored: StoredItem, generation: int | None = None, offset: int = 0) -> Iterator[bytes]:
        """An item's bytes from `offset` on, in checked pieces of at most one chunk."""
        if stored.text and generation in (None, stored.item.generation):
            text = self.objects.read(stored.text)
            if text is None or len(text) != stored.item.size:
                raise DamagedStore(stored.item.label, "its text cannot be read")
            yield text[offset:]
            return
        for chunk in stored.chunks_of(generation):
            if chunk.offset + chunk.size > offset:
                yield self.chunk(stored, chunk)[max(offset - chunk.offset, 0) :]

    def chunk(self, stored: StoredItem, chunk: Chunk) -> bytes:
        try:
            return chunks.decompress(self._object(chunk.blob, "a chunk"), chunk.size, chunk.digest)
        except ValueError as error:
            raise DamagedStore(stored.item.label, str(error)) from None

    def read_chunks(self, wanted: Sequence[Chunk]) -> Iterator[bytes]:
        """The checked bytes of each. Small ones need no round trip to git. Raises ValueError near a damaged one."""
        blobs = [chunk.blob for chunk in wanted]
        fits = sum(chunk.size for chunk in wanted) <= _READ_TOGETHER
        frames = self.objects.read_all(blobs) if fits else map(self.objects.read, blobs)
        # Each step is done for many before the next, which suits the processor's caches.
        for some in batched(wanted, lambda chunk: chunk.size, _DECOMPRESSED_TOGETHER):
            found = list(filter(None, islice(frames, len(some))))
            if len(found) < len(some):
                raise ValueError("a chunk is missing or corrupt")
            yield from [chunks.decompress(frame, one.size, one.digest) for one, frame in zip(some, found, strict=True)]

    def read(self, stored: StoredItem, generation: int | None = None) -> bytes:
        return b"".join(self.blocks(stored, generation))

    def stream(self, stored: StoredItem, generation: int | None = None, offset: int = 0) -> io.BufferedReader:
        return io.BufferedReader(_Blocks(self.blocks(stored, generation, offset)), 1 << 18)

    def rows(self, stored: StoredItem) -> list[rows.Row]:
        """The last state of each row in a table item, deleted ones included and marked."""
        try:
            return rows.fold(self.stream(stored))
        except ValueError as error:
            raise DamagedStore(stored.item.label, str(error)) from None

    def row_versions(self, stored: StoredItem) -> Iterator[Row]:
        """Every state that a row of a table item has had, oldest first."""
        try:
            for line in self.stream(stored):
                yield from rows.fold([line])
        except ValueError as error:
            raise DamagedStore(stored.item.label, str(error)) from None

    def _object(self, name: str, what: str = "it") -> bytes:
        if (data := self.objects.read(name)) is None:
            raise ValueError(f"{what} is missing or corrupt")
        return data

    def _read_folders(self, name: str) -> dict[str, str]:
        """The folders in a tree. A commit counts as holding one nameless folder, its top."""
        if (data := self.objects.read(name)) is None:
            raise DamagedStore(f"object {name[:8]}", "it is missing or corrupt")
        return {"": data[5:45].decode()} if data.startswith(b"tree ") else tree_entries(data)[0]

    def _check_format(self) -> None:
        for commit in self.tips().values():
            try:
                self.header(commit)
            except DamagedStore:
                continue  # `verify` must still open it, and other machines' branches still serve


class _Blocks(io.RawIOBase):
    def __init__(self, blocks: Iterator[bytes]) -> None:
        self._blocks = filter(None, blocks)
        self._rest = memoryview(b"")

    def readable(self) -> bool:
        return True

    def readall(self) -> bytes:
        rest, self._rest = self._rest, memoryview(b"")
        return b"".join([rest, *self._blocks] if rest else self._blocks)

    def readinto(self, buffer: memoryview) -> int:  # type: ignore[override]
        self._rest = self._rest or memoryview(next(self._blocks, b""))
        size = min(len(buffer), len(self._rest))
        buffer[:size], self._rest = self._rest[:size], self._rest[size:]
        return size


def _branch_files(store: Path) -> dict[Path, bytes] | None:
    """None if they cannot be read, or if git keeps the branches in some other way."""
    try:
        packed = store / "packed-refs"
        return {
            file: file.read_bytes() for file in (*(store / layout.BRANCHES).iterdir(), *filter(Path.exists, [packed]))
        }
    except OSError:
        return None
