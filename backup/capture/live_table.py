"""Reading one allowlisted table, a conversation at a time."""

import hashlib
import json
import marshal
import re
import sqlite3
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain
from operator import itemgetter

import msgspec

from backup.agents.databases import quoted
from backup.agents.declaration import Table
from backup.agents.extractors import field_of
from backup.agents.left_out import secret_column
from backup.store import Value
from backup.store.rows import LiveRow

_ROWS_AT_ONCE = 2000  # for each short read of a pass over the whole table
_SPAN = 1 << 14
_MAX_SPANS = 10_000  # with more, the rowids are too far apart to tell where the rows are
_ESCAPED_BYTE = re.compile("[\udc80-\udcff]")

# The rows that a query gives for each of several sets of parameters, in order.
AskEach = Callable[[str, Sequence[tuple[int, int]]], Iterable[tuple[Value, ...]]]


class UnknownSchema(Exception):
    pass


class RowGroup(msgspec.Struct, gc=False):
    """Some or all of one conversation's rows in one table."""

    label: str | None
    fingerprint: str
    updated: Value


class RowQuery(msgspec.Struct, frozen=True, gc=False):
    """Some of one conversation's rows, described so that any connection to the database can read them."""

    table: str
    columns: list[str]
    key_of: Callable[[tuple[Value, ...]], tuple[Value, ...]]
    sql: str
    parameters: tuple[Value, ...]

    def rows(self, db: sqlite3.Connection) -> Iterator[LiveRow]:
        table, columns, key_of = self.table, self.columns, self.key_of
        for row in db.execute(self.sql, self.parameters):
            yield LiveRow(table, key_of(row), dict(zip(columns, row)))  # noqa: B905 (`strict` is slow)


def label_of(value: Value) -> str | None:
    return value.hex() if isinstance(value, bytes) else None if value is None else str(value)


class LiveTable:
    def __init__(self, db: sqlite3.Connection, table: Table) -> None:
        self._db, self.declared = db, table
        info = db.execute("SELECT name, pk FROM pragma_table_info(?)", (table.name,)).fetchall()
        taken = {name for name, _ in info if not table.columns or name in table.columns} - set(table.without)
        self._columns = [name for name, _ in info if name in taken]
        if table.added and (secret := secret_column(self._columns)):
            raise UnknownSchema(f"table {table.name} has the column {secret}, which may hold a credential")
        for needed in (table.conversation, table.only_column if table.only else None):
            if needed and needed not in self._columns:
                raise UnknownSchema(f"table {table.name} has no column {needed}")
        primary = [name for name, place in sorted(info, key=lambda column: column[1]) if place]
        key = next(key for key in (table.key, primary, self._columns) if key and set(key) <= set(self._columns))
        places = [self._columns.index(name) for name in key]
        # Given a single place, `itemgetter` would return the bare value.
        self._key_of = itemgetter(*places) if len(places) > 1 else itemgetter(slice(places[0], places[0] + 1))
        self._name, self._select = quoted(table.name), ", ".join(map(quoted, self._columns))
        self._owner = quoted(table.conversation) if table.conversation else f"({table.conversation_sql or 'NULL'})"
        self._allowed = _allowed(table)
        self._has_rowid = self._answers(f"SELECT _rowid_ FROM {self._name} LIMIT 0")
        leading = (
            "SELECT c.name FROM pragma_index_list(?) i, pragma_index_info(i.name) c WHERE NOT (c.seqno OR partial)"
        )
        indexed = {name for (name,) in db.execute(leading, (table.name,))} | set(primary[:1])
        self._needs_map = self._has_rowid and self._owner != "(NULL)" and table.conversation not in indexed
        self._values: dict[str | None, list[Value]] = {}
        self._rowids: dict[str | None, list[int]] | None = None
        self._mapped_to = 0

    def groups(self, ask_each: AskEach) -> Iterator[RowGroup]:
        """A cheap fingerprint of each conversation, in one or more parts.

        It misses an update that leaves no trace in the count, the rowids or the times.
        """
        updated = next((quoted(name) for name in self._columns if name == self.declared.updated), None)
        last_row = "max(_rowid_)" if self._has_rowid else 0
        times = f"sum({updated} % 1000000007), max({updated})" if updated else "NULL, NULL"
        start = f"SELECT {self._owner}, count(*), {last_row}, {times} FROM {self._name}"
        # An index can give all the rest, but the times are spread over every page of the table.
        if updated and (spans := self._spans()):
            found = ask_each(f"{start} NOT INDEXED WHERE _rowid_ BETWEEN ? AND ? GROUP BY 1", spans)
        else:
            found = self._db.execute(f"{start} WHERE {self._allowed} GROUP BY 1")
        for value, *totals in found:
            values = self._values.setdefault(label := label_of(value), [])
            if value not in values:  # 1 and '1' are one conversation
                values.append(value)
            yield RowGroup(label, ascii(totals), totals[-1])

    def digests(self) -> dict[str | None, str]:
        """A hash of every value in each conversation's rows."""
        hashes: dict[Value, hashlib._Hash] = {}
        for row in self._scan(f"{self._owner}, {self._select}"):
            if (digest := hashes.get(row[1])) is None:
                digest = hashes[row[1]] = hashlib.sha256()
            digest.update(marshal.dumps(row, 2))  # the last version that does not depend on reference counts
        digests: dict[str | None, str] = {}
        for value, digest in hashes.items():
            label = label_of(value)
            digests[label] = digests.get(label, "") + digest.hexdigest()
        return digests

    def prepare(self) -> None:
        """Where no index leads to a conversation's rows, find them all in one pass instead of one pass each."""
        if self._needs_map and self._rowids is None:
            self._rowids = {}
            for rowid, value in self._scan(self._owner):
                assert isinstance(rowid, int)
                self._rowids.setdefault(label_of(value), []).append(rowid)
                self._mapped_to = rowid

    def rows(self, conversation: str | None) -> Iterator[LiveRow]:
        """In the order in which they were inserted."""
        return chain.from_iterable(query.rows(self._db) for query in self.queries(conversation))

    def queries(self, conversation: str | None) -> Iterator[RowQuery]:
        for sql, parameters in self._statements(conversation):
            yield RowQuery(self.declared.name, self._columns, self._key_of, sql, parameters)

    def projects(self, conversation: str | None) -> Iterator[str]:
        for row in self.rows(conversation) if self.declared.project else ():
            for column, _, field in (place.partition(".") for place in self.declared.project):
                value = row.values.get(column)
                if isinstance(value, str) and (path := field_of(value, field) if field else value) and "\0" not in path:
                    yield path
            return

    def _spans(self) -> list[tuple[int, int]]:
        """Ranges of rowids that cover a large table. Their edges stay put as it grows, and so do the fingerprints."""
        if not self._has_rowid or self.declared.only:
            return []
        ends = f"SELECT (SELECT min(_rowid_) FROM {self._name}), (SELECT max(_rowid_) FROM {self._name})"
        first, last = self._db.execute(ends).fetchone()
        if not isinstance(first, int) or not isinstance(last, int) or not 1 < (last - first) / _SPAN < _MAX_SPANS:
            return []
        return [(start, start + _SPAN - 1) for start in range(first - first % _SPAN, last + 1, _SPAN)]

    def _statements(self, conversation: str | None) -> Iterator[tuple[str, tuple[Value, ...]]]:
        if conversation is not None and self._owner == "(NULL)":
            return
        start = f"SELECT {self._select} FROM {self._name} WHERE"
        # Rows may have come since the groups were counted, so a table without any is asked too.
        for value in self._values.get(conversation, [conversation]):
            # Text that is not valid UTF-8 can only be bound as bytes.
            slot, bound = ("CAST(? AS TEXT)", raw) if (raw := _invalid_text(value)) else ("?", value)
            theirs = f"{self._owner} IS {slot} AND {self._allowed}"
            if not self._has_rowid:
                yield f"{start} {theirs}", (bound,)
            elif self._rowids is None:
                # Through rowids, so that SQLite need not sort whole rows.
                yield f"{start} _rowid_ IN (SELECT _rowid_ FROM {self._name} WHERE {theirs}) ORDER BY _rowid_", (bound,)
            else:
                start = f"SELECT {self._select} FROM {self._name} NOT INDEXED WHERE"
                mapped = json.dumps(self._rowids.get(conversation, []))
                yield f"{start} _rowid_ IN (SELECT value FROM json_each(?)) AND {theirs}", (mapped, bound)
                yield f"{start} _rowid_ > ? AND {theirs}", (self._mapped_to, bound)

    def _scan(self, columns: str) -> Iterator[tuple[Value, ...]]:
        """Each row's rowid and `columns`, in short reads: a long one grows the agent's WAL or locks it out."""
        if not self._has_rowid:
            yield from self._db.execute(f"SELECT 0, {columns} FROM {self._name} WHERE {self._allowed}")
            return
        query = f"SELECT _rowid_, {columns} FROM {self._name} NOT INDEXED WHERE _rowid_ > ? AND {self._allowed}"
        last: Value = float("-inf")
        while True:
            row = None
            for row in self._db.execute(f"{query} ORDER BY _rowid_ LIMIT {_ROWS_AT_ONCE}", (last,)):
                yield row
            if row is None:
                return
            last = row[0]

    def _answers(self, query: str) -> bool:
        try:
            self._db.execute(query)
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_ERROR:
                raise
            return False
        return True


def _allowed(table: Table) -> str:
    """The allowlist of keys as a condition. Ranges, because LIKE ignores case and cannot use the index."""

    def literal(text: str) -> str:
        return "'" + text.replace("'", "''") + "'"

    column, tests = quoted(table.only_column), []
    for key in table.only:
        if key.endswith("*"):
            after = literal(key[:-1] + chr(0x10FFFF))
            tests.append(f"{column} >= {literal(key[:-1])} AND {column} < {after}")
        else:
            tests.append(f"{column} = {literal(key)}")
    return f"({' OR '.join(tests) or 1})"


def _invalid_text(value: Value) -> bytes | None:
    is_invalid = isinstance(value, str) and _ESCAPED_BYTE.search(value)
    return str(value).encode("utf-8", "surrogateescape") if is_invalid else None
