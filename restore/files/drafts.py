"""Writing a file under a temporary name. Workers run this, so it imports little."""

import os
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import cache
from itertools import chain, islice
from pathlib import Path

import msgspec

from backup.store import Chunk, Store
from backup.system import sync_file

Signature = tuple[int, int]  # a file's size and mtime
Tick = Callable[[int], None]  # is told of each number of bytes that are done

_BUFFER = 8192  # stated, since working it out costs a system call for each file


class Copy(msgspec.Struct, frozen=True, gc=False):
    """A draft of stored bytes, described so that another process can write it."""

    draft: str
    chunks: tuple[Chunk, ...]
    ending: bytes
    mode: int
    mtime_ns: int


def write_draft(
    draft: str, blocks: Iterable[bytes], mode: int, mtime_ns: int, tick: Tick, *, durable: bool = False
) -> Signature:
    mode = mode & 0o775 | 0o600
    with open(draft, "xb", _BUFFER, opener=lambda name, flags: os.open(name, flags, mode)) as out:
        for block in blocks:
            out.write(block)
            tick(len(block))
        if durable:
            out.flush()
            sync_file(out.fileno())
    os.utime(draft, ns=(mtime_ns, mtime_ns))
    status = os.stat(draft)
    if status.st_mode & 0o777 != mode:  # the umask has had its say
        os.chmod(draft, mode)
    return status.st_size, status.st_mtime_ns


def write_copies(store: Store, copies: Sequence[Copy], tick: Tick) -> list[Signature]:
    """The signatures of the drafts. It stops at the first that cannot be read or written."""
    chunks = store.read_chunks([chunk for copy in copies for chunk in copy.chunks])
    written = []
    with suppress(OSError, ValueError, OverflowError):
        for copy in copies:
            blocks = chain(islice(chunks, len(copy.chunks)), [copy.ending])
            written.append(write_draft(copy.draft, blocks, copy.mode, copy.mtime_ns, tick))
    return written


_own_store = cache(Store)


def write_copies_as_worker(store: Path, copies: Sequence[Copy]) -> list[Signature]:
    return write_copies(_own_store(store), copies, lambda size: None)


def discard(draft: str) -> None:
    with suppress(OSError):
        os.unlink(draft)
