"""omp resumes as pi does, but names the folder of a project in the home by its path from there."""

import re
from pathlib import Path

from backup.paths import is_within
from backup.sources import pi as layout
from restore.agents import pi
from restore.entry import Entry
from restore.fixes import Fields, ProjectFolder

_HEADER = Fields("**/*.jsonl", ("cwd",), marks=(b'"type":"session"',))  # a line for the title may come first
_MEMORIES = ProjectFolder(r"^memories/([^/]+)/", layout.folder_name)


def _folder_name(project: str) -> str:
    if not is_within(project, home := str(Path.home())):
        return layout.folder_name(project)
    return "-" + re.sub(r"[/\\:]", "-", project[len(home) + 1 :])


class Omp(pi.Pi):
    def path(self, entry: Entry) -> str | None:
        if entry.moved and entry.project and _MEMORIES.find(entry.item.path):
            return _MEMORIES.renamed(entry.item.path, _MEMORIES.name(entry.project))
        return super().path(entry)


FIXES = Omp(folder=ProjectFolder(r"^sessions/([^/]+)/", _folder_name), fields=(_HEADER,), sign_in="omp, then /login")
