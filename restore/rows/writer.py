"""Writing rows so that their order holds, their ids collide with nothing, and what they refer to exists."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import groupby
from typing import NamedTuple

from backup.store import Value
from restore.entry import Entry
from restore.fixes import fixes_of
from restore.rows.sql import Reference, Shape, Values


class RowChange(NamedTuple):
    shape: Shape
    values: Values  # the row as it will be
    old: Values | None  # None for a new row


class Batch(NamedTuple):
    """A conversation's rows for a table that has none of them: most of a full restore, so they go in bulk."""

    shape: Shape
    rows: list[Values]


class Written(NamedTuple):
    table: str
    address: list[Value]
    before: Values | None  # the columns that changed, or None for a new row


class Removal(NamedTuple):
    shape: Shape
    row: Values


class RowWriter:
    """`shared` gives the stored rows of no conversation, by table. In a new database no id is taken."""

    def __init__(
        self, shapes: Mapping[str, Shape], shared: Callable[[], dict[str, list[Values]]], is_new: bool
    ) -> None:
        self._shapes, self._shared, self._is_new = shapes, shared, is_new
        tables = (shape.declared for shape in shapes.values())
        unowned = {table.name for table in tables if not table.conversation and not table.conversation_sql}
        self._references = {
            name: [one for one in shape.references() if one.table in unowned] for name, shape in shapes.items()
        }

    def remove(self, removals: Sequence[Removal]) -> list[tuple[str, Values]]:
        """The last first, so that no row takes another with it unrecorded. Returns each with its table."""
        for shape, row in reversed(removals):
            shape.delete([row[column] for column in shape.address])
        return [(shape.declared.name, row) for shape, row in removals]

    def write(self, entry: Entry, changes: Iterable[RowChange | Batch]) -> list[Written]:
        written: list[Written] = []
        last_id: dict[Shape, int] = {}
        for change in changes:
            shape, name = change.shape, change.shape.declared.name
            if isinstance(change, Batch):
                written += self._referred_to(entry, name, change.rows)
                written += (Written(name, address, None) for address in self._insert(shape, change.rows, 0))
                continue
            if change.values != change.old:
                written += self._referred_to(entry, name, [change.values])
            if change.old is None:
                (address,) = self._insert(shape, [change.values], last_id.get(shape, 0))
                written.append(Written(name, address, None))
            else:
                address = [change.old[column] for column in shape.address]
                if new := {column: value for column, value in change.values.items() if value != change.old[column]}:
                    shape.update(address, new)
                    now = [change.values[column] for column in shape.address]
                    written.append(Written(name, now, {column: change.old[column] for column in new}))
            if shape.counter and isinstance(address[0], int):
                last_id[shape] = address[0]
        return written

    def _insert(self, shape: Shape, rows: list[Values], after: int) -> Iterator[list[Value]]:
        """Rows keep their numbers if all are free and follow `after`. Other ids are the database's to give."""
        dropped = set() if self._is_new and not shape.counter else set(shape.declared.reassigned)
        if shape.counter in dropped:
            numbers = [number for row in rows if isinstance(number := row.get(shape.counter), int) and number > after]
            if len(set(numbers)) == len(rows) and shape.are_free(numbers):
                dropped.remove(shape.counter)
        for names, alike in groupby(rows, tuple):
            columns = tuple(name for name in names if name not in dropped)
            yield from shape.insert_all(columns, list(alike))

    def _referred_to(self, entry: Entry, table: str, rows: list[Values]) -> Iterator[Written]:
        """Insert the rows of no conversation that these cannot be without."""
        for reference in self._references[table]:
            shape = self._shapes[reference.table]
            for key, referrer in {tuple(map(row.get, reference.columns)): row for row in rows}.items():
                if None in key or reference.table == table or shape.has(dict(zip(reference.theirs, key, strict=True))):
                    continue
                found = self._stored(reference, key) or fixes_of(entry).missing_row(entry, reference.table, referrer)
                if row := shape.fitted(found or {}):
                    yield from self._referred_to(entry, reference.table, [row])
                    yield Written(reference.table, shape.insert(row), None)

    def _stored(self, reference: Reference, key: tuple[Value, ...]) -> Values | None:
        rows = self._shared().get(reference.table, ())
        return next((row for row in rows if tuple(map(row.get, reference.theirs)) == key), None)
