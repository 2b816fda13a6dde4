"""Reading everything that every snapshot refers to."""

from collections.abc import Callable

import msgspec

from backup.store import layout
from backup.store.objects import tree_entries
from backup.store.records import Damage, DamagedStore, Snapshot, StoredItem
from backup.store.store import Store
from backup.store.walk import fail, read_items


class DamagedItem(msgspec.Struct, frozen=True):
    machine: str
    where: str
    reason: str
    snapshots: tuple[int, ...]  # the numbers of those that it touches, as far as they can be told


class Verification(msgspec.Struct, frozen=True):
    snapshots: int
    items: int
    chunks: int
    bytes: int
    damage: tuple[DamagedItem, ...]


def verify(store: Store, progress: Callable[[int], None] = lambda size: None) -> Verification:
    """Check each distinct object once. `progress` is told the size of each chunk that was read."""
    checker = _Checker(store, progress)
    findings: list[DamagedItem] = []
    count = 0
    for machine, tip in store.tips().items():
        touched: dict[Damage, list[int]] = {}
        older = None
        try:
            for snapshot in store.snapshots(tip):
                count += 1
                older = snapshot.number - 1
                for damage in checker.snapshot(snapshot):
                    touched.setdefault(damage, []).append(snapshot.number)
        except DamagedStore as error:
            touched[error.damage] = list(range(min(older or 0, 1_000_000), 0, -1))
        findings += (
            DamagedItem(machine, d.where, d.reason, tuple(reversed(numbers))) for d, numbers in touched.items()
        )
    findings += (
        DamagedItem(ref.rpartition("/")[2], ref, "the branch cannot be read", ()) for ref in store.unreadable_refs
    )
    return Verification(count, len(checker.folders), len(checker.chunks), checker.size, tuple(findings))


class _Checker:
    def __init__(self, store: Store, progress: Callable[[int], None]) -> None:
        self._store, self._progress = store, progress
        self._trees: dict[str, tuple[Damage, ...]] = {}
        self.chunks: dict[tuple[str, int, str], str | None] = {}
        self.folders: set[str] = set()
        self.size = 0

    def snapshot(self, snapshot: Snapshot) -> list[Damage]:
        found = list(self._tree("", snapshot.tree, 0))
        try:
            self._store.header(snapshot.commit)
        except DamagedStore as error:
            found.append(Damage(layout.HEADER_FILE, error.damage.reason))
        return list(dict.fromkeys(found))

    def _tree(self, path: str, tree: str, depth: int) -> tuple[Damage, ...]:
        if tree not in self._trees:
            try:
                found = self._item(path, tree) if depth == layout.ITEM_DEPTH else self._folder(path, tree, depth)
            except DamagedStore as error:
                found = [error.damage]
            self._trees[tree] = tuple(dict.fromkeys(found))
        return self._trees[tree]

    def _folder(self, path: str, tree: str, depth: int) -> list[Damage]:
        if (data := self._store.objects.read(tree)) is None:
            return [Damage(path or "the top folder", "a folder cannot be read")]
        folders, files = tree_entries(data)
        lost = [name for name, blob in files.items() if self._store.objects.read(blob) is None]
        found = [Damage(f"{path}/{name}".lstrip("/"), "it is missing or corrupt") for name in lost]
        for name, child in folders.items():
            found += self._tree(f"{path}/{name}".lstrip("/"), child, depth + 1)
        return found

    def _item(self, path: str, tree: str) -> list[Damage]:
        self.folders.add(path)
        stored = next(read_items(self._store.objects, [(path, tree)], fail))
        if stored.text:
            self._count(len(self._store.read(stored)))
        return [Damage(stored.item.label, reason) for reason in self._chunk_faults(stored)]

    def _chunk_faults(self, stored: StoredItem) -> list[str]:
        faults = []
        for chunk in stored.chunks:
            key = (chunk.blob, chunk.size, chunk.digest)
            if key not in self.chunks:
                try:
                    self._count(len(self._store.chunk(stored, chunk)))
                    self.chunks[key] = None
                except DamagedStore as error:
                    self.chunks[key] = error.damage.reason
            if fault := self.chunks[key]:
                faults.append(fault)
        return faults

    def _count(self, size: int) -> None:
        self.size += size
        self._progress(size)
