"""Works out what must be read again. A unit is the items that are read together, from every machine."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from sqlite3 import Connection
from typing import NamedTuple

from backup.fork_ids import fork_family
from backup.id_collisions import stem_of
from backup.store import SCHEMA, Damage, DamagedStore, Item, Store, StoredItem
from memory.index.filters import storable
from memory.index.schema import CONVERSATION_SHIFT


class Unit(NamedTuple):
    number: int
    source: str
    items: list[tuple[str, StoredItem]]  # each with its machine
    digests: dict[str, list[int]]  # of the messages that the index already has, by conversation's own id and suffix

    @property
    def size(self) -> int:
        return sum(stored.item.size for _, stored in self.items)


class Planner:
    """Records in the index which unit each item belongs to, and collects the units that changed."""

    def __init__(self, db: Connection, store: Store, tips: Mapping[str, str]) -> None:
        self.damage: list[Damage] = []
        self._db, self._store, self._tips = db, store, tips
        self._stale: dict[int, dict[tuple[str, str], StoredItem]] = defaultdict(dict)

    def follow(self, machine: str, old: str | None) -> None:
        """Take in what a machine stored after the snapshot `old`."""
        db = self._db
        try:
            for folder, stored in self._store.changed(old, self._tips[machine], on_damage=self._note):
                if old:
                    self._mark("SELECT unit FROM items WHERE machine = ? AND key = ?", machine, folder)
                    db.execute("DELETE FROM items WHERE machine = ? AND key = ?", [machine, folder])
                if stored and stored.item.part != SCHEMA:
                    unit = self._unit(stored.item.source, _unit_name(machine, folder, stored.item))
                    db.execute("INSERT INTO items VALUES (?, ?, ?)", [machine, folder, unit])
                    self._stale[unit][machine, folder] = stored
                    self._mark("SELECT unit FROM neighbours WHERE path = ?", storable(stored.item.path))
        except DamagedStore as error:
            self._note(error)

    def renew(self, version_of: Callable[[str], str]) -> None:
        """Take in the whole of each source whose reader is not the one that read it."""
        known = dict(self._db.execute("SELECT source, version FROM readers"))
        for (source,) in self._db.execute("SELECT DISTINCT source FROM units").fetchall():
            if (version := version_of(source)) != known.get(source):
                self._mark("SELECT number FROM units WHERE source = ?", source)
                self._db.execute("INSERT OR REPLACE INTO readers VALUES (?, ?)", [source, version])

    def units(self) -> list[Unit]:
        """Oldest first, so that higher numbers in the index are more recent conversations."""
        units = [self._gathered(number, loaded) for number, loaded in self._stale.items()]
        self._stale.clear()
        return sorted(units, key=lambda unit: max((stored.item.mtime_ns for _, stored in unit.items), default=0))

    def _gathered(self, number: int, loaded: Mapping[tuple[str, str], StoredItem]) -> Unit:
        items = []
        for machine, folder in self._db.execute(
            "SELECT machine, key FROM items WHERE unit = ? ORDER BY 1, 2", [number]
        ):
            try:
                if stored := loaded.get((machine, folder)) or self._store.item(self._tips[machine], folder):
                    items.append((machine, stored))
            except DamagedStore as error:
                self._note(error)
        (source,) = self._db.execute("SELECT source FROM units WHERE number = ?", [number]).fetchone()
        return Unit(number, source, items, {})

    def _unit(self, source: str, name: str) -> int:
        found = self._db.execute("SELECT number FROM units WHERE source = ? AND name = ?", [source, name]).fetchone()
        if found:
            return int(found[0])
        return self._db.execute("INSERT INTO units (source, name) VALUES (?, ?)", [source, name]).lastrowid or 0

    def _mark(self, query: str, *values: object) -> None:
        for (unit,) in self._db.execute(query, values):
            self._stale.setdefault(unit, {})

    def _note(self, error: DamagedStore) -> None:
        self.damage.append(error.damage)


def with_digests(db: Connection, units: Iterable[Unit]) -> list[Unit]:
    query = f"""SELECT c.own_id || c.suffix, m.digest FROM conversations AS c JOIN messages AS m
                ON m.number >= c.number << {CONVERSATION_SHIFT} AND m.number < (c.number + 1) << {CONVERSATION_SHIFT}
                WHERE c.unit = ? ORDER BY m.number"""
    filled = []
    for unit in units:
        digests: dict[str, list[int]] = {}
        for id, digest in db.execute(query, [unit.number]):
            digests.setdefault(id, []).append(digest)
        filled.append(unit._replace(digests=digests))
    return filled


def _unit_name(machine: str, folder: str, item: Item) -> str:
    if item.kind.is_text:
        return f"text {machine} {folder}"
    if item.conversation:  # a restore may have given a copy a suffix, and a sync the id of a fork
        return storable(f"conversation {fork_family(stem_of(item.conversation))}")
    # Files of one name in different projects, such as a chat log in each, have nothing to do with each other.
    return storable(f"file {item.path} {item.project or ''}")
