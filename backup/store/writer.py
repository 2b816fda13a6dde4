"""Writing a snapshot with `git fast-import`.

Order gives the guarantee: objects are synced, then their folder, and only then does the branch move.
A run that dies earlier leaves unreferenced objects and nothing else.
"""

import contextlib
import os
import subprocess
import sys
import threading
from collections import deque
from collections.abc import Iterable, Iterator
from datetime import datetime
from typing import IO, TYPE_CHECKING, Self

import msgspec

from backup.files import replacing, to_json
from backup.store import layout, upkeep
from backup.store.chunks import MIN_RUN, compress, digest_of
from backup.store.git import GitError, abandon
from backup.store.lock import LOCK_FILE
from backup.store.records import Chunk, Header, Item, StoredItem, Summary
from backup.store.refs import ABSENT, move_ref
from backup.store.store import Store

if TYPE_CHECKING:
    from concurrent.futures import Future, ThreadPoolExecutor

LEVEL = 1
SMALL_CHUNK, SMALL_CHUNK_LEVEL = 64 << 10, 3  # a wide window gains these nothing
# What an hourly run adds is small, so it can afford to press harder.
SMALL_RUN, SMALL_RUN_LEVEL = 1 << 20, 9
LEVELS = (SMALL_RUN_LEVEL, SMALL_CHUNK_LEVEL, LEVEL)
_IN_FLIGHT = 24 << 20
_BATCH = 1 << 20  # what a worker takes at once; a run that adds less starts none

# Its mark, its bytes, and the level at which to compress them.
_Blob = tuple[str, bytes, int | None]


class SnapshotWriter:
    """Builds one snapshot on top of `parent`. Needs the store's lock. With no store it only counts."""

    def __init__(self, store: Store | None, machine: str, parent: str | None) -> None:
        self._store, self._machine, self.parent = store, machine, parent
        self.added_bytes = self.stored_bytes = 0
        self._changes: list[str] = []
        self._marks = 0
        self._blobs: dict[str, str] = {}
        self._process: subprocess.Popen[bytes] | None = None
        self._failure = b""  # what git said, for each thread that finds it dead
        self._pipe = threading.Lock()
        self._pool: ThreadPoolExecutor | None = None
        self._jobs: deque[tuple[Future[None], int]] = deque()
        self._batch: list[_Blob] = []
        self._batch_size = self._in_flight = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Drop whatever was not committed."""
        if self._process:
            abandon(self._process)
        if self._pool:
            self._pool.shutdown(cancel_futures=True)
        if self._process and self._store:
            with contextlib.suppress(OSError), self._process:
                pass
            upkeep.sweep(self._store.path, keep=LOCK_FILE)  # on a full disk, gives the space back at once
        self._process = self._pool = None

    def add_chunks(self, pieces: Iterable[bytes], generation: int, offset: int) -> Iterator[Chunk]:
        for data in pieces:
            digest = digest_of(data)
            if digest not in self._blobs:
                self._blobs[digest] = self._add_blob(data, self._level(data))
            self.added_bytes += len(data)
            yield Chunk(generation, offset, len(data), digest, self._blobs[digest])
            offset += len(data)

    def put(self, item: Item, old: StoredItem | None, chunks: Iterable[Chunk], text: bytes | None = None) -> str:
        """Give an item this description and exactly this content. Returns its folder."""
        folder = old.folder if old else layout.folder_of(item)
        kept, wanted = set(old.chunks if old else ()), set(chunks)
        if old is None:
            self.remove(folder)  # it may be there, too damaged to have been read
        elif old.text and text is None:
            self.remove(f"{folder}/{layout.TEXT_FILE}")
        for chunk in sorted(kept - wanted):
            self.remove(f"{folder}/{layout.chunk_name(chunk)}")
        self._changes += (f"M 644 {c.blob} {folder}/{layout.chunk_name(c)}\n" for c in sorted(wanted - kept))
        if text is not None:
            self.added_bytes += len(text)
            self.put_file(f"{folder}/{layout.TEXT_FILE}", text)
        self.describe(folder, item)
        return folder

    def describe(self, folder: str, item: Item) -> None:
        """Change what is known about an item, and leave its content."""
        self.put_file(f"{folder}/{layout.ITEM_FILE}", to_json(item))

    def put_file(self, path: str, data: bytes) -> None:
        self._changes.append(f"M 644 {self._add_blob(data)} {path}\n")

    def remove(self, path: str) -> None:
        if self.parent:
            self._changes.append(f"D {path}\n")

    @property
    def is_empty(self) -> bool:
        return not self._changes

    def commit(self, header: Header, summary: Summary, time: datetime) -> str:
        store = self._store
        assert store, "a writer that only counts cannot commit"
        self.put_file(layout.HEADER_FILE, to_json(header))
        self.put_file("README.md", layout.README)
        self._send_blobs(self._batch)
        self._wait_for_jobs(0)
        message = layout.commit_message(
            msgspec.structs.replace(summary, added_bytes=self.added_bytes, stored_bytes=self.stored_bytes)
        )
        mark = self._mark()
        start = f"commit refs/draft\nmark {mark}\ncommitter Hansard <hansard@localhost> {int(time.timestamp())} +0000\n"
        self._send(f"{start}data {len(message)}\n".encode(), message)
        self._send(f"from {self.parent}\n".encode() if self.parent else b"", "".join(self._changes).encode())
        # The reset keeps fast-import from moving any ref itself.
        commit = self._finish(f"\nget-mark {mark}\nreset refs/draft\n\ndone\n".encode())
        move_branch(store, self._machine, commit, self.parent)
        return commit

    def _level(self, data: bytes) -> int:
        # An image always gets the same level, or git could not tell that it has the frame already.
        is_run = len(data) >= MIN_RUN - 100 and b'"' not in data
        if not is_run and self.added_bytes + len(data) < SMALL_RUN:
            return SMALL_RUN_LEVEL
        return SMALL_CHUNK_LEVEL if len(data) < SMALL_CHUNK else LEVEL

    def _add_blob(self, data: bytes, level: int | None = None) -> str:
        """Have git store these bytes, compressed if given a level. Returns the name by which it will know them."""
        mark = self._mark()
        if self._store:
            self._batch.append((mark, data, level))
            self._batch_size += len(data)
        if self._batch_size >= _BATCH:
            if self._pool is None:
                from concurrent.futures import ThreadPoolExecutor

                self._pool = ThreadPoolExecutor(min(4, os.cpu_count() or 1))
            self._wait_for_jobs(_IN_FLIGHT - self._batch_size)
            self._jobs.append((self._pool.submit(self._send_blobs, self._batch), self._batch_size))
            self._in_flight += self._batch_size
            self._batch, self._batch_size = [], 0
        return mark

    def _wait_for_jobs(self, limit: int) -> None:
        while self._jobs and (self._in_flight > limit or self._jobs[0][0].done()):
            job, size = self._jobs.popleft()
            self._in_flight -= size
            job.result()

    def _mark(self) -> str:
        self._marks += 1
        return f":{self._marks}"

    def _send_blobs(self, batch: list[_Blob]) -> None:
        parts: list[bytes] = []
        for mark, data, level in batch:
            blob = data if level is None else compress(data, level)
            parts += (f"blob\nmark {mark}\ndata {len(blob)}\n".encode(), blob)
        self._send(*parts, stored=sum(map(len, parts[1::2])))

    def _send(self, *parts: bytes, stored: int = 0) -> None:
        assert self._store
        with self._pipe:
            if self._process is None:
                # Chunks are compressed already, and never resemble the blob before them.
                arguments = ("-c", "pack.compression=0", "fast-import", "--quiet", "--done", "--depth=0")
                self._process = self._store.git.start(*arguments)
                _widen(self._process.stdin)
            assert self._process.stdin and self._process.stderr
            try:
                self._process.stdin.writelines(parts)
            except OSError:
                self._failure += self._process.stderr.read()
                raise GitError(self._store.path, self._failure) from None
            self.stored_bytes += stored

    def _finish(self, ending: bytes) -> str:
        assert self._process and self._store
        output, errors = self._process.communicate(ending)
        if self._process.returncode:
            raise GitError(self._store.path, errors)
        self._process = None
        return output.decode().strip()


def _widen(pipe: IO[bytes] | None) -> None:
    """With room in the pipe, we and git work side by side rather than in turns."""
    if sys.platform == "linux" and pipe:
        import fcntl

        with contextlib.suppress(OSError):
            fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, 1 << 20)


def move_branch(store: Store, machine: str, commit: str, expected: str | None) -> None:
    """Point a machine's branch at a commit, provided that it is still at `expected`. Needs the lock."""
    branch = layout.BRANCHES + machine
    move_ref(store.git, branch, commit, expected or ABSENT)
    head = store.path / "HEAD"
    if expected is None and head.read_text().strip().rpartition("/")[2] not in store.tips():
        with replacing(head) as out:  # so that a plain `git clone` checks something out
            out.write(f"ref: {branch}\n".encode())
