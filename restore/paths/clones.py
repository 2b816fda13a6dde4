"""Finding a recorded repository among the clones on this machine."""

import os
import re
from collections.abc import Iterator, Sequence
from functools import cache, cached_property

from backup.projects import folder_name
from backup.repositories import Repository
from backup.store import Project

MAX_DEPTH, MAX_FOLDERS = 6, 20_000
# Nobody clones into these, and on macOS looking into Library makes the system ask for permission.
_SKIPPED = frozenset(("node_modules", "site-packages", "venv", "__pycache__", "Library", "AppData"))


class CloneFinder:
    def __init__(self, folders: Sequence[str]) -> None:
        self.folders = folders
        self._remote = cache(lambda folder: address_of(Repository(folder).remote()))
        self._root_commit = cache(lambda folder: Repository(folder).root_commit())

    def is_clone(self, folder: str, recorded: Project) -> bool:
        return self._has_remote(folder, recorded) or self._has_root(folder, recorded)

    def clones(self, recorded: Project) -> list[str]:
        """The likeliest clones of a repository. Forks share a root commit, so a remote counts for more."""
        found = [folder for folder in self._repositories if self._has_remote(folder, recorded)]
        found = found or [folder for folder in self._repositories if self._has_root(folder, recorded)]
        found = [one for one in found if folder_name(one) == folder_name(recorded.repository or "/")] or found
        return [one for one in found if os.path.isdir(os.path.join(one, ".git"))] or found  # not linked work trees

    def _has_remote(self, folder: str, recorded: Project) -> bool:
        return bool(recorded.remote) and self._remote(folder) == address_of(recorded.remote)

    def _has_root(self, folder: str, recorded: Project) -> bool:
        return bool(recorded.root_commit) and self._root_commit(folder) == recorded.root_commit

    @cached_property
    def _repositories(self) -> list[str]:
        return sorted({os.path.realpath(found) for folder in self.folders for found in _repositories_in(folder)})


def address_of(remote: str | None) -> str | None:
    """`host/path`, which the https and ssh forms of one remote share."""
    return remote and (host_and_path(remote) or remote.rstrip("/").removesuffix(".git")).lower()


def host_and_path(remote: str) -> str | None:
    """None for a remote that is a folder."""
    match = re.fullmatch(r"(?!file:)\w[\w+]*://(?:[^/]*@)?([^/:]+)(?::\d*)?/+(.+)", remote)
    match = match or re.fullmatch(r"(?:[^/]*@)?([^/:\\]{2,}):(?!//)/?(.+)", remote)
    return match and f"{match[1].lower()}/{match[2].rstrip('/').removesuffix('.git')}"


def _repositories_in(start: str) -> Iterator[str]:
    folders = [(start, 0)]
    for folder, depth in folders:
        try:
            with os.scandir(folder) as listing:
                entries = list(listing)
            if any(entry.name == ".git" for entry in entries):
                yield folder
                if depth:  # the start may be a home that is kept in git
                    continue
            if depth < MAX_DEPTH and len(folders) < MAX_FOLDERS:
                wanted = (one for one in entries if one.name[0] != "." and one.name not in _SKIPPED)
                folders += ((one.path, depth + 1) for one in wanted if one.is_dir(follow_symlinks=False))
        except OSError:
            continue
