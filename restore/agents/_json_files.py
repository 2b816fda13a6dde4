"""One value of an agent's settings."""

import json
from pathlib import Path


def setting(file: str | Path, *keys: str) -> object:
    """None where it is not set, or the file cannot be read."""
    try:
        value = json.loads(Path(file).read_text(encoding="utf-8-sig"))
        for key in keys:
            value = value[key]
    except (OSError, ValueError, LookupError, TypeError, RecursionError):
        return None
    return value
