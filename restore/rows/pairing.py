"""Finding the row in a database that a stored row stands for."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from backup.store import Value
from restore.rows.sql import Shape, Values


def paired(shape: Shape, rows: list[Values], conversation: str | None) -> Iterator[tuple[Values | None, Values | None]]:
    """Each stored row with the one here that has its key, and then the conversation's other rows here."""
    table = shape.declared
    common = [name for name in shape.columns if name not in table.reassigned and (not rows or name in rows[0])]
    key = next((key for key in (table.key, shape.primary) if key and set(key) <= set(common)), tuple(common))
    here: defaultdict[tuple[Value, ...], list[Values]] = defaultdict(list)
    by_owner = bool(conversation and shape.owner)
    for present in shape.find({shape.owner or "": conversation}) if by_owner else ():
        here[tuple(map(present.get, key))].append(present)
    repeats: Counter[tuple[Value, ...]] = Counter()
    for row in in_order(shape, rows):
        identity = tuple(map(row.get, key))
        if not by_owner and not repeats[identity]:
            here[identity] = shape.find(dict(zip(key, identity, strict=True)))
        repeats[identity] += 1
        yield row, matches.pop(0) if (matches := here.get(identity)) else None
    yield from ((None, present) for rest in here.values() for present in rest if by_owner)
    if not (conversation or rows or shape.owner or table.conversation_sql):  # shared rows that may have to move
        yield from ((None, present) for present in shape.find({}))


def in_order(shape: Shape, rows: list[Values]) -> list[Values]:
    counter = shape.counter
    return (
        sorted(rows, key=lambda row: sortable_time(row.get(counter))) if counter in shape.declared.reassigned else rows
    )


def sortable_time(value: Value) -> tuple[float, str]:
    """Comparable whatever its type. Times are numbers, or text that sorts."""
    return (value, "") if isinstance(value, (int, float)) else (0, value if isinstance(value, str) else "")
