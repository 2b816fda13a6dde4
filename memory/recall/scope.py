"""Who is asking, and from where."""

from collections.abc import Container
from sqlite3 import Connection
from typing import NamedTuple

from backup.projects import ProjectFilter, project_name
from memory.index.filters import Clause, Filter, conversations_where, project_where, storable


class Scope(NamedTuple):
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
        """A condition for this project. Its folder's name is enough, so it may have moved or be on another machine."""
        # Below a home or /tmp lies everything, and none of it is this project.
        is_wide = self.project.replace("\\", "/").rstrip("/").count("/") < 3
        wanted = ProjectFilter(() if is_wide else (self.project,), project_name(self.project))
        where, values = project_where(wanted)
        return f"coalesce({where}, 0)", values
