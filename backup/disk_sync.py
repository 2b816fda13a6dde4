"""Making many files survive a power cut, with as little waiting for the disk as each system allows."""

import errno
import os
import sys
import threading
from collections.abc import Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from backup.files import sync_folder

# Syncing a whole file system also waits for what other programs have written, so it pays only for more files than this.
_MANY = 100
_AT_ONCE = 8  # a disk serves syncs that arrive together in about the time of one
_PAUSE = 0.04  # seconds
_OUT_OF_REACH = (FileNotFoundError, NotADirectoryError, PermissionError)  # a folder has gone, or cannot be read


class Unsynced:
    """Files that were written, and folders whose entries changed. Any of them may have gone again."""

    def __init__(self) -> None:
        self.files: list[str] = []
        self.folders: set[str] = set()
        # A file system tells of a failure only once, and it may be another program's. Each of our files knows its own.
        self._syncs_file_systems = sys.platform == "linux"

    @contextmanager
    def head_start(self) -> Iterator[None]:
        """Keep the folders' disks writing while much is being made, so that `sync` has little left to wait for."""
        disks, ended = _one_on_each_disk(self.folders), threading.Event()

        def keep_writing() -> None:
            while not ended.wait(_PAUSE) and self._sync_whole(disks):
                pass

        with ThreadPoolExecutor(1) as thread:
            thread.submit(keep_writing)
            try:
                yield
            finally:
                ended.set()

    def sync(self) -> None:
        folders: Collection[str] = self.folders
        disks = _one_on_each_disk(folders)
        if len(self.files) > _MANY and self._sync_whole(disks):
            return
        with ThreadPoolExecutor(_AT_ONCE) as pool:
            list(pool.map(_hand_to_disk, self.files))
        if sys.platform == "darwin":
            # There `sync_folder` also empties the disk's own cache, which is slow, and serves for all that is in it.
            for folder in folders:
                with suppress(*_OUT_OF_REACH):
                    _hand_to_disk(folder)
            folders = disks
        for folder in folders:
            with suppress(*_OUT_OF_REACH):
                sync_folder(Path(folder))

    def _sync_whole(self, disks: Collection[str]) -> bool:
        self._syncs_file_systems = self._syncs_file_systems and all(map(_sync_file_system, disks))
        return self._syncs_file_systems


def _one_on_each_disk(folders: Collection[str]) -> Collection[str]:
    found = {}
    for folder in folders:
        with suppress(*_OUT_OF_REACH):
            found[os.stat(folder).st_dev] = folder
    return found.values()


def _hand_to_disk(path: str) -> None:
    if sys.platform == "win32":
        flags = os.O_WRONLY  # Windows syncs only a file that is open for writing
    else:
        flags = os.O_RDONLY | os.O_NONBLOCK  # a FIFO in its place must not hang us
    with suppress(FileNotFoundError):
        descriptor = os.open(path, flags)
        try:
            os.fsync(descriptor)
        except OSError as error:
            if error.errno not in (errno.EINVAL, errno.ENOTSUP):  # shared and network folders often cannot
                raise
        finally:
            os.close(descriptor)


def _sync_file_system(folder: str) -> bool:
    with suppress(ImportError, OSError, AttributeError), ExitStack() as stack:
        import ctypes

        stack.callback(os.close, descriptor := os.open(folder, os.O_RDONLY))
        return bool(ctypes.CDLL(None).syncfs(descriptor) == 0)
    return False
