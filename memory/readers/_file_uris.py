"""How VS Code and its forks name a folder or file."""

import re
from typing import Any

from backup.paths import path_of_uri, without_drive_slash


def path_of(uri: Any) -> str | None:
    """The path in a URI, on whatever host. It is stored as a string or as an object of its parts."""
    if isinstance(uri, str):
        return path_of_uri(re.sub(r"^(?:file|vscode-remote)://[^/]*", "file://", uri))
    path = uri.get("fsPath") or uri.get("path") if isinstance(uri, dict) else None
    return without_drive_slash(path) if isinstance(path, str) else None
