"""An agent's database as a restore sees it: opening it, its tables' shapes, and single rows."""

import hashlib
import json
import os
import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

from backup.agents.databases import OpenMode, connect, quoted, traceless_mode
from backup.agents.declaration import Database, Table
from backup.agents.extractors import field_of
from backup.errors import HansardError
from backup.store import Value

Values = dict[str, Value]

ROWID = "_rowid_"
FOR_BULK = "PRAGMA cache_size = -16000; PRAGMA temp_store = MEMORY;"
_HASHED_AT_ONCE = 64


class Busy(HansardError):
    def __init__(self, agent: str, path: str) -> None:
        super().__init__(f"{agent} is using {path}", f"Nothing was changed. Quit {agent}, and run the command again.")


class Reference(NamedTuple):
    table: str
    columns: tuple[str, ...]
    theirs: tuple[str, ...]


def exists(path: str) -> bool:
    """An empty file is no database, unless its log holds one."""
    path = os.path.realpath(path)  # the log lies beside the file that a link leads to
    has_bytes = any(os.path.isfile(file) and os.path.getsize(file) for file in (path, f"{path}-wal"))
    return has_bytes and os.path.isfile(path)


def open_to_read(path: str) -> sqlite3.Connection:
    """What is read here only shapes the plan: the rows are compared again under the write lock."""
    return connect(path, traceless_mode(os.path.realpath(path)))


def open_to_write(path: str, agent: str) -> sqlite3.Connection:
    """A connection that holds the write lock, inside a transaction."""
    db = connect(path, OpenMode.WRITE)
    try:
        # Without `fullfsync`, macOS leaves a commit in the disk's own cache.
        db.executescript(f"PRAGMA foreign_keys = ON; PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; {FOR_BULK}")
        db.execute("BEGIN IMMEDIATE")
    except sqlite3.Error as error:
        db.close()
        if is_busy(error):
            raise Busy(agent, path) from None
        raise
    return db


def error_name(error: Exception) -> str:
    return getattr(error, "sqlite_errorname", "")


def is_busy(error: Exception) -> bool:
    return error_name(error).startswith(("SQLITE_BUSY", "SQLITE_LOCKED"))


def run(db: sqlite3.Connection, statement: Sequence[str], values: Sequence[Value]) -> sqlite3.Cursor:
    """Run a statement that is given as the pieces between its values."""
    try:
        return db.execute("?".join(statement), values)
    except UnicodeEncodeError:  # text that is not valid UTF-8 can only be bound as bytes
        slots = [*("CAST(? AS TEXT)" if isinstance(value, str) else "?" for value in values), ""]
        raw = [value.encode("utf-8", "surrogateescape") if isinstance(value, str) else value for value in values]
        return db.execute("".join(piece + slot for piece, slot in zip(statement, slots, strict=True)), raw)


class Shapes(dict[str, "Shape"]):
    """Any table of a database, by name."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self.db = db

    def __missing__(self, name: str) -> "Shape":
        return self.setdefault(name, Shape(self.db, Table(name)))


class Shape:
    """One table as this database has it. It has no columns if it is not there."""

    def __init__(self, db: sqlite3.Connection, table: Table) -> None:
        self._db, self.declared, self._name = db, table, quoted(table.name)
        info = db.execute('SELECT name, pk, type, "notnull" FROM pragma_table_info(?)', (table.name,)).fetchall()
        self.columns: list[str] = [name for name, *_ in info]
        self.writable = set(self.columns) - set(table.without)
        self.required = {name for name, _, _, required in info if required}
        self.primary = tuple(name for name, place, *_ in sorted(info, key=lambda column: column[1]) if place)
        self.address = self.primary or (ROWID,)  # what finds a row again
        is_rowid = len(self.primary) == 1 and any(place and kind.upper() == "INTEGER" for _, place, kind, _ in info)
        self.counter = self.primary[0] if is_rowid else None
        self.owner = table.conversation if table.conversation in self.columns else None
        self._as_bytes = ", ".join(f"CAST(ifnull({quoted(one)}, x'00') AS BLOB)" for one in self.columns)
        self._read = self.columns if self.primary else [*self.columns, ROWID]

    def references(self) -> list[Reference]:
        query = 'SELECT id, "table", "from", "to" FROM pragma_foreign_key_list(?) ORDER BY id, seq'
        found: dict[int, Reference] = {}
        for number, table, column, theirs in self._db.execute(query, (self.declared.name,)).fetchall():
            known = found.get(number, Reference(table, (), ()))
            found[number] = Reference(table, (*known.columns, column), (*known.theirs, theirs))
        return [
            one if all(one.theirs) else one._replace(theirs=Shape(self._db, Table(one.table)).primary)
            for one in found.values()
        ]

    def find(self, where: Mapping[str, Value]) -> list[Values]:
        columns = ", ".join(map(quoted, self.columns)) + ("" if self.primary else f", {ROWID}")
        rows = run(self._db, _where(f"SELECT {columns} FROM {self._name}", tuple(where)), list(where.values()))
        return [dict(zip(self._read, row, strict=True)) for row in rows]

    def has(self, where: Mapping[str, Value]) -> bool:
        statement = _where(f"SELECT 1 FROM {self._name}", tuple(where))
        return run(self._db, statement, list(where.values())).fetchone() is not None

    def are_free(self, numbers: Sequence[int]) -> bool:
        query = f"SELECT 1 FROM {self._name} WHERE {ROWID} IN (SELECT value FROM json_each(?)) LIMIT 1"
        return not self._db.execute(query, (json.dumps(numbers),)).fetchall()

    def digest(self, where: Mapping[str, Value]) -> bytes:
        """A hash of each column of some rows, of which only a few are in memory at a time."""
        statement = _where(f"SELECT {self._as_bytes} FROM {self._name}", tuple(where))
        rows = run(self._db, statement, list(where.values()))
        if not (some := rows.fetchmany(_HASHED_AT_ONCE)):
            return b""
        hashes = [hashlib.sha256(b",".join(column)) for column in zip(*some, strict=True)]
        while some := rows.fetchmany(_HASHED_AT_ONCE):
            for one, column in zip(hashes, zip(*some, strict=True), strict=True):
                one.update(b",".join((b"", *column)))
        return b"".join(one.digest() for one in hashes)

    def first_release_digest(self, where: Mapping[str, Value]) -> bytes:
        """The same with SQLite joining the values, which some of its versions do differently."""
        joined = ", ".join(f"CAST(group_concat(ifnull({quoted(one)}, x'00')) AS BLOB)" for one in self.columns)
        statement = _where(f"SELECT {joined} FROM {self._name}", tuple(where))
        (columns,) = run(self._db, statement, list(where.values())).fetchall()
        return b"".join(hashlib.sha256(column).digest() for column in columns if column is not None)

    def fitted(self, values: Values) -> Values:
        """Without columns that are not here. One that has become required takes its default."""
        if self.writable.issuperset(values) and None not in [values.get(name, 0) for name in self.required]:
            return values
        kept = (name for name in values if name in self.writable)
        return {name: values[name] for name in kept if values[name] is not None or name not in self.required}

    def all_fitted(self, rows: list[Values]) -> list[Values]:
        """The same for many rows, which as a rule fit as they are."""
        fit = all(map(self.writable.issuperset, rows))
        if fit and not any(None in [row.get(name, 0) for row in rows] for name in self.required):
            return rows
        return list(map(self.fitted, rows))

    def insert(self, values: Values) -> list[Value]:
        """Returns the new row's address."""
        return self.insert_all(tuple(values), [values])[0]

    def insert_all(self, columns: tuple[str, ...], rows: Sequence[Values]) -> list[list[Value]]:
        """Many rows go in with each statement. Inside a savepoint, `executemany` takes quadratic time."""
        addresses: list[list[Value]] = []
        start = 0
        while start < len(rows):
            # A few sizes only, so that the statements stay compiled.
            size = next(size for size in (32, 8, 2, 1) if size <= len(rows) - start)
            some, start = rows[start : start + size], start + size
            values = [row[name] for row in some for name in columns]
            last = run(self._db, _insert(self._name, columns, size), values).lastrowid or 0
            if not self.primary or (self.counter and self.counter not in columns):
                addresses += ([number] for number in range(last - size + 1, last + 1))
            else:
                addresses += ([row.get(name) for name in self.primary] for row in some)
        return addresses

    def update(self, address: Sequence[Value], values: Values) -> None:
        first, *rest = (f"{quoted(name)} = " for name in values)
        statement = (f"UPDATE {self._name} SET {first}", *(f", {one}" for one in rest), *_where("", self.address))
        run(self._db, statement, [*values.values(), *address])

    def delete(self, address: Sequence[Value]) -> None:
        run(self._db, _where(f"DELETE FROM {self._name}", self.address), address)

    def at(self, address: Sequence[Value]) -> dict[str, Value]:
        return dict(zip(self.address, address, strict=True))


def conversations_in(db: sqlite3.Connection, declared: Database) -> Iterator[tuple[str, str | None]]:
    """Each conversation that a database holds, with its project."""
    mains = [table for table in declared.tables if table.main]
    for table in mains or (table for table in declared.tables if table.project):
        if (shape := Shape(db, table)).owner:
            places = [place.partition(".") for place in table.project if place.partition(".")[0] in shape.columns]
            columns = ", ".join(map(quoted, [shape.owner, *(column for column, _, _ in places)]))
            for conversation, *values in db.execute(f"SELECT {columns} FROM {quoted(table.name)}"):
                texts = ((value, field) for value, (*_, field) in zip(values, places, strict=True))
                paths = (field_of(text, field) if field else text for text, field in texts if isinstance(text, str))
                yield str(conversation), next(filter(None, paths), None)


@lru_cache(maxsize=256)
def _where(start: str, columns: tuple[str, ...]) -> tuple[str, ...]:
    if not columns:
        return (start,)
    first, *rest = (f"{name if name == ROWID else quoted(name)} IS " for name in columns)
    return (f"{start} WHERE {first}", *(f" AND {one}" for one in rest), "")


@lru_cache(maxsize=256)
def _insert(table: str, columns: tuple[str, ...], rows: int) -> tuple[str, ...]:
    between = [*[", "] * (len(columns) - 1), "), ("] * rows
    return (f"INSERT INTO {table} ({', '.join(map(quoted, columns))}) VALUES (", *between[:-1], ")")
