"""VS Code and its forks keep a folder for each workspace, whose `workspace.json` says which it is."""

import re

from backup.agents.extractors import FileProbe, in_file

_folder_uri = in_file("workspace.json", "folder", below=r"workspaceStorage/[^/]+")


def workspace_folder(file: FileProbe) -> str | None:
    """The project, unless it is on another machine."""
    from urllib.parse import unquote

    uri = _folder_uri(file) or ""
    if not uri.startswith("file:///"):
        return None
    path = unquote(uri.removeprefix("file://"))
    return path[1:] if re.match("/[A-Za-z]:", path) else path
