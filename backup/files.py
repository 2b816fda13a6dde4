"""Opening a file safely, and replacing one in one step, so that a crash leaves the old one or the new one."""

import json
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path
from typing import BinaryIO, TypeVar

import msgspec

from backup.system import remove_file, replace_file, sync_entries, sync_file

T = TypeVar("T")
_BUFFER = 8192  # stated, since working it out costs a system call for each file
_ENCODER = json.JSONEncoder(separators=(",\n", ": "), check_circular=False)


def open_regular(path: str, *, buffered: bool = True) -> BinaryIO:
    """Open a file without hanging on a FIFO that took its place."""
    file = open(path, "rb", _BUFFER if buffered else 0, opener=_open_without_waiting)  # noqa: SIM115
    try:
        _check_regular(file.fileno(), path)
    except OSError:
        file.close()
        raise
    return file


def read_start(path: str, size: int) -> bytes:
    """Up to so many bytes of a regular file, in half the system calls that a file object makes."""
    descriptor = _open_without_waiting(path, os.O_RDONLY | getattr(os, "O_BINARY", 0))
    try:
        _check_regular(descriptor, path)
        return os.read(descriptor, size)
    finally:
        os.close(descriptor)


def _check_regular(descriptor: int, path: str) -> None:
    if not stat.S_ISREG(os.fstat(descriptor).st_mode):
        raise OSError(f"{path} is not a regular file")


def _open_without_waiting(path: str, flags: int) -> int:
    return os.open(path, flags | getattr(os, "O_NONBLOCK", 0))


@contextmanager
def replacing(path: Path, mode: int = 0o600, *, durable: bool = True) -> Iterator[BinaryIO]:
    """Yield a draft that becomes `path` only if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
    draft = path.with_name(f".hansard-{os.urandom(6).hex()}.tmp")
    try:
        with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as out:
            yield out
            if durable:
                out.flush()
                sync_file(out.fileno())
        draft.chmod(mode)
        replace_file(draft, path)
    finally:
        remove_file(draft)
    if durable:
        sync_folder(path.parent)


def sync_folder(folder: Path) -> None:
    """Make the folder's entries survive a power cut. Windows has no such call."""
    if os.name == "posix":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            sync_entries(descriptor)
        finally:
            os.close(descriptor)


def remove_tree(folder: Path) -> None:
    """Delete a folder, if it is there. Git's packs are read-only, which on Windows would stop that."""
    import shutil

    shutil.rmtree(folder, ignore_errors=True)
    if folder.exists():
        for file in folder.rglob("*"):
            if not file.is_symlink():
                file.chmod(0o700)
        shutil.rmtree(folder)


def to_json(record: object) -> bytes:
    # `json`, not msgspec: a file name may hold a lone surrogate, which only it can write and read back.
    return _ENCODER.encode(as_builtins(record)).encode() + b"\n"


def as_builtins(record: object) -> object:
    return msgspec.to_builtins(record, enc_hook=_as_text)


def _as_text(value: datetime | os.PathLike[str]) -> str:
    return value.isoformat() if isinstance(value, datetime) else os.fspath(value)


def from_json(data: bytes, shape: type[T]) -> T:
    """Parse and check a record, ignoring unknown fields. Raises ValueError for anything else."""
    with suppress(msgspec.DecodeError, UnicodeError, RecursionError):  # the faster way refuses a lone surrogate
        return msgspec.json.decode(data, type=shape)
    try:
        return msgspec.convert(json.loads(data), shape)
    except (RecursionError, OverflowError, msgspec.ValidationError) as error:
        raise ValueError(str(error)) from None


def save_state(path: Path, record: object, *, durable: bool = False) -> None:
    with replacing(path, durable=durable) as out:
        out.write(to_json(record))


def load_state(path: Path, shape: type[T]) -> T | None:
    """One of our own notes, or None where it is missing or unreadable."""
    try:
        return from_json(path.read_bytes(), shape)
    except (OSError, ValueError):
        return None
