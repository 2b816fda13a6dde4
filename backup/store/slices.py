"""Reading a whole store a little at a time. Each object is read with the snapshot that brought it."""

import time
from collections.abc import Iterator

import msgspec

from backup.store.git import GitError
from backup.store.objects import tree_entries
from backup.store.records import Damage, DamagedStore, Snapshot
from backup.store.store import Store
from backup.store.walk import OnDamage, differing_folders, read_items


class Bookmark(msgspec.Struct, frozen=True, order=True):
    """How far the reading has come. It names no object, so it outlasts a repack and a `forget`."""

    machine: str = ""
    position: int = 0  # among the machine's snapshots, oldest first
    folder: str = ""
    chunk: int = -1


def read_slice(store: Store, after: Bookmark, seconds: float) -> tuple[Bookmark | None, list[Damage]]:
    """Read on for about this long. Returns the new bookmark, or None at the end, and the damage that it met."""
    deadline, met = time.monotonic() + seconds, list[DamagedStore]()
    reached = next((mark for mark in _read_on(store, after, met.append) if time.monotonic() >= deadline), None)
    return reached, list(dict.fromkeys(error.damage for error in met))


def _read_on(store: Store, after: Bookmark, on_damage: OnDamage) -> Iterator[Bookmark]:
    tips = store.tips()
    for ref in store.unreadable_refs:
        on_damage(DamagedStore(ref, "the branch cannot be read"))
    for machine in sorted(name for name in tips if name >= after.machine):
        try:
            commits = store.git.run("rev-list", "--reverse", tips[machine], "--").decode().split()
            for position in range(after.position if machine == after.machine else 0, len(commits)):
                start = Bookmark(machine, position)
                yield from _read_snapshot(store, store.snapshot(commits[position]), start, after, on_damage)
        except GitError:
            on_damage(DamagedStore(f"the snapshots of {machine}", "one is missing or corrupt"))
        except DamagedStore as error:
            on_damage(error)


def _read_snapshot(
    store: Store, snapshot: Snapshot, start: Bookmark, after: Bookmark, on_damage: OnDamage
) -> Iterator[Bookmark]:
    objects = store.objects
    if start > after:
        for name, blob in tree_entries(objects.read(snapshot.tree) or b"")[1].items():
            if not store.has(blob):
                on_damage(DamagedStore(name, "it is missing or corrupt"))
        yield start
    before = store.snapshot(snapshot.parent).tree if snapshot.parent else None
    for path, old, new in sorted(differing_folders(objects, before, snapshot.tree, lambda path: True, on_damage)):
        mark = msgspec.structs.replace(start, folder=path)
        if new is None or mark < msgspec.structs.replace(after, chunk=-1):
            continue
        earlier = set(tree_entries(objects.read(old or "") or b"")[1].values())
        for stored in read_items(objects, [(path, new)], on_damage):
            try:
                if mark > after and stored.text and stored.text not in earlier:
                    store.read(stored)
                for number, chunk in enumerate(stored.chunks):
                    if chunk.blob not in earlier and (step := msgspec.structs.replace(mark, chunk=number)) > after:
                        store.chunk(stored, chunk)
                        yield step
            except DamagedStore as error:
                on_damage(error)
            if (end := msgspec.structs.replace(mark, chunk=len(stored.chunks))) > after:
                yield end
