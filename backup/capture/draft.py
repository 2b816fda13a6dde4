"""The snapshot being built: what the store has so far, and what this run adds to it."""

import posixpath
import sys
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import nullcontext, suppress
from datetime import UTC, datetime

from msgspec.structs import replace

from backup import machine
from backup.agents.roots import FoundRoot
from backup.capture.catalog import Catalog, CatalogEntry, CatalogFailed, Key, blaming_catalog
from backup.capture.memories import MemoryRecorder
from backup.capture.report import BackupReport, ItemChange, What
from backup.context import Context
from backup.errors import Problem
from backup.paths import joined
from backup.restored import with_links
from backup.store import (
    FORMAT,
    Chunk,
    DamagedStore,
    Gone,
    Header,
    Item,
    Kind,
    Store,
    StoredItem,
    StoredRoot,
    Summary,
    tombstones,
)
from backup.store.coverage import Coverage
from backup.store.packed_items import PackedItem
from backup.store.writer import SnapshotWriter

# A long first backup commits this often, so that an interruption keeps its progress.
CHECKPOINT_BYTES = 500 << 20
_MAX_RELATIVES = 4


class SnapshotDraft:
    def __init__(
        self, context: Context, store: Store | None, catalog: Catalog, report: BackupReport, *, dry_run: bool
    ) -> None:
        self.store, self.catalog, self.report, self._dry_run = store, catalog, report, dry_run
        self._context = context
        self.now = datetime.now(UTC).replace(microsecond=0)
        self.machine = (machine.known_id(context) or "") if dry_run else machine.machine_id(context)
        self._tips = store.tips() if store else {}
        if store and (broken := [ref for ref in store.unreadable_refs if ref.endswith(f"/{self.machine}")]):
            raise DamagedStore(broken[0], "this machine's branch cannot be read")
        tip = self._tips.get(self.machine)
        self.forgotten = tombstones.of_store(store, self._tips.values()) if store else tombstones.Tombstones()
        self._blank = Header(FORMAT, self.machine, machine.label(), str(context.home), sys.platform)
        self._header = store.header(tip) if store and tip else self._blank
        self.number = store.snapshot(tip).number if store and tip else 0
        self.roots = {(root.source, root.slot, root.path): root for root in self._header.roots}
        self.projects = dict(self._header.projects)

        catalog.catch_up(store, self._tips, self._damaged)
        self.entries: defaultdict[str, dict[Key, CatalogEntry]] = defaultdict(dict)
        self.coverage = Coverage(self.forgotten)
        for entry in catalog.entries(self.machine):
            self.entries[entry.source][entry.key] = entry
            if self.forgotten:
                self.coverage.add(entry)
        self.memories = MemoryRecorder(context, store)
        if (arrivals := self.memories.arrivals).any_urgent():
            self.read_again(lambda entry: arrivals.is_urgent(joined(entry.root, entry.path)))
        self._rewritten: set[str] = set()  # the folders of those of the entries that this run has changed
        self._start(tip)

    def close(self) -> None:
        self.writer.close()

    def read_again(self, wanted: Callable[[CatalogEntry], bool], source: str | None = None) -> None:
        """Have this run read some memories or instruction files, even if they look unchanged."""
        for entries in [self.entries[source]] if source else self.entries.values():
            for key, entry in entries.items():
                if Kind(entry.kind).is_text and wanted(entry):
                    entries[key] = replace(entry, signature="")

    def stored(self, entry: CatalogEntry | None, machine_id: str | None = None) -> StoredItem | None:
        """What the store has for an entry. Where that is damaged, the item starts afresh."""
        tip = self._tips.get(machine_id or self.machine)
        try:
            return self.store.item(tip, entry.folder) if self.store and tip and entry else None
        except DamagedStore as error:
            self._damaged(error)
            return None

    def relatives(self, item: Item) -> Iterator[StoredItem]:
        """Items that may hold the same bytes as a new one: it could have been moved, copied or restored."""
        if not item.conversation or not self._tips:
            return
        name = posixpath.basename(item.path)
        found = [
            (posixpath.basename(entry.path) != name, machine_id, entry)
            for machine_id, entry in self.catalog.of_conversation(item.source, item.conversation)
            if entry.part == item.part and posixpath.splitext(entry.path)[1] == posixpath.splitext(name)[1]
        ]
        for _, machine_id, entry in sorted(found, key=lambda one: one[0])[:_MAX_RELATIVES]:
            if stored := self.stored(entry, machine_id):
                yield stored

    def save(
        self,
        found: FoundRoot,
        item: Item,
        old: StoredItem | None,
        chunks: Iterable[Chunk],
        signature: str,
        text: bytes | None = None,
    ) -> None:
        """Record an item whose content has changed."""
        self._add_root(found, item)
        self._changed(self.writer.put(item, old, chunks, text), item, signature, "new" if old is None else "changed")
        self._commit_if_due()

    def save_packed(self, items: Sequence[tuple[FoundRoot, PackedItem, str]]) -> None:
        """Record new items, each with its signature, whose objects a worker has made."""
        self.writer.put_packed([packed for _, packed, _ in items])
        for found, packed, signature in items:
            self._add_root(found, packed.item)
            self._changed(packed.folder, packed.item, signature, "new")
        # Now, while the workers are busy. The catalog keeps nothing until `commit` saves it.
        with blaming_catalog():
            self.catalog.record(self.machine, self._pending)
        self._pending.clear()
        self._commit_if_due()

    def stands_alone(self, item: Item) -> bool:
        """Whether a new item can be stored without a look at what the store has, or has forgotten."""
        return not self.coverage.could_cover(item) and not any(self.relatives(item))

    def keep(self, old: StoredItem, item: Item, signature: str) -> None:
        """Record an item whose content is as stored, though what is known about it may differ."""
        was = old.item
        item = replace(item, size=was.size, mtime_ns=was.mtime_ns, generation=was.generation, earlier=was.earlier)
        if item == was:
            self.unchanged(CatalogEntry.of(old.folder, item), signature)
        else:
            self.writer.describe(old.folder, item)
            self._changed(old.folder, item, signature, "changed")

    def unchanged(self, entry: CatalogEntry, signature: str) -> None:
        self.report.sources[entry.source].unchanged += not entry.gone
        if signature != entry.signature:
            self._pending.append(replace(entry, signature=signature))

    def mark_gone(self, entry: CatalogEntry, *, wipe: bool) -> None:
        if old := self.stored(entry):
            gone = self.gone(wipe=wipe)
            item = self.memories.missing(old, gone) if old.text else replace(old.item, gone=gone)
            self.writer.describe(old.folder, item)
            self._changed(old.folder, item, "", "gone")

    def relabel(self, entry: CatalogEntry, project: str) -> None:
        """Give another project to an item that this run has left as it was."""
        if entry.folder not in self._rewritten and (old := self.stored(entry)):
            item = replace(old.item, scope="project", project=project)
            self.writer.describe(old.folder, item)
            counts = self.report.sources[entry.source]
            counts.unchanged = max(counts.unchanged - 1, 0)
            self._changed(old.folder, item, "", "changed")

    def gone(self, *, wipe: bool) -> Gone:
        return Gone(self.now, self.number, wipe)

    def commit(self, *, partial: bool = False) -> None:
        header = replace(self._header, roots=tuple(self.roots.values()), projects=dict(self.projects))
        header, tip = self.coverage.cleaned(header), self.writer.parent
        has_changes = not self.writer.is_empty
        projects = with_links(self._context, header.projects, self._header.projects, has_changes=has_changes)
        header = replace(header, projects=projects)
        if self.store and not self._dry_run and (has_changes or (tip and header != self._header)):
            # The machine's id differs from the header's after a cloned disk took a new one.
            self._header = replace(self._blank, roots=header.roots, projects=header.projects)
            self.number += 1
            if self.forgotten and tip is None:  # later snapshots inherit it
                self.writer.put_file(tombstones.FILE, self.forgotten.text())
            counts = (self._counts["new"], self._counts["changed"], self._counts["gone"])
            tip = self.writer.commit(self._header, Summary(self.number, *counts, partial=partial), self.now)
            self._tips[self.machine] = tip
            self.report.snapshot = self.store.snapshot(tip)
        if not self.writer.is_empty:
            self.report.added_bytes += self.writer.added_bytes
            self.report.stored_bytes += self.writer.stored_bytes
        self.writer.close()
        if not self._dry_run:
            self.memories.committed()
            # Cache last: a crash here costs one re-read, while the other order would hide unsaved files for ever.
            # At the end, nothing more depends on it.
            with nullcontext() if partial else suppress(CatalogFailed), blaming_catalog():
                self.catalog.record(self.machine, self._pending)
                self.catalog.save(self.machine, tip)
        self._start(tip)

    def _add_root(self, found: FoundRoot, item: Item) -> None:
        if (key := (item.source, item.slot, item.root)) not in self.roots:
            self.roots[key] = StoredRoot(*key, found.place)

    def _commit_if_due(self) -> None:
        if self.writer.added_bytes >= CHECKPOINT_BYTES:
            self.commit(partial=True)

    def _start(self, tip: str | None) -> None:
        self.writer = SnapshotWriter(None if self._dry_run else self.store, self.machine, tip)
        self._pending: list[CatalogEntry] = []
        self._counts: dict[What, int] = {"new": 0, "changed": 0, "gone": 0}

    def _changed(self, folder: str, item: Item, signature: str, what: What) -> None:
        self._counts[what] += 1
        self.coverage.add(item)
        self._pending.append(entry := CatalogEntry.of(folder, item, signature))
        if entry.key in self.entries[item.source]:
            self._rewritten.add(folder)
        self.report.count(item.source, what)
        if self._dry_run:
            self.report.changes.append(ItemChange(item.source, what, item.label))
        if item.shrunk or (item.gone and (item.gone.wipe or item.kind.is_text)):
            self.report.with_losses.add(item.source)

    def _damaged(self, error: DamagedStore) -> None:
        self.report.damaged(Problem("store", error.damage.where, f"damaged in the store ({error.damage.reason})"))
