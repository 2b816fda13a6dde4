"""What a snapshot records about a memory besides its text, so that other machines can merge theirs with it."""

from contextlib import suppress

from msgspec.structs import replace

from backup.arrivals import Arrival, Arrivals, lineage_now
from backup.context import Context
from backup.projects import repository_top
from backup.repositories import Repository
from backup.store import DamagedStore, Gone, Item, Lineage, Store, StoredItem
from backup.store.chunks import digest_of
from backup.store.lineage import DELETED, edited, lineage_of


class MemoryRecorder:
    def __init__(self, context: Context, store: Store | None) -> None:
        self._store, self._home = store, str(context.home)
        self.arrivals = Arrivals(context)
        self._used: dict[str, Arrival] = {}
        self._repositories: dict[str, Repository] = {}

    def present(self, item: Item, old: StoredItem | None, text: bytes, *, in_project: bool) -> Item:
        """The item with its lineage. Text that was brought here is no loss, however much shorter it is."""
        arrival, content, stored = self._arrival(item), digest_of(text), self._lineage(old)
        lineage = lineage_now(content, old.item if old else None, stored, arrival)
        if arrival and arrival.lineage == lineage and not arrival.is_cut:
            item = replace(item, shrunk=None)
        is_as_before = old and lineage == stored
        return replace(
            item,
            # What an earlier release stored gets its lineage with its next change.
            lineage=old.item.lineage if old and is_as_before else lineage,
            tracked=in_project and self._is_tracked(item),
        )

    def missing(self, old: StoredItem, gone: Gone) -> Item:
        """The item of a file that is gone. Only a certain deletion becomes an edit, which other machines follow."""
        item, lineage = old.item, self._lineage(old)
        if (arrival := self._arrival(item)) and self.was_removed(item.location):
            return replace(item, gone=replace(gone, wipe=False), lineage=arrival.lineage or lineage)
        # In a work tree, `git clean` and a change of branch look just like a deletion.
        in_work_tree = item.root == item.project and repository_top(item.root, self._home)
        if lineage and not gone.wipe and not in_work_tree:
            lineage = edited(DELETED, (arrival.lineage if arrival and arrival.lineage else lineage).edits)
        return replace(item, gone=gone, lineage=lineage)

    def was_removed(self, location: str) -> bool:
        """Whether a sync, a restore or an undo took this file away."""
        arrival = self.arrivals.of(location)
        return arrival is not None and (arrival.lineage is None or arrival.lineage.content == DELETED)

    def committed(self) -> None:
        """Drop the notes that the snapshot now holds."""
        for location, arrival in self._used.items():
            if self.arrivals.of(location) == arrival:
                self.arrivals.discard(location)
        self._used.clear()

    def _arrival(self, item: Item) -> Arrival | None:
        if arrival := self.arrivals.of(item.location):
            self._used[item.location] = arrival
        return arrival

    def _lineage(self, stored: StoredItem | None) -> Lineage | None:
        with suppress(DamagedStore):
            if self._store and stored and stored.text:
                return lineage_of(self._store, stored.item, stored.text)
        return None

    def _is_tracked(self, item: Item) -> bool:
        if not (top := repository_top(item.root, self._home)):
            return False
        if top not in self._repositories:
            self._repositories[top] = Repository(top)
        return self._repositories[top].tracks(item.location)
