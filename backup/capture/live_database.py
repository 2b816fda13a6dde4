"""Reading an agent's database as a guest: without changing it, and without keeping its owner waiting."""

import os
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from itertools import chain

from backup.agents.databases import OpenMode, connect, is_wal, traceless_mode
from backup.agents.declaration import Database, Table
from backup.agents.history_signs import with_guessed_columns
from backup.capture.content import FileChanged
from backup.capture.live_table import LiveTable, UnknownSchema
from backup.capture.unknown_tables import history_tables
from backup.errors import reason_of
from backup.store import Value
from backup.store.rows import DEFINITIONS, PRAGMAS, LiveRow

_PRAGMAS = ("user_version", "application_id")
_READERS = 8


class LiveDatabase:
    """Raises sqlite3.Error, OSError or UnknownSchema where it cannot be read."""

    def __init__(self, path: str, declared: Database, *, busy: bool = False) -> None:
        """`busy` is for one that its agent keeps opening and closing, which will also clear away what we leave."""
        self.path, self.declared = path, declared
        self._opened = _state(path)
        self._is_wal = is_wal(path)
        self.mode = OpenMode.READ if busy else traceless_mode(path)
        self._db = connect(path, self.mode)
        self.tables: list[LiveTable] = []
        self.unread: dict[str, str] = {}  # allowlisted tables of an unknown shape, with what is wrong
        self.names: set[str] = set()
        self.lists_conversations = False  # so that one which it lacks is gone

    def close(self) -> None:
        self._db.close()

    def inspect(self, stand_ins: Iterable[str] = ()) -> None:
        """Where the database has one of the tables `stand_ins`, it may lack its main one."""
        with self.reading():
            self.names = {name for (name,) in self._db.execute("SELECT name FROM sqlite_master WHERE type = 'table'")}
            for table in self.declared.tables:
                if table.name in self.names:
                    try:
                        self.tables.append(LiveTable(self._db, with_guessed_columns(self._db, self.declared, table)))
                    except UnknownSchema as error:
                        self.unread[table.name] = str(error)
                elif table.required and self.names:
                    self.unread[table.name] = f"there is no table {table.name}"
        mains = [table.name for table in self.declared.tables if table.main]
        lacks_main = bool(self.names and mains) and not any(table.declared.main for table in self.tables)
        if lacks_main and not self.names.intersection(stand_ins):
            raise UnknownSchema(self.unread.get(mains[0], f"there is no table {mains[0]}"))
        self.lists_conversations = not lacks_main and bool(self.tables or not self.names)

    @property
    def tables_not_read(self) -> set[str]:
        """Their stored rows stay as they are: a table that was renamed has deleted nothing."""
        known = self.names | {table.name for table in self.declared.tables}
        return known - {table.declared.name for table in self.tables}

    def unknown_tables(self, whole: Database) -> dict[str, int]:
        with self.reading():
            return history_tables(self._db, whole)

    @contextmanager
    def reading(self) -> Iterator[None]:
        """One consistent view. Keep it short."""
        self._db.execute("BEGIN")
        try:
            yield
        finally:
            self._db.rollback()
            self.check_steady()

    @contextmanager
    def steady(self) -> Iterator[None]:
        """Tells an agent's comings and goings from a fault: they make the file look corrupt, or its log missing."""
        try:
            yield
        except sqlite3.DatabaseError as error:
            self.check_steady()
            cannot_open = getattr(error, "sqlite_errorname", "").startswith("SQLITE_CANTOPEN")
            if cannot_open and self.mode is OpenMode.READ_WITHOUT_WRITING_SHM:
                raise FileChanged from None
            raise

    def check_steady(self) -> None:
        """Without SQLite's locks, a read counts only if the file stood still."""
        if self.mode is OpenMode.UNLOCKED and _state(self.path) != self._opened:
            raise FileChanged

    def ask_each(self, query: str, parameters: Sequence[tuple[int, int]]) -> Iterator[tuple[Value, ...]]:
        """On several connections at once, which also keeps the disk busy when the pages are not in memory."""
        from concurrent.futures import ThreadPoolExecutor

        def ask(given: tuple[int, int]) -> list[tuple[Value, ...]]:
            with closing(connect(self.path, self.mode)) as db:
                return db.execute(query, given).fetchall()

        with ThreadPoolExecutor(_READERS) as pool:
            yield from chain.from_iterable(pool.map(ask, parameters))

    def labels(self, tables: Iterable[LiveTable]) -> set[str | None]:
        """The conversations that have rows in these tables."""
        return {group.label for table in tables for group in table.groups(self.ask_each)}

    def rows(self, conversation: str | None) -> Iterator[LiveRow]:
        return chain.from_iterable(table.rows(conversation) for table in self.tables)

    def projects(self, conversation: str) -> list[str]:
        """Those that a conversation's rows name, best first."""
        naming = [table for table in self.tables if table.declared.project]
        for table in naming:
            table.prepare()
        return [path for table in naming for path in table.projects(conversation)]

    def schema_rows(self) -> Iterator[LiveRow]:
        """All that it takes to make the same database, empty."""
        columns = ("type", "name", "tbl_name", "sql")
        for row in self._db.execute(f"SELECT {', '.join(columns)} FROM sqlite_master ORDER BY rowid"):
            yield LiveRow(DEFINITIONS, row[:2], dict(zip(columns, row, strict=True)))
        values = {name: self._db.execute(f"PRAGMA {name}").fetchone()[0] for name in _PRAGMAS}
        for name, value in {**values, "journal_mode": "wal" if self._is_wal else "delete"}.items():
            yield LiveRow(PRAGMAS, [name], {"name": name, "value": value})
        for name in self.declared.bookkeeping:
            if name in self.names:
                yield from LiveTable(self._db, Table(name)).rows(None)


def why_unreadable(error: Exception) -> str:
    if isinstance(error, UnknownSchema):
        return f"has an unknown schema ({error})"
    # SQLite's own words are "attempt to write a readonly database".
    if getattr(error, "sqlite_errorname", "") == "SQLITE_READONLY_ROLLBACK":
        return "its agent stopped in the middle of a write; start the agent once, and it will recover"
    return reason_of(error)


def _state(path: str) -> tuple[int, ...]:
    status = os.stat(path)
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino
