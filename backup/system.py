"""Calls on the file system that need more care on macOS or Windows than Python gives them."""

import errno
import os
import stat
import sys
import time
from collections.abc import Callable
from contextlib import suppress

SYSTEM = sys.platform
NO_WINDOW = 0x08000000 if SYSTEM == "win32" else 0  # CREATE_NO_WINDOW, or a scheduled run would flash consoles
AnyPath = str | os.PathLike[str]

_PAUSES = (0, 0.02, 0.1, 0.4, 1.0)  # seconds
_JUNCTION = 0xA0000003
_NEAR_MAX_PATH = 240


def sync_file(descriptor: int) -> None:
    """On macOS, `fsync` leaves the data in the disk's own cache."""
    if sys.platform == "darwin":
        import fcntl

        with suppress(OSError):  # not every file system has it
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
            return
    os.fsync(descriptor)


def sync_entries(descriptor: int) -> None:
    """The same for a folder, where its file system can: shared and network folders often cannot."""
    try:
        sync_file(descriptor)
    except OSError as error:
        if error.errno not in (errno.EINVAL, errno.ENOTSUP):
            raise


def remove_file(path: AnyPath) -> None:
    """Delete a file, if it is there."""
    with suppress(FileNotFoundError):
        _insist(lambda: os.unlink(path), path)


def replace_file(draft: AnyPath, path: AnyPath) -> None:
    _insist(lambda: os.replace(draft, path), path)


def _insist(change: Callable[[], None], path: AnyPath) -> None:
    """Windows refuses while a file is read-only, as git's packs are, or open, as in a virus scanner."""
    for pause in _PAUSES if SYSTEM == "win32" else ():
        try:
            return change()
        except PermissionError:
            with suppress(OSError):
                os.chmod(path, os.lstat(path).st_mode | stat.S_IWUSR)
            time.sleep(pause)
    return change()


def is_link(path: "str | os.DirEntry[str]") -> bool:
    """A symbolic link or a junction, which is how Windows users move a folder, and which Python takes for a folder."""
    if SYSTEM != "win32":
        return os.path.islink(path) if isinstance(path, str) else path.is_symlink()
    try:
        return is_of_link(os.lstat(path) if isinstance(path, str) else path.stat(follow_symlinks=False))
    except OSError:
        return False


def is_of_link(status: os.stat_result) -> bool:
    return stat.S_ISLNK(status.st_mode) or getattr(status, "st_reparse_tag", 0) == _JUNCTION


def is_out_of_reach(path: str) -> bool:
    """Whether a path that was not found is there, but too long for a Windows without long paths. Node has no limit."""
    if SYSTEM != "win32" or len(path) < _NEAR_MAX_PATH:
        return False
    full = os.path.abspath(path)
    return os.path.exists(f"\\\\?\\UNC{full[1:]}" if full.startswith("\\\\") else f"\\\\?\\{full}")


def find_program(name: str) -> str | None:
    """The full path of a program on PATH.

    On Windows `shutil.which` looks in the current folder first, which is someone's project.
    """
    if sys.platform != "win32":
        import shutil

        return os.path.abspath(found) if (found := shutil.which(name)) else None
    folders = (folder.strip('"') for folder in os.get_exec_path())
    endings = [ending for ending in os.environ.get("PATHEXT", ".COM;.EXE;.BAT;.CMD").split(";") if ending]
    files = (os.path.join(folder, name + ending) for folder in folders if os.path.isabs(folder) for ending in endings)
    return next(filter(os.path.isfile, files), None)


def ignores_case(path: str) -> bool:
    """Whether the disk that holds a path, or would hold it, finds a name in any letter case.

    Windows and macOS usually do, and so does Linux on a memory stick or on a Windows drive under WSL.
    """
    while path != (path := os.path.dirname(path)):
        with suppress(OSError):
            names = set(os.listdir(path))
            if other_case := next((name.swapcase() for name in names if name.isascii() and name.islower()), None):
                return other_case not in names and os.path.lexists(os.path.join(path, other_case))
    return False


def real_path(path: str) -> str:
    """A path as an agent that works there records it: without links, and spelt as on the disk.

    macOS finds a name in any case and with either form of accents, and there `realpath` keeps what was typed.
    """
    real = os.path.realpath(path)
    return _as_on_disk(real) if SYSTEM == "darwin" else real


def _as_on_disk(path: str) -> str:
    from unicodedata import normalize

    folder, name = os.path.split(path)
    if not name:
        return path
    folder = _as_on_disk(folder)
    with suppress(OSError):
        if os.path.lexists(os.path.join(folder, name)) and name not in (names := os.listdir(folder)):
            typed = normalize("NFD", name).casefold()
            name = next((one for one in names if normalize("NFD", one).casefold() == typed), name)
    return os.path.join(folder, name)
