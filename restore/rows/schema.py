"""Making a database from a stored schema. The SQL is the store's, so it may define things and do nothing else."""

import re
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager

from backup.agents.declaration import Database, Table
from backup.store import Row
from backup.store.rows import DEFINITIONS, PRAGMAS
from restore.records import Refused
from restore.rows.sql import FOR_BULK, Shape

_STATEMENT = re.compile(r"\s*CREATE\s+(?:UNIQUE\s+|(VIRTUAL)\s+)?(TABLE|INDEX|TRIGGER|VIEW)\s", re.IGNORECASE)
_MODULES = ("fts3", "fts4", "fts5", "rtree")
_DEFINING = {
    sqlite3.SQLITE_CREATE_TABLE,
    sqlite3.SQLITE_CREATE_INDEX,
    sqlite3.SQLITE_CREATE_TRIGGER,
    sqlite3.SQLITE_CREATE_VIEW,
    sqlite3.SQLITE_REINDEX,
    sqlite3.SQLITE_READ,
    sqlite3.SQLITE_FUNCTION,
}
_WRITING = {sqlite3.SQLITE_INSERT, sqlite3.SQLITE_UPDATE}
_BY_MODULES = {*_DEFINING, *_WRITING, sqlite3.SQLITE_SELECT, sqlite3.SQLITE_PRAGMA, sqlite3.SQLITE_DELETE}


def check(rows: Sequence[Row], declared: Database) -> None:
    """Raises Refused unless the whole schema can be made."""
    with closing(sqlite3.connect(":memory:", isolation_level=None)) as db, creating(db, rows, declared):
        pass


@contextmanager
def creating(db: sqlite3.Connection, rows: Sequence[Row], declared: Database) -> Iterator[None]:
    """Fill a new database inside this. Triggers come afterwards, so none of the store's code runs here."""
    rows = [row for row in rows if not row.deleted]
    pragmas = {row.values.get("name"): row.values.get("value") for row in rows if row.table == PRAGMAS}
    definitions = [row.values for row in rows if row.table == DEFINITIONS and row.values.get("sql")]
    statements = [str(one["sql"]) for one in definitions if not str(one.get("name")).startswith("sqlite_")]
    names = {str(one["sql"]): str(one.get("name")) for one in definitions}
    db.executescript("PRAGMA journal_mode = MEMORY; PRAGMA synchronous = OFF;")
    db.executescript(f"PRAGMA foreign_keys = ON; {FOR_BULK} BEGIN")
    # A full-text table makes its own helper tables, which the schema lists as well.
    for kind in ("VIRTUAL", "TABLE", "INDEX"):
        made = {name for (name,) in db.execute("SELECT name FROM sqlite_master")}
        for statement in statements:
            if _kind(statement) == kind and names[statement] not in made:
                _define(db, statement)
    for name in ("user_version", "application_id"):
        if isinstance(value := pragmas.get(name), int):
            db.execute(f"PRAGMA {name} = {value:d}")
    for table in declared.bookkeeping:
        shape = Shape(db, Table(table))
        for row in rows:
            if row.table == table and shape.columns:
                shape.insert({name: value for name, value in row.values.items() if name in shape.writable})
    yield
    for statement in statements:
        if _kind(statement) in ("VIEW", "TRIGGER"):
            _define(db, statement)
    db.execute("COMMIT")
    db.execute(f"PRAGMA journal_mode = {'WAL' if pragmas.get('journal_mode') == 'wal' else 'DELETE'}")


def _kind(statement: str) -> str:
    if not (match := _STATEMENT.match(statement)):
        raise _refusal(statement, "does more than define a schema")
    return (match[1] or match[2]).upper()


def _define(db: sqlite3.Connection, statement: str) -> None:
    in_module = denied = False

    def authorize(action: int, subject: str | None, detail: str | None, database: str | None, _: object) -> int:
        nonlocal in_module, denied
        if action == sqlite3.SQLITE_CREATE_VTABLE:
            allowed = in_module = str(detail).lower() in _MODULES
        elif in_module:
            allowed = action in _BY_MODULES
        else:
            allowed = action in _DEFINING or (action in _WRITING and subject == "sqlite_master")
        if allowed and database in (None, "main"):
            return sqlite3.SQLITE_OK
        denied = True
        return sqlite3.SQLITE_DENY

    db.set_authorizer(authorize)
    try:
        db.execute(statement)
    except (sqlite3.Error, ValueError) as error:
        forbidden = denied or isinstance(error, sqlite3.ProgrammingError)  # which a second statement raises
        raise _refusal(statement, "does more than define a schema" if forbidden else f"fails ({error})") from None
    finally:
        db.set_authorizer(None)


def _refusal(statement: str, fault: str) -> Refused:
    return Refused(f"its stored schema is refused: `{' '.join(statement[:200].split())[:60]}` {fault}")
