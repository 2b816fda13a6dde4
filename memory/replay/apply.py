"""Takes an index from the snapshots that it has seen to the store's newest."""

from collections.abc import Callable, Mapping
from contextlib import closing
from sqlite3 import Connection

from backup.errors import Problem
from backup.store import Damage, DamagedStore, Store
from memory.index.filters import storable
from memory.replay.bundles import damaged
from memory.replay.relations import update_relations
from memory.replay.units import Planner, with_digests
from memory.replay.workers import ReplayBatch, batches, prepared
from memory.replay.writer import IndexWriter


def apply(
    db: Connection,
    store: Store,
    tips: Mapping[str, str],
    families: Mapping[str, str],
    version_of: Callable[[str], str],
    progress: Callable[[int, int], None] | None,
) -> tuple[int, int, int, tuple[Problem, ...], tuple[Damage, ...]]:
    """Returns the counts of new and changed conversations, the bytes read, the problems, and the damage."""
    planner = Planner(db, store, tips)
    seen = dict(db.execute("SELECT id, snapshot FROM machines"))
    for machine, commit in tips.items():
        if seen.get(machine) != commit:
            planner.follow(machine, seen.get(machine))
            db.execute("INSERT OR REPLACE INTO machines VALUES (?, ?, ?)", [machine, _label(store, commit), commit])
    planner.renew(version_of)
    units = planner.units()
    problems, met = [], list(planner.damage)
    for damage in planner.damage:
        skip = damaged(storable(damage.where), damage.reason)
        db.execute("INSERT INTO skips VALUES (NULL, ?, ?, 1, 1)", [skip.path, skip.reason])
        problems.append(Problem("", skip.path, skip.reason))

    writer, sizes = IndexWriter(db), {unit.number: unit.size for unit in units}
    done, total = 0, sum(sizes.values())
    work = (with_digests(db, batch) for batch in batches(units))
    with closing(prepared(store, ReplayBatch(store.path, tips, families), work, sizes.values())) as results:
        for batch in results:
            for rows in batch:
                writer.write(rows)
                problems += [Problem(rows.source, path, reason) for path, reason, serious, _ in rows.skips if serious]
                met += rows.damage
                done += sizes[rows.number]
            if progress:
                progress(done, total)
    update_relations(db)
    return writer.new, writer.changed, total, tuple(problems), tuple(met)


def _label(store: Store, commit: str) -> str:
    try:
        return storable(store.header(commit).label)
    except DamagedStore:
        return ""
