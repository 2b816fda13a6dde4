"""Whether a remote would survive the loss of the store's disk, as far as this machine can tell."""

import os
from enum import Enum, auto
from pathlib import Path
from urllib.parse import unquote, urlsplit

from backup.context import Context
from backup.paths import is_windows
from backup.remotes.locations import Location


class Whereabouts(Enum):
    ELSEWHERE = auto()
    SAME_DISK = auto()  # a sync service may copy it away, which nothing here shows
    ABSENT = auto()  # a folder that was deleted, or whose disk is unplugged
    EMPTY = auto()  # a folder that was emptied, or where a disk is usually mounted


def whereabouts(context: Context, place: Location) -> Whereabouts:
    if (folder := _folder_of(place)) is None:
        return Whereabouts.ELSEWHERE
    try:
        disk = folder.stat().st_dev
        if not os.listdir(folder):
            return Whereabouts.EMPTY
    except OSError:
        return Whereabouts.ABSENT
    return Whereabouts.SAME_DISK if disk == disk_of(context.store_path) else Whereabouts.ELSEWHERE


def disk_of(path: Path) -> int | None:
    """The device that has a path, or would have it."""
    return next((folder.stat().st_dev for folder in (path, *path.parents) if folder.exists()), None)


def _folder_of(place: Location) -> Path | None:
    if place.kind == "git" and place.address.startswith("file://"):
        path = unquote(urlsplit(place.address).path)
        return Path(path[1:] if is_windows(path[1:]) else path)
    return Path(place.address) if place.kind == "folder" else None
