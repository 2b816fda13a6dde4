"""What one agent has on disk right now. Each answer is worked out only when asked for, as most are never needed."""

import os
import sqlite3
from collections.abc import Sequence
from contextlib import closing, suppress
from datetime import datetime
from functools import cached_property
from posixpath import basename
from typing import NamedTuple

from backup.agents.allowlist import Allowlist
from backup.agents.declaration import Database, Source
from backup.agents.links import is_agents_own
from backup.agents.roots import find_roots, is_present
from backup.capture.listing import Lister
from backup.capture.live_database import LiveDatabase
from backup.capture.live_table import UnknownSchema
from backup.capture.report import BackupReport
from backup.capture.wipes import broken_link_to
from backup.context import Context
from backup.store import Item


class LiveFile(NamedTuple):
    root: str
    path: str
    mtime_ns: int
    size: int
    allowlist: Allowlist


class LiveRoots:
    def __init__(self, context: Context, source: Source, items: Sequence[Item]) -> None:
        self._context, self._source, self._items = context, source, items
        self._present: dict[tuple[str, str], bool] = {}
        self._databases: dict[Database, list[str]] = {}
        self._conversations: dict[str, set[str | None] | None] = {}

    def has_file(self, item: Item) -> bool:
        """False only if that is certain."""
        if (key := (item.root, item.path)) not in self._present:
            path = os.path.join(*key)
            self._present[key] = is_present(path) or broken_link_to(path) is not None
        return self._present[key]

    def has_changed(self, database: str, since: datetime) -> bool:
        for path in (database, f"{database}-wal"):
            with suppress(OSError):
                status = os.stat(path)
                if max(status.st_mtime, status.st_ctime) >= since.timestamp():
                    return True
        return False

    def has_rows(self, database: str, declared: Database, item: Item) -> bool:
        """False only if that is certain: a database that cannot be read is the next backup's to report."""
        if database not in self._conversations:
            self._conversations[database] = _conversations_in(database, declared)
        known = self._conversations[database]
        return known is None or item.conversation in known

    def databases(self, declared: Database) -> list[str]:
        if declared not in self._databases:
            files = (one for one in self.files if one.allowlist.rule_for(one.path) == declared)
            self._databases[declared] = [os.path.join(one.root, one.path) for one in files]
        return self._databases[declared]

    @cached_property
    def arrived(self) -> list[LiveFile]:
        """The files that the last backup did not see."""
        known = {(item.root, item.path) for item in self._items if not item.gone}
        return [one for one in self.files if (one.root, one.path) not in known]

    def arrived_in(self, root: str) -> list[str]:
        return [one.path for one in self.arrived if one.root == root]

    @cached_property
    def arrived_names(self) -> set[str]:
        return {basename(one.path) for one in self.arrived}

    @cached_property
    def sizes_by_name_and_time(self) -> dict[tuple[str, int], set[int]]:
        """Of the files that are there, each as it is now and, if it is a memory, as it was stored."""
        stored = [item for item in self._items if item.kind.is_text and not item.gone and self.has_file(item)]
        files: list[Item | LiveFile] = [*stored, *self.files]
        sizes: dict[tuple[str, int], set[int]] = {}
        for one in files:
            sizes.setdefault((basename(one.path), one.mtime_ns), set()).add(one.size)
        return sizes

    @cached_property
    def files(self) -> list[LiveFile]:
        home, projects = self._context.home, {item.project for item in self._items if item.project}
        files = []
        for found in find_roots(self._context, self._source):
            allowlist, is_own = Allowlist(found.root), is_agents_own(found.root, found.path, home, projects)
            lister = Lister(found, allowlist, BackupReport(), trusts_links=is_own)
            listing = lister.look_up(found.only_file) if found.only_file else lister.walk()
            files += [LiveFile(found.path, one.path, one.mtime_ns, one.size, allowlist) for one in listing]
        return files


def _conversations_in(path: str, declared: Database) -> set[str | None] | None:
    try:
        with closing(LiveDatabase(path, declared)) as database, database.steady():
            database.inspect()
            # Rows such as a conversation's usage may outlive it, and the main table is by far the smallest.
            tables = [table for table in database.tables if table.declared.main] or database.tables
            with database.reading():
                return None if database.unread else database.labels(tables)
    except (OSError, sqlite3.Error, UnknownSchema):
        return None
