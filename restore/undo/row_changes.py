"""Noting which rows a restore wrote, and taking them back."""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from msgspec.structs import replace

from backup.agents.declaration import Database
from backup.store import Value
from restore.entry import Entry
from restore.rows.sql import Shape, Shapes, Values
from restore.rows.writer import Written
from restore.undo.journal import RowsRecord


def records_of(
    shapes: Shapes, entry: Entry, declared: Database, written: Sequence[Written], removed: Sequence[tuple[str, Values]]
) -> list[RowsRecord]:
    """A conversation's rows are taken back together. Any other row stands alone, as others may come to need it."""
    source, path, conversation = entry.source.id, entry.location, entry.item.conversation
    tables = {table.name: table for table in declared.tables}
    owners = {table.name: table.conversation for table in declared.tables if table.conversation}
    has_owners = any(table.conversation or table.conversation_sql for table in declared.tables)
    own, records = [], []
    for table, address, before in written:
        row = (table, list(map(_packed, address)), before and {name: _packed(old) for name, old in before.items()})
        if conversation and (table in owners or tables[table].conversation_sql or not has_owners):
            own.append(row)
        else:
            records.append(RowsRecord(source, None, path, {}, [row], ""))
    gone = [(table, {name: _packed(value) for name, value in row.items()}) for table, row in removed]
    records += [RowsRecord(source, conversation, path, owners, own, "", gone)] if own or gone else []
    return [replace(record, after=fingerprint(shapes, record)) for record in records]


def rows_owned_by(
    shapes: Shapes, source: str, path: str, conversation: str, owners: Mapping[str, str]
) -> RowsRecord | None:
    """The record of a new conversation: all that it has in the tables of `owners`. None if it has no row here."""
    owners = {table: column for table, column in owners.items() if column in shapes[table].columns}
    rows: list[tuple[str, list[Any], dict[str, Any] | None]] = []
    for table, column in owners.items():
        for row in shapes[table].find({column: conversation}):
            rows.append((table, [_packed(row[name]) for name in shapes[table].address], None))
    record = RowsRecord(source, conversation, path, dict(owners), rows, "")
    return replace(record, after=fingerprint(shapes, record)) if rows else None


def fingerprint(shapes: Shapes, record: RowsRecord, digest: Callable[[Shape, Values], bytes] = Shape.digest) -> str:
    """A hash of the written rows, and of every other row of their conversation."""
    queries: list[tuple[Shape, Values]] = []
    queries += [(shapes[name], {owner: record.conversation}) for name, owner in record.owners.items()]
    for table, address, _ in record.rows:
        if table not in record.owners and len(address) == len(shapes[table].address):
            queries.append((shapes[table], shapes[table].at(_address(address))))
    return hashlib.sha256(b"".join(digest(shape, where) for shape, where in queries if shape.columns)).hexdigest()


def has_changed_since(shapes: Shapes, record: RowsRecord) -> bool:
    return all(fingerprint(shapes, record, one) != record.after for one in (Shape.digest, Shape.first_release_digest))


def is_untouched(shapes: Shapes, record: RowsRecord) -> bool:
    """Whether the record's changes are absent: never committed, or taken back already."""
    for table, address, before in record.rows:
        found = shapes[table].find(shapes[table].at(_address(address))) if shapes[table].columns else []
        if found and (before is None or any(found[0].get(name) != _unpacked(old) for name, old in before.items())):
            return False
    return all(shapes[table].has(_row(row)) for table, row in record.removed if shapes[table].columns)


def is_needed(shapes: Shapes, record: RowsRecord) -> bool:
    """Whether deleting a row of no conversation would take others with it."""
    if record.conversation:
        return False
    table, address, before = record.rows[0]
    if before is not None:
        return False
    rows = (shape := shapes[table]).find(shape.at(_address(address)))
    names = shapes.db.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall()
    others = [shapes[name] for (name,) in names]
    return any(
        other.has({column: row[theirs] for column, theirs in zip(link.columns, link.theirs, strict=True)})
        for other in others
        for link in other.references()
        for row in rows
        if link.table == table
    )


def take_back(shapes: Shapes, record: RowsRecord) -> None:
    for table, address, before in reversed(record.rows):
        if before is None:
            shapes[table].delete(_address(address))
        else:
            shapes[table].update(_address(address), _row(before))
    for table, row in record.removed:
        shapes[table].insert(_row(row))


def _row(packed: dict[str, Any]) -> Values:
    return {name: _unpacked(value) for name, value in packed.items()}


def _address(packed: list[Any]) -> list[Value]:
    return list(map(_unpacked, packed))


def _packed(value: Value) -> Any:
    return [value.hex()] if isinstance(value, bytes) else value


def _unpacked(value: Any) -> Value:
    return bytes.fromhex(value[0]) if isinstance(value, list) else value
