"""Who is asking, and from where."""

import os
from collections.abc import Container
from sqlite3 import Connection
from typing import NamedTuple

from backup.identity.repositories import REPOSITORY, read_clone, with_repository
from backup.projects import ProjectFilter, project_name
from memory.index.filters import Clause, Filter, conversations_where, in_projects, storable
from memory.index.projects import is_known_clone, known_repositories


class RecallScope(NamedTuple):
    db: Connection
    project: str
    session: str  # the asking conversation's id
    told: Container[str] = ()  # the keys of what it has been given

    def others(self) -> Clause:
        """A condition on `conversations AS c`: all but the asking one and its subagents."""
        where, values = conversations_where(Filter(exclude=(self.session,)))
        own_subagent = "coalesce(c.parent = ? AND c.relation = 'subagent', 0)"
        return f"{where} AND NOT {own_subagent}", [*values, storable(self.session)]

    def here(self) -> Clause:
        """A condition for this project, in any clone and on any machine.

        It may have moved, so its folder's name is enough, unless both are repositories that can be told apart.
        """
        is_clone = os.path.isabs(self.project) and os.path.lexists(os.path.join(self.project, ".git"))
        # Below a home or /tmp lies everything, and none of it is this project.
        is_wide = not is_clone and self.project.replace("\\", "/").rstrip("/").count("/") < 3
        wanted = ProjectFilter(() if is_wide else (self.project,))
        if is_clone:
            wanted = with_repository(wanted, known_repositories(self.db))
        inside, values = in_projects(wanted)
        named, names = in_projects(ProjectFilter(name=project_name(self.project)))
        if is_clone and (read_clone(self.project).remote or is_known_clone(self.db, self.project)):
            named += f" AND c.project_id NOT GLOB '{REPOSITORY}*'"
        return f"coalesce({inside} OR {named}, 0)", [*values, *names]
