"""Finding the clones on this machine. A search is kept in the cache, and repeated only when it may find more."""

import os
import time
import zlib
from collections.abc import Sequence
from contextlib import suppress

import msgspec

from backup.context import Context
from backup.files import load_state, save_state
from backup.identity.repositories import config_file

MAX_DEPTH, MAX_FOLDERS = 6, 20_000
# Between searches, the nearest folders and those that hold a clone are checked for change. A clone that is made
# anywhere else is found by the next search that is due.
WATCHED_FOLDERS, SEARCH_SECONDS = 1000, 3600
# Nobody clones into these, and on macOS looking into Library makes the system ask for permission.
_SKIPPED = frozenset(("node_modules", "site-packages", "venv", "__pycache__", "Library", "AppData"))
_FILE = "clones.json"


class CloneSearch(msgspec.Struct, frozen=True):
    starts: list[str]
    time: float
    clones: list[str]
    watched: dict[str, tuple[int, int]]  # each folder's mtime, and a checksum of the names that matter in it

    def is_current(self) -> bool:
        """Files come and go in a home all the time, so a new mtime only leads to a look at that folder."""
        if not 0 <= time.time() - self.time < SEARCH_SECONDS:
            return False
        watched = self.watched.items()
        return all(_mtime(path) == mtime or _checksum(_listing(path)) == names for path, (mtime, names) in watched)


def search_clones(starts: Sequence[str]) -> CloneSearch:
    clones: set[str] = set()
    seen: dict[str, tuple[int, int]] = {}
    for start in starts:
        folders = [(start, 0)]
        for folder, depth in folders:
            mtime, names = _mtime(folder), _listing(folder)
            if ".git" in names:
                clones.add(folder)
                if depth:  # the start may be a home that is kept in git
                    continue
            seen[folder] = mtime, _checksum(names)
            if depth < MAX_DEPTH and len(folders) < MAX_FOLDERS:
                folders += ((os.path.join(folder, name), depth + 1) for name in names if name != ".git")
    watched = [*starts, *list(seen)[:WATCHED_FOLDERS], *map(os.path.dirname, clones)]
    stamps = {path: seen[path] for path in watched if path in seen and (path in starts or path not in clones)}
    return CloneSearch(list(starts), time.time(), sorted(set(map(os.path.realpath, clones))), stamps)


def cached_clones(context: Context, starts: Sequence[str]) -> list[str]:
    """What `search_clones` would find, for the price of a few stats if nothing has changed."""
    search = load_state(context.cache_dir / _FILE, CloneSearch)
    if not search or search.starts != list(starts) or not search.is_current():
        search = search_clones(starts)
        with suppress(OSError):  # the next run searches again
            save_state(context.cache_dir / _FILE, search)
    return [top for top in search.clones if os.path.exists(config_file(top))]


def _listing(folder: str) -> list[str]:
    """The folders that are worth entering, and `.git`."""
    try:
        with os.scandir(folder) as entries:
            return sorted(entry.name for entry in entries if entry.name == ".git" or _is_entered(entry))
    except OSError:
        return []


def _is_entered(entry: os.DirEntry[str]) -> bool:
    return entry.name[0] != "." and entry.name not in _SKIPPED and entry.is_dir(follow_symlinks=False)


def _checksum(names: list[str]) -> int:
    return zlib.crc32(os.fsencode("/".join(names)))


def _mtime(folder: str) -> int:
    try:
        return os.stat(folder).st_mtime_ns
    except OSError:
        return 0
