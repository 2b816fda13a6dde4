"""What a sync has to know of the rows here, beyond what a restore does: which go, and which have gone."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from backup.store import Value
from restore.entry import Entry, Precedence
from restore.records import Cause, Refused
from restore.rows.pairing import paired
from restore.rows.sql import Shape, Values
from restore.rows.writer import Removal


def outdated_rows(
    stored: Sequence[Entry], shapes: Mapping[str, Shape], wanted: Mapping[str, list[Values]], precedence: Precedence
) -> Iterator[Removal]:
    """A conversation's rows that a copy with later turns has done away with. Raises Refused unless they are stored."""
    conversation = stored[0].item.conversation
    backed_up: defaultdict[str, list[Values]] = defaultdict(list)
    for row in (row for own in _own(stored) for row in own.rows() if not row.deleted):
        backed_up[row.table].append(row.values)
    # A table that the other copy has never had a row in may be one that its agent does not know.
    thinned = {row.table for entry in stored for row in entry.rows() if row.deleted and not row.wipe}
    for name, shape in shapes.items():
        if not shape.owner or (shape.declared.added and name not in wanted):
            continue
        updated = shape.declared.updated or ""
        for then, now in paired(shape, backed_up[name], conversation):
            if now and (then is None or then.get(updated) != now.get(updated)):
                raise Refused(cause=Cause.NOT_BACKED_UP)
        if (precedence.takes_turns_out or name in thinned) and not shape.declared.main:
            pairs = paired(shape, wanted.get(name, []), conversation)
            yield from (Removal(shape, now) for theirs, now in pairs if now and theirs is None)


def deleted_here(stored: Sequence[Entry]) -> Iterator[tuple[str, tuple[Value, ...]]]:
    """The tables and keys of rows that must not come back. A copy with later turns brings all that it has."""
    precedence = stored[0].precedence if stored else None
    if precedence and precedence.keeps_deleted_out and not precedence.is_ahead:
        yield from ((row.table, row.key) for own in _own(stored) for row in own.rows() if row.deleted)


def _own(stored: Sequence[Entry]) -> set[Entry]:
    return {own for entry in stored if entry.precedence for own in entry.precedence.own}
