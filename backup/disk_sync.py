"""Making many files survive a power cut, with as little waiting for the disk as each system allows."""

import errno
import os
import sys
from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path

from backup.files import sync_folder

# Syncing a whole file system also waits for what other programs have written, so it pays only for more than this.
_MANY = 100
_AT_ONCE = 8  # a disk serves syncs that arrive together in about the time of one
_OUT_OF_REACH = (
    FileNotFoundError,
    NotADirectoryError,
    PermissionError,
)  # a folder has gone, or cannot be read


def sync_all(files: Collection[str], folders: Collection[str]) -> None:
    """Sync these files, and the entries of these folders, which include the files' own. Any may have gone."""
    disks = _one_on_each_disk(folders)
    if len(files) > _MANY and all(map(_sync_file_system, disks)):
        return
    with ThreadPoolExecutor(_AT_ONCE) as pool:
        list(pool.map(_hand_to_disk, files))
    if sys.platform == "darwin":
        # There `sync_folder` also empties the disk's own cache, which is slow, and serves for all that is in it.
        for folder in folders:
            with suppress(*_OUT_OF_REACH):
                _hand_to_disk(folder)
        folders = disks
    for folder in folders:
        with suppress(*_OUT_OF_REACH):
            sync_folder(Path(folder))


def start_writing(descriptor: int) -> None:
    """Have Linux send a file to the disk now, without waiting for that, so that a later sync has less to wait for."""
    if sys.platform == "linux":
        with suppress(OSError):
            os.posix_fadvise(descriptor, 0, 0, os.POSIX_FADV_DONTNEED)


def _one_on_each_disk(folders: Collection[str]) -> Collection[str]:
    found = {}
    for folder in folders:
        with suppress(*_OUT_OF_REACH):
            found[os.stat(folder).st_dev] = folder
    return found.values()


def _hand_to_disk(path: str) -> None:
    with suppress(FileNotFoundError):
        # Windows syncs only a file that is open for writing. Elsewhere, a FIFO in its place must not hang us.
        descriptor = os.open(path, os.O_WRONLY if sys.platform == "win32" else os.O_RDONLY | os.O_NONBLOCK)
        try:
            os.fsync(descriptor)
        except OSError as error:
            if error.errno not in (errno.EINVAL, errno.ENOTSUP):  # shared and network folders often cannot
                raise
        finally:
            os.close(descriptor)


def _sync_file_system(folder: str) -> bool:
    """False where that cannot be done or has failed, perhaps for another program's file."""
    if sys.platform != "linux":
        return False
    with suppress(ImportError, OSError, AttributeError), ExitStack() as stack:
        import ctypes

        stack.callback(os.close, descriptor := os.open(folder, os.O_RDONLY))
        return bool(ctypes.CDLL(None).syncfs(descriptor) == 0)
    return False
