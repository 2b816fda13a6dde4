"""Telling conversations apart where an agent counts their ids up, so that two machines give out the same ones."""

import sqlite3
from collections import defaultdict
from collections.abc import Sequence
from contextlib import closing, suppress
from typing import NamedTuple

from msgspec.structs import replace

from backup.agents.declaration import Database, Table
from backup.id_collisions import stem_of, suffix_of
from backup.store import ROWS, DamagedStore
from restore.entry import Entry, grouped
from restore.fixes import fixes_of
from restore.rows import sql


class _StoredCopy(NamedTuple):
    entry: Entry
    id: str  # as stored
    suffix: str  # a hash of the columns that tell when it began
    updated: str


def with_own_ids(entries: Sequence[Entry]) -> list[Entry]:
    """Add a suffix to each id that another conversation has here. A repeat derives the same suffix."""
    counted = (entry for entry in entries if fixes_of(entry).born and entry.item.part == ROWS)
    outdated: set[Entry] = set()
    for in_database in grouped(counted, lambda entry: entry.location):
        ids_here = _ids_here(in_database[0])
        for colliding in grouped(in_database, lambda entry: stem_of(entry.item.conversation or "")):
            ids = ids_here[stem_of(colliding[0].item.conversation or "")]
            if ids or len(colliding) > 1:
                outdated.update(_assign_ids(colliding, ids))
    return [entry for entry in entries if entry not in outdated]


def _assign_ids(colliding: Sequence[Entry], ids: dict[str, str]) -> list[Entry]:
    """Returns older copies that were stored under another id, as rows under two ids cannot be merged."""
    outdated: list[Entry] = []
    own_first = sorted(colliding, key=lambda entry: entry.is_foreign)
    for copies in grouped(filter(None, map(_copy, own_first)), lambda copy: copy.suffix):
        first, latest = copies[0], max(copies, key=lambda copy: copy.updated)
        id = ids.setdefault(first.suffix, stem_of(first.id) + first.suffix if first.id in ids.values() else first.id)
        for copy in copies:
            copy.entry.item = replace(copy.entry.item, conversation=id)
        outdated += (copy.entry for copy in copies if copy.id != latest.id)
    return outdated


def _ids_here(entry: Entry) -> defaultdict[str, dict[str, str]]:
    """The ids in the database here, by their stem and then by their suffix."""
    found: defaultdict[str, dict[str, str]] = defaultdict(dict)
    table = _main_table(entry)
    if sql.exists(entry.location):
        # One that cannot be read is reported when its rows are planned.
        with suppress(OSError, sqlite3.Error), closing(sql.open_to_read(entry.location)) as db:
            shape = sql.Shape(db, table)
            for values in shape.find({}) if shape.owner else ():
                id = str(values[shape.owner or ""])
                found[stem_of(id)][_suffix(entry, table, values)] = id
    return found


def _copy(entry: Entry) -> _StoredCopy | None:
    table = _main_table(entry)
    with suppress(DamagedStore):  # reported when it is restored
        for row in entry.rows():
            if row.table == table.name:
                updated = str(row.values.get(table.updated or ""))
                return _StoredCopy(entry, entry.item.conversation or "", _suffix(entry, table, row.values), updated)
    return None


def _main_table(entry: Entry) -> Table:
    assert isinstance(entry.rule, Database)
    return next(table for table in entry.rule.tables if table.main)


def _suffix(entry: Entry, table: Table, values: sql.Values) -> str:
    return suffix_of([values.get(column) for column in fixes_of(entry).born[table.name]])
