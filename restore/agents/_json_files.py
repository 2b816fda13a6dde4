"""Agents' JSON files: one value of their settings, and the lists of conversations that they write anew each time."""

import json
from pathlib import Path
from typing import Any

from restore.files.content import Content, of_bytes
from restore.fixes import whole


def setting(file: str | Path, *keys: str) -> object:
    """None where it is not set, or the file cannot be read."""
    try:
        value = json.loads(Path(file).read_text(encoding="utf-8-sig"))
        for key in keys:
            value = value[key]
    except (OSError, ValueError, LookupError, TypeError, RecursionError):
        return None
    return value


def merged_list(stored: Content, present: Content, key: str) -> Content | None:
    """The present list, after the stored entries that it lacks. None unless both are lists of objects with `key`."""
    try:
        ours: list[Any] = json.loads(whole(present))
        known = {entry[key] for entry in ours}
        added = [entry for entry in json.loads(whole(stored)) if entry[key] not in known]
        return of_bytes(json.dumps(added + ours, indent=2).encode()) if added else present
    except (ValueError, LookupError, TypeError, RecursionError):
        return None
