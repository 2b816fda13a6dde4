"""Rows whose value is a list of conversations, in an editor's table of keys and values."""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from functools import partial

from msgspec.structs import replace

from backup.agents.declaration import Database, Table
from backup.agents.json_lists import KEY_COLUMN, VALUE_COLUMN, JsonList
from backup.agents.running import RunningAgents
from backup.store import Value
from restore.entry import Entry
from restore.fixes import fixes_of
from restore.lists import merged_value, stored_union
from restore.records import Cause, Refused
from restore.rows import sql
from restore.rows.sql import Shape, Values


def listing_in(table: Table, values: Values) -> JsonList | None:
    return next((listing for listing in table.lists if listing.key == values.get(KEY_COLUMN)), None)


def with_all_versions(table: Table, values: Values, copies: Sequence[Entry]) -> Values:
    """A stored row, which if it is a list gains the entries of its earlier versions and of other machines."""
    if not (listing := listing_in(table, values)):
        return values
    value = stored_union(listing, copies, partial(_versions, table, listing))
    return {**values, VALUE_COLUMN: value} if isinstance(value, (str, bytes)) else values


def merged_row(table: Table, stored: Values, present: Values) -> Values | None:
    """None unless both hold a list."""
    listing = listing_in(table, stored)
    value = merged_value(listing, stored.get(VALUE_COLUMN), present.get(VALUE_COLUMN)) if listing else None
    return {**present, VALUE_COLUMN: value} if isinstance(value, (str, bytes)) else None


def check_editor_is_closed(entry: Entry, declared: Database) -> None:
    """An editor keeps its lists in memory and writes them back whole, which would undo a merge. Raises Refused.

    On Windows a connection of our own would look like the editor's, so there must be none.
    """
    if any(table.lists for table in declared.tables) and not entry.planning.request.target:
        agents = entry.planning.once(RunningAgents, RunningAgents)
        if agents.has_open(entry.source, None, root=entry.root, files=[entry.location], project=None):
            raise Refused(entry.source.name, cause=Cause.OPEN_IN_AGENT)


def combined(first: Database, other: Database) -> Database:
    """An editor's extensions are agents of their own, and each declares its keys in the same database."""
    tables = {table.name: table for table in first.tables}
    for table in other.tables:
        if (known := tables.setdefault(table.name, table)) != table:
            tables[table.name] = replace(known, only=known.only + table.only, lists=known.lists + table.lists)
    return replace(first, tables=tuple(tables.values()))


def _versions(table: Table, listing: JsonList, entry: Entry) -> Iterator[Value]:
    assert entry.origin and entry.stored
    rows = entry.rows() if entry.planning.request.syncing else entry.origin.store.row_versions(entry.stored)
    own = [row.values for row in rows if row.table == table.name and row.values.get(KEY_COLUMN) == listing.key]
    for values in [*reversed(own), *_left_behind(table, listing, entry)]:
        yield fixes_of(entry).row(entry, table.name, values).get(VALUE_COLUMN)


def _left_behind(table: Table, listing: JsonList, entry: Entry) -> list[Values]:
    """When a project moves, its old database stays, and may list chats that are newer than the last backup."""
    old = entry.item.location
    with suppress(OSError, sqlite3.Error):
        if not entry.is_foreign and old != entry.location and sql.exists(old):
            with closing(sql.open_to_read(old)) as db:
                return Shape(db, table).find({KEY_COLUMN: listing.key})
    return []
