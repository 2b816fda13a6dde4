"""Finding the tables of a database that look like history and are not stored. Only names and counts are read."""

import sqlite3
from collections.abc import Collection, Iterable, Mapping
from contextlib import closing, suppress

from backup.agents.databases import OpenMode, connect, is_wal, quoted, traceless_mode
from backup.agents.declaration import Database
from backup.agents.history_signs import columns_of, table_looks_like_history
from backup.agents.left_out import LeftOut, table_left_out_as
from backup.files import open_regular

_MAGIC = b"SQLite format 3\0"


def is_sqlite(path: str) -> bool:
    with open_regular(path) as file:
        return file.read(len(_MAGIC)) == _MAGIC


def open_unknown(path: str) -> sqlite3.Connection:
    """Nothing that is stored depends on this read, so it neither waits for a lock nor leaves a side file."""
    mode = traceless_mode(path)
    db = connect(path, OpenMode.UNLOCKED if mode is OpenMode.READ and is_wal(path) else mode)
    db.execute("PRAGMA busy_timeout = 0")
    return db


def plain_tables(db: sqlite3.Connection) -> list[str]:
    """Without full-text indexes and their helpers, which repeat other tables."""
    rows = db.execute("SELECT name, rootpage FROM sqlite_master WHERE type = 'table' ORDER BY name").fetchall()
    helpers = tuple(f"{name}_" for name, page in rows if not page)
    return [name for name, page in rows if page and not name.startswith(helpers)]


def history_tables(db: sqlite3.Connection, database: Database) -> dict[str, int]:
    """The unknown ones that look like history and have rows, each with about how many."""
    taken = {name.lower() for name in (*(table.name for table in database.tables), *database.bookkeeping)}
    found = {}
    for name in plain_tables(db):
        if name.lower() in taken or not name.isprintable() or table_left_out_as(database, name) is not LeftOut.UNKNOWN:
            continue
        try:
            found[name] = _rows_of_history(db, database, name)
        except sqlite3.DatabaseError as error:
            # A damaged table that is not ours must not keep the others from being stored.
            if getattr(error, "sqlite_errorcode", 0) & 0xFF not in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_ERROR):
                raise
    return {name: rows for name, rows in found.items() if rows}


def _rows_of_history(db: sqlite3.Connection, database: Database, name: str) -> int:
    columns = columns_of(db, name)
    if table_left_out_as(database, name, columns) is not LeftOut.UNKNOWN:
        return 0
    is_renamed = any(name.startswith(f"{table.name}_v") for table in database.tables)
    return _row_count(db, name) if is_renamed or table_looks_like_history(name, columns) else 0


def history_tables_in(path: str) -> dict[str, int]:
    """The same for a database that nothing declares. Raises OSError or sqlite3.Error."""
    if not is_sqlite(path):
        return {}
    with closing(open_unknown(path)) as db:
        return history_tables(db, Database((), ()))


def vanished_tables(database: Database, present: Collection[str], ever: Mapping[str, str]) -> Iterable[str]:
    """`ever` has the definition of each table that the database has had. One whose successor was added is no news."""
    added = [table.name for table in database.tables if table.added and table.name in present]

    def has_successor(name: str) -> bool:
        columns = ever[name].partition("(")[2]
        return any(name in other or ever.get(other, "").partition("(")[2] == columns for other in added)

    missing = (table.name for table in database.tables if table.name not in present and not table.required)
    return [name for name in missing if name in ever and not has_successor(name)]


def _row_count(db: sqlite3.Connection, table: str) -> int:
    """The highest rowid, as counting would read the whole table."""
    if not db.execute(f"SELECT 1 FROM {quoted(table)} LIMIT 1").fetchall():
        return 0
    with suppress(sqlite3.OperationalError, TypeError, ValueError):  # it has no rowids
        return max(int(db.execute(f"SELECT max(_rowid_) FROM {quoted(table)}").fetchall()[0][0]), 1)
    return 1
