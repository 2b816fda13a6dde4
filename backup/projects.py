"""Which project a path belongs to, and which projects a user means. Light, since hooks import it."""

import os
from typing import NamedTuple

from backup.paths import is_of_other_system, is_windows, is_within


class ProjectFilter(NamedTuple):
    """The projects in and below some folders, and those whose own folder has a certain name."""

    folders: tuple[str, ...] = ()
    name: str | None = None  # as `project_name` gives it

    @classmethod
    def parse(cls, typed: str) -> "ProjectFilter":
        """What a user means by a path, or by a bare word, which may also be a folder in the current one.

        A name fits projects anywhere. Whatever removes data or keeps it out must pass only `folders` instead.
        """
        typed = typed.strip()
        is_name = typed not in (".", "..", "~") and "/" not in typed and "\\" not in typed
        absolute = typed if is_windows(typed) else os.path.abspath(os.path.expanduser(typed))
        # Another system's path is recorded as it was typed, which here may not be an absolute one.
        folders = dict.fromkeys((absolute, project_path(typed), *[typed] * typed.startswith("/")))
        return cls(tuple(folders), project_name(typed) if is_name else None)

    def matches(self, project: str | None) -> bool:
        if not project:
            return False
        return any(is_within(project, folder) for folder in self.folders) or project_name(project) == self.name


def folder_name(project: str | None) -> str:
    """The last part of a path from any system."""
    project = project or ""
    return project.replace("\\", "/").rstrip("/").rpartition("/")[2] or project


def project_name(project: str) -> str:
    """The name that a project answers to, in any letter case."""
    return folder_name(project).casefold()


def project_path(typed: str) -> str:
    """A path as typed, as agents record it. One from another system is left as it is."""
    from backup.system import real_path

    if is_of_other_system(typed):
        return typed
    path = os.path.abspath(os.path.expanduser(typed))
    return real_path(path) if os.path.exists(path) else path


def repository_top(folder: str, home: str | None = None) -> str | None:
    """The top of the work tree around a folder. Given the home, one that is kept in git does not count.

    GitPython could tell, but loading it takes longer than a hook may, and every idle backup asks too.
    """
    while not (home and is_within(home, folder)):
        if os.path.lexists(os.path.join(folder, ".git")):
            return folder
        if folder == (folder := os.path.dirname(folder)):
            break
    return None
