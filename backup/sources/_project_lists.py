"""Some agents name their projects in one JSON file."""

import json
import os
from collections.abc import Callable
from functools import lru_cache
from typing import Any

from backup.files import open_regular

_MAX_BYTES = 64 << 20


def listed_in(name: str, entries: str, field: str) -> Callable[[str], list[str]]:
    """For `Source.projects`: `field` of each object in the list `entries` of the file `name`."""

    def projects(root: str) -> list[str]:
        paths = (entry.get(field) for entry in objects_in(os.path.join(root, name), entries))
        return [path for path in paths if isinstance(path, str) and os.path.isabs(path) and "\0" not in path]

    return projects


def objects_in(path: str, entries: str | None = None) -> list[dict[str, Any]]:
    """The objects in a file's list, or in its list `entries`. Read once for all the files that ask."""
    try:
        status = os.stat(path)
        return _read(path, entries, (status.st_mtime_ns, status.st_size))
    except OSError:
        return []


@lru_cache(maxsize=2)
def _read(path: str, entries: str | None, version: tuple[int, int]) -> list[dict[str, Any]]:
    try:
        with open_regular(path) as file:
            document = json.loads(file.read(min(version[1], _MAX_BYTES)))
        return [entry for entry in (document[entries] if entries else document) if isinstance(entry, dict)]
    except (ValueError, LookupError, TypeError, RecursionError):
        return []
