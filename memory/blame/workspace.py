"""Tells which file here a path in a conversation is, whatever clone, work tree or machine it was recorded in."""

import os
from functools import cache
from sqlite3 import Connection

from backup.identity.repositories import REPOSITORY, repository_name
from backup.paths import comparable, folders_above, is_folder, is_within, path_within, rebased
from backup.projects import project_name, repository_top
from backup.repositories import Repository, identified_clone
from memory.blame.history import GitHistory
from memory.index.projects import known_repositories


class Workspace:
    """A work tree here, or a plain folder."""

    def __init__(self, db: Connection, top: str) -> None:
        self.db, self.top = db, top
        self.history = GitHistory(top) if os.path.lexists(os.path.join(top, ".git")) else None
        self._name = repository_name(identified_clone(top), known_repositories(db)) if self.history else None
        self._tops = {top, os.path.realpath(top), *(Repository(top).work_trees() if self.history else ())}
        for id, folder in db.execute("SELECT id, project_key FROM project_paths WHERE project_key IS NOT NULL"):
            if self._is_ours(id) and not folder.startswith(REPOSITORY):
                self._tops.add(_top_of(folder.rstrip("/"), id))
        self._projects = cache(self._projects_of)

    @classmethod
    def around(cls, db: Connection, path: str) -> "Workspace":
        folder = os.path.dirname(path) or path
        return cls(db, repository_top(folder) or folder)

    def relative(self, conversation: int, path: str) -> str | None:
        """The path from the top, if the file that the conversation means is in here."""
        id, recorded, here = self._projects(conversation)
        path = os.path.expanduser(path) if path.startswith("~/") else path
        tops = set(self._tops)
        own_tops = {_top_of(folder, id) for folder in recorded} if id.startswith(REPOSITORY) else set()
        if self._is_ours(id):
            tops |= own_tops
        elif self._name:  # Another machine may have another repository at the same path.
            tops = {top for top in tops if comparable(top) not in map(comparable, own_tops)}
        moved = [rebased(path, old, new) for old in recorded if is_within(path, old) for new in here]
        if namesake := self.namesake(conversation):
            moved += [rebased(path, old, namesake) for old in recorded if is_within(path, old)]
        for spelling in (path, *moved):
            # A work tree may lie inside its main clone.
            if around := [top for top in tops if is_within(spelling, top)]:
                return path_within(spelling, max(around, key=len))
        return None

    def namesake(self, conversation: int) -> str | None:
        """The folder here of the same name, for a project that is lost and has no repository to go by.

        It was probably moved before any backup saw it, but that is only a guess.
        """
        id, _, here = self._projects(conversation)
        if id.startswith(REPOSITORY) or not here or is_folder(here[0]):
            return None
        same = (folder for folder in folders_above(self.top) if project_name(folder) == project_name(here[0]))
        return next((folder for folder in same if comparable(folder) != comparable(here[0])), None)

    def holds(self, conversation: int) -> bool:
        """Whether the conversation worked in here."""
        return any(self.relative(conversation, one) is not None for one in self._projects(conversation)[1])

    def _is_ours(self, id: str) -> bool:
        return self._name is not None and is_within(id, self._name)

    def _projects_of(self, conversation: int) -> tuple[str, list[str], list[str]]:
        """Its project's identity, the folders under which it is recorded, and what those are here."""
        columns = "project_id, project, project_stored, project_here, project_main"
        id, *folders = self.db.execute(
            f"SELECT {columns} FROM conversations WHERE number = ?", [conversation]
        ).fetchone()
        return id or "", list(filter(None, folders[:2])), list(filter(None, folders[2:]))


def _top_of(folder: str, id: str) -> str:
    """A project's identity is its repository's name, and then its path inside that."""
    above = folders_above(folder)
    return above[min(id.rstrip("/").count("/"), len(above) - 1)]
