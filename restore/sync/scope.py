"""The items that a sync has to look at: what has changed since the last one, and whatever it takes to judge that."""

import os
import posixpath
import sqlite3
from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import closing, suppress
from functools import partial

from backup.capture.catalog import Catalog, CatalogEntry
from backup.context import Context
from backup.fork_ids import fork_family
from backup.machine import known_id
from backup.snapshots import machines
from backup.store import SCHEMA, SHARED, DamagedStore, Kind, Store, StoredItem, tombstones
from restore.entry import Origin
from restore.fixes import fixes_for, matches
from restore.records import ITEM_ERRORS, Failure, reason_for
from restore.sync.changes import Changes
from restore.sync.projects import WaitingProject
from restore.sync.records import HeldBack, ItemRef, SyncRequest


class SyncScope:
    def __init__(self, context: Context, store: Store, request: SyncRequest, changes: Changes, *, dry_run: bool):
        self._store, self._request, self._changes = store, request, changes
        self._own = known_id(context)
        self._forgotten = tombstones.of_store(store, changes.tips.values())
        self._entries = _catalogued(context, store, changes.tips, keep=not dry_run)
        self.problems: list[Failure] = []
        self._machines = machines(context, store, self._damaged)
        self.touched = self._touched()

    def origins(self, former: Collection[str]) -> list[Origin]:
        """One for every machine, newest first, with the touched items and their relatives."""
        wanted = self.touched | set(self._relatives())
        origins = []
        for machine in self._machines:
            items = [one for id, folder in sorted(wanted) if id == machine.id and (one := self._item(id, folder))]
            origin = Origin(self._store, machine.id, machine.tip, machine.header, not machine.is_this, items)
            origin.is_former_self = machine.id in former
            origins.append(origin)
        return sorted(origins, key=lambda origin: origin.snapshot.time, reverse=True)

    def source_of(self, ref: ItemRef) -> str:
        return self._entries[ref].source

    def held_back(self, waiting: Collection[WaitingProject]) -> HeldBack:
        projects = {(one.machine, one.recorded) for one in waiting}
        entries = (entry for (machine, _), entry in self._entries.items() if (machine, entry.project) in projects)
        return HeldBack(projects, {(entry.source, entry.conversation) for entry in entries if entry.conversation})

    def _touched(self) -> set[ItemRef]:
        arrived = {(project.machine, project.recorded) for project in self._changes.arrived}
        touched = {*self._changes.items, *self._changes.retry}
        of_arrived = {ref for ref, entry in self._entries.items() if (ref[0], entry.project) in arrived}
        # The logs that all projects share have lines that waited as well.
        agents = {(ref[0], self._entries[ref].source) for ref in of_arrived}
        logs = (ref for ref, entry in self._entries.items() if (ref[0], entry.source) in agents and _is_loose(entry))
        touched.update(of_arrived, logs)
        return {ref for ref in touched if ref in self._entries and self._is_wanted(self._entries[ref])}

    def _relatives(self) -> Iterator[ItemRef]:
        touched = [self._entries[ref] for ref in self.touched]
        conversations = {(entry.source, fork_family(entry.conversation)) for entry in touched if entry.conversation}
        conversations |= {(source, fork_family(id)) for source, id in self._needed()}
        talking = {entry.source for entry in touched if not _is_text(entry)}
        names = self._with_linked_names({_name(entry) for entry in touched if _is_text(entry)})
        other_files = {(entry.source, _name(entry)) for entry in touched if not entry.conversation}
        sources = {entry.source for entry in touched}
        for ref, entry in self._entries.items():
            if entry.conversation:
                is_needed = entry.source in talking and (entry.source, fork_family(entry.conversation)) in conversations
            elif _is_text(entry):
                is_needed = _name(entry) in names
            elif entry.part in (SCHEMA, SHARED):
                is_needed = entry.source in talking
            else:
                is_needed = (entry.source, _name(entry)) in other_files
            if (is_needed and self._is_wanted(entry)) or (entry.source in sources and _is_marker(entry)):
                yield ref

    def _needed(self) -> set[tuple[str, str]]:
        """The conversations that are gone here, and without which a touched fork does not open."""
        gone: defaultdict[tuple[str, str], list[ItemRef]] = defaultdict(list)
        for ref, entry in self._entries.items():
            if ref[0] == self._own and entry.gone and entry.conversation:
                gone[entry.source, entry.conversation].append(ref)
        sources, needed = {source for source, _ in gone}, set()
        queue = [ref for ref in self.touched if self.source_of(ref) in sources]
        for ref in queue:
            source = self.source_of(ref)
            if (stored := self._item(*ref)) and stored.item.kind == Kind.HISTORY:
                with suppress(*ITEM_ERRORS):  # reported when it is written
                    for id in fixes_for(source).needs(stored.item.path, partial(self._store.blocks, stored)):
                        needed.add((source, id))
                        queue += gone.pop((source, id), ())
        return needed

    def _with_linked_names(self, names: set[str]) -> set[str]:
        """Files here that are links to one target are merged as one, whatever each is called."""
        own = (entry for (machine, _), entry in self._entries.items() if machine == self._own and _is_text(entry))
        for location in [os.path.join(entry.root, entry.path) for entry in own if not entry.gone] if names else ():
            if os.path.islink(location):
                names |= {os.path.basename(location), os.path.basename(os.path.realpath(location))}
        return names

    def _is_wanted(self, entry: CatalogEntry) -> bool:
        is_forgotten = self._forgotten.cover_conversation(entry.source, entry.conversation)
        return self._request.wants(entry.source, entry.kind) and not is_forgotten

    def _item(self, machine: str, folder: str) -> StoredItem | None:
        try:
            return self._changes.items.get((machine, folder)) or self._store.item(self._changes.tips[machine], folder)
        except DamagedStore as error:
            self._damaged(error)
            return None

    def _damaged(self, error: DamagedStore) -> None:
        self.problems.append(Failure("", error.damage.where, reason_for(error)))


def _catalogued(context: Context, store: Store, tips: dict[str, str], *, keep: bool) -> dict[ItemRef, CatalogEntry]:
    """Every machine's items, from the backup's cache, which is much quicker to read than the snapshots."""

    def read(catalog: Catalog) -> dict[ItemRef, CatalogEntry]:
        with closing(catalog):
            catalog.catch_up(store, tips, lambda error: None)  # `Changes` has reported the same damage
            return {(machine, entry.folder): entry for machine in tips for entry in catalog.entries(machine)}

    try:
        return read(Catalog(context.cache_dir, keep=keep))
    except sqlite3.Error:
        return read(Catalog(None, keep=False))


def _name(entry: CatalogEntry) -> str:
    return posixpath.basename(entry.path)


def _is_text(entry: CatalogEntry) -> bool:
    return entry.kind in (Kind.MEMORY, Kind.INSTRUCTIONS)


def _is_loose(entry: CatalogEntry) -> bool:
    return entry.kind == Kind.HISTORY and not entry.conversation and not entry.project


def _is_marker(entry: CatalogEntry) -> bool:
    """A marker tells an agent whose folder this is, which its memories need as much as its conversations."""
    return not entry.conversation and not entry.part and matches(fixes_for(entry.source).markers, entry.path)
