"""Reading git objects through one `cat-file`, so that a damaged object costs only itself."""

import contextlib
import hashlib
import re
import subprocess
import sys
import threading
from collections.abc import Iterator, Sequence
from typing import IO
from weakref import WeakSet

from backup.store.git import Git, abandon

# Above any chunk, and above the folder of an item with half a million of them.
MAX_OBJECT = 64 << 20
# As many ids as fit the smallest pipe (Windows), so that asking never blocks while git waits to answer.
_BATCH = 96
_PIPE_BYTES = 1 << 20
_ENTRY = re.compile(rb"(\d+) ([^\0]*)\0(.{20})", re.S)
_ID = re.compile(r"[0-9a-f]{40}")
_readers: "WeakSet[Objects]" = WeakSet()
_readers_lock = threading.Lock()


class Objects:
    """Safe to share between threads."""

    def __init__(self, git: Git) -> None:
        self._git = git
        self._process: subprocess.Popen[bytes] | None = None
        self._asked: Sequence[str] = ()  # the objects whose answers have not been read yet
        self._lock = threading.Lock()
        with _readers_lock:
            _readers.add(self)

    @staticmethod
    def release_packs() -> None:
        """Windows cannot delete a pack that is being read, and one store may read another's. Readers start again."""
        with _readers_lock:
            readers = list(_readers)
        for reader in readers:
            with reader._lock:
                reader.close()

    def read(self, name: str) -> bytes | None:
        """An object's content, or None if it is missing, too large or not what its id says."""
        return self._read_batch([name])[0]

    def read_all(self, names: Sequence[str]) -> Iterator[bytes | None]:
        """The same for many small objects. Git looks up the next ones while the caller works on these."""
        for start in range(0, len(names), _BATCH):
            found = self._read_batch(names[start : start + _BATCH])
            self._ask_ahead(names[start + _BATCH : start + 2 * _BATCH])
            yield from found

    def close(self) -> None:
        if process := self._process:
            self._process, self._asked = None, ()
            abandon(process)
            with contextlib.suppress(OSError), process:
                pass

    def _read_batch(self, names: Sequence[str]) -> list[bytes | None]:
        if not all(map(_ID.fullmatch, names)):
            return [self.read(name) for name in names] if len(names) > 1 else [None]
        found: list[bytes | None] = []
        with self._lock:
            if self._asked and self._asked != names:
                self._skip_answers()
            while len(found) < len(names):
                try:
                    if not self._asked:
                        self._ask(names[len(found) :])
                    for data in self._answers():
                        found.append(data)
                except (OSError, ValueError):  # git dies on some kinds of damage
                    self.close()
                    found.append(None)
        return found

    def _ask_ahead(self, names: Sequence[str]) -> None:
        with self._lock:
            if names and not self._asked and all(map(_ID.fullmatch, names)):
                try:
                    self._ask(names)
                except OSError:
                    self.close()

    def _skip_answers(self) -> None:
        """Something else is wanted before the objects that were asked for ahead."""
        try:
            for _ in self._answers():
                pass
        except (OSError, ValueError):
            self.close()

    def _ask(self, names: Sequence[str]) -> None:
        if self._process is None:
            self._process = self._git.start("cat-file", "--batch", errors=subprocess.DEVNULL, writes=False)
            _widen(self._process.stdout)
        assert self._process.stdin
        self._process.stdin.write("\n".join([*names, ""]).encode())
        self._process.stdin.flush()
        self._asked = names

    def _answers(self) -> Iterator[bytes | None]:
        assert self._process and self._process.stdout
        answers, names, self._asked = self._process.stdout, self._asked, ()
        for name in names:
            header = answers.readline(200)
            if header.endswith(b" missing\n"):
                yield None
                continue
            _, kind, size = header.split()
            if int(size) > MAX_OBJECT:
                raise ValueError(size)
            data = answers.read(int(size))
            if answers.read(1) != b"\n":
                raise ValueError(name)
            yield data if object_id(kind, data).hex() == name else None


def _widen(pipe: IO[bytes] | None) -> None:
    """So that git can answer a whole batch while we work on the last. Only Linux lets us, and within a quota."""
    if sys.platform == "linux" and pipe:
        import fcntl

        with contextlib.suppress(OSError):
            fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, _PIPE_BYTES)


def object_id(kind: bytes, data: bytes) -> bytes:
    digest = hashlib.sha1(b"%s %d\0" % (kind, len(data)), usedforsecurity=False)
    digest.update(data)
    return digest.digest()


def tree_entries(data: bytes) -> tuple[dict[str, str], dict[str, str]]:
    """A tree's folders and its files, each as name -> id."""
    folders: dict[str, str] = {}
    files: dict[str, str] = {}
    for mode, name, target in _ENTRY.findall(data):
        (folders if mode == b"40000" else files)[name.decode("utf-8", "replace")] = target.hex()
    return folders, files
