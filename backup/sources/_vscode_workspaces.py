"""VS Code and its forks keep a folder for each workspace, whose `workspace.json` says which it is."""

from backup.agents.extractors import FileProbe, in_file
from backup.paths import path_of_uri

_folder_uri = in_file("workspace.json", "folder", below=r"workspaceStorage/[^/]+")


def workspace_folder(file: FileProbe) -> str | None:
    """The project, unless it is on another machine."""
    return path_of_uri(_folder_uri(file) or "")
