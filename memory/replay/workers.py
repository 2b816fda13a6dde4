"""Turns units into rows, in other processes when there is enough to pay for starting them."""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping
from contextlib import closing
from functools import cache
from pathlib import Path
from typing import NamedTuple

from backup.store import Store
from backup.workers import WorkerPool, usable_cores
from memory.readers import reader_for
from memory.replay.bundles import read_unit
from memory.replay.rows import UnitRows, unit_rows
from memory.replay.units import Unit

# Writing takes a third of the time, in one process, so more than two would only wait for it.
WORKERS = 2
PARALLEL_FROM = 16 << 20
_UNIT_COST = 10_000  # even an empty unit takes as long as this many bytes
_BATCH_BYTES = 2 << 20
_BATCH_UNITS = 100
# Rows that cross between processes are in memory several times over, so a larger batch stays in this one.
_LARGEST_SENT = 24 << 20


class ReplayBatch(NamedTuple):
    store: Path
    tips: Mapping[str, str]
    families: Mapping[str, str]  # the readers of sources that have none of their own name


def batches(units: Iterable[Unit]) -> Iterator[list[Unit]]:
    batch, size = [], 0
    for unit in units:
        batch.append(unit)
        size += unit.size
        if size >= _BATCH_BYTES or len(batch) == _BATCH_UNITS:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def prepared(
    store: Store, job: ReplayBatch, work: Iterable[list[Unit]], sizes: Iterable[int]
) -> Generator[list[UnitRows], None, None]:
    """The rows of each batch, roughly in order. `sizes` are those of the units."""
    # Workers would only add their memory to that of a huge unit, which this process reads itself.
    if sum(size + _UNIT_COST for size in sizes if size <= _LARGEST_SENT) >= PARALLEL_FROM and usable_cores() > 1:
        return _in_parallel(store, job, work)
    return (_prepare(store, job, batch) for batch in work)


def _prepare(store: Store, job: ReplayBatch, batch: list[Unit]) -> list[UnitRows]:
    return [
        unit_rows(unit, read_unit(store, job.tips, unit, reader_for(job.families.get(unit.source, unit.source))))
        for unit in batch
    ]


def _in_parallel(store: Store, job: ReplayBatch, work: Iterable[list[Unit]]) -> Generator[list[UnitRows], None, None]:
    pending: deque[tuple[list[Unit], Callable[[], list[UnitRows] | None]]] = deque()

    def oldest() -> list[UnitRows]:
        batch, result = pending.popleft()
        return result() or _prepare(store, job, batch)

    with closing(WorkerPool(WORKERS)) as workers:
        for batch in work:
            if sum(unit.size for unit in batch) > _LARGEST_SENT:
                yield _prepare(store, job, batch)
                continue
            pending.append((batch, workers.submit(_prepare_apart, job, batch)))
            if len(pending) > 2 * WORKERS:
                yield oldest()
        while pending:
            yield oldest()


_own_store = cache(Store)


def _prepare_apart(job: ReplayBatch, batch: list[Unit]) -> list[UnitRows]:
    units = _prepare(_own_store(job.store), job, batch)
    for conversation in (conversation for unit in units for conversation in unit.conversations):
        conversation.pieces = list(conversation.pieces)
    return units
