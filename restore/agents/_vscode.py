"""VS Code and its forks keep a window's state in a folder that is named after its project's folder on this disk.

The name changes with the path, and also when the folder is made anew at the same path, as on a new machine.
"""

import hashlib
import os
import stat
import sys
from contextlib import suppress

from backup.agents.extractors import field_of
from backup.paths import is_windows, path_of_uri
from backup.sources._editors import is_server
from backup.store import DamagedStore
from restore.entry import Entry, Origin
from restore.files.content import Content
from restore.fixes import Fields, Fixes, ProjectFolder

MARKER = "workspace.json"


def fs_path(path: str) -> str:
    """A path as the editor spells it: on Windows with backslashes, and a small letter for the drive."""
    return (path[0].lower() + path[1:]).replace("/", "\\") if is_windows(path) else path


def folder_id(path: str, system: str, *, inode: int, born_ns: int) -> str:
    """Node.js rounds a birth time to milliseconds, and on Windows the editor rounds it down itself."""
    salt = {"darwin": (born_ns + 500_000) // 10**6, "win32": born_ns // 10**6}.get(system, inode)
    return _md5(f"{fs_path(path)}{salt or ''}")


def workspace_id(project: str) -> str:
    """Empty unless the project is a folder here."""
    try:
        status = os.stat(project)
    except (OSError, ValueError):
        return ""
    if not os.path.isabs(project) or not stat.S_ISDIR(status.st_mode):
        return ""
    # Python gives the birth time as a float on macOS, and before version 3.12 as the ctime on Windows.
    born_ns = round(getattr(status, "st_birthtime", 0) * 10**9) or status.st_ctime_ns
    born_ns = getattr(status, "st_birthtime_ns", born_ns)
    return folder_id(project, sys.platform, inode=status.st_ino, born_ns=born_ns)


def _md5(text: str) -> str:
    return hashlib.md5(text.encode("utf-8", "replace"), usedforsecurity=False).hexdigest()


_STORAGE = ProjectFolder(r"^workspaceStorage/([^/]+)/", workspace_id)


class VsCode(Fixes):
    def path(self, entry: Entry) -> str | None:
        name = self._name_here(entry)
        return _STORAGE.renamed(entry.item.path, name) if name else entry.item.path

    def merged(self, entry: Entry, stored: Content, present: Content) -> Content | None:
        """The editor has its own spelling of a URI, and the folder's name says that it means the same project."""
        return present if entry.path.endswith(f"/{MARKER}") else None

    def held_open(self, entry: Entry) -> str | None:
        window = _STORAGE.find(entry.path)
        return os.path.join(entry.root, *(("workspaceStorage", window) if window else ["globalStorage"]), "state.vscdb")

    def _name_here(self, entry: Entry) -> str | None:
        # A server's folders are named after the address by which its client reached it.
        if not (old := _STORAGE.find(entry.item.path)) or is_server(entry.item.root):
            return None
        if project := entry.project:
            return entry.planning.once((_STORAGE, project), lambda: workspace_id(project))
        if not (origin := entry.origin):
            return None
        files = entry.planning.once((self, origin), lambda: _workspace_files(origin, entry.source.id))
        if not (file := files.get((entry.item.root, old))):
            return None
        # A window of several folders is named after the path of its `.code-workspace` file alone.
        file = fs_path(entry.map(file))
        return _md5(file.lower() if sys.platform in ("darwin", "win32") else file)


def _workspace_files(origin: Origin, source: str) -> dict[tuple[str, str | None], str | None]:
    """By root and folder, the `.code-workspace` file that a window had open."""
    found = {}
    for stored in origin.items:
        item = stored.item
        if item.source == source and not item.project and item.path.endswith(f"/{MARKER}"):
            with suppress(DamagedStore):  # reported when it is restored
                uri = field_of(origin.store.read(stored), "workspace")
                found[item.root, _STORAGE.find(item.path)] = path_of_uri(uri or "")
    return found


EDITOR = VsCode(
    fields=(Fields(f"workspaceStorage/*/{MARKER}", ("folder", "workspace"), document=True),),
    markers=(f"workspaceStorage/*/{MARKER}",),
    named_by_disk=True,
)
