"""Finding the objects that a store lacks, and giving them back.

Git names an object by its hash, so whatever is given back is exactly what was there. Only what a snapshot refers to is
taken, so nothing that was forgotten returns.
"""

import tempfile
from collections.abc import Iterable, Iterator
from contextlib import suppress

from backup.files import sync_folder
from backup.store import layout, tombstones
from backup.store.branches import pack_into, pipe_of, revisions
from backup.store.git import GitError, abandon
from backup.store.objects import object_id, tree_entries
from backup.store.records import DamagedStore, Snapshot, StoredItem
from backup.store.store import Store
from backup.store.tombstones import Tombstones
from backup.store.walk import read_items


def objects_held(store: Store) -> dict[str, str]:
    """The type of each object in the store's files, whether or not a snapshot needs it."""
    arguments = ("cat-file", "--batch-all-objects", "--unordered", "--batch-check=%(objectname) %(objecttype)")
    words = store.git.run(*arguments).decode().split()
    return dict(zip(words[::2], words[1::2], strict=True))


class Reach:
    """The objects that some snapshots and those before them refer to. The store must have no damaged packs."""

    def __init__(self, store: Store, commits: Iterable[str], lender: Store | None = None) -> None:
        """What the store lacks is looked into in `lender`."""
        self._store, self._lender = store, lender
        self.held = objects_held(store)
        self.needed: set[str] = set()
        self.missing: set[str] = set()
        self._lacking: dict[str, str] = {}  # for the tree of each item that refers to a missing file, its folder
        for commit in commits:
            self._add_history(commit)

    def _add_history(self, commit: str | None) -> None:
        while commit and (data := self._first_read(commit)):
            try:
                snapshot = layout.snapshot_of(commit, data)
            except ValueError:
                return
            self._add_tree("", snapshot.tree)
            commit = snapshot.parent

    def _add_tree(self, path: str, tree: str) -> None:
        folders, files = tree_entries(self._first_read(tree) or b"")
        self.needed.update(files.values())
        if lost := {blob for blob in files.values() if blob not in self.held}:
            self.missing |= lost
            if layout.ITEM_FILE in files:
                self._lacking[tree] = path
        for name, child in folders.items():
            if child not in self.needed and path.count("/") < layout.ITEM_DEPTH:
                self._add_tree(f"{path}/{name}".lstrip("/"), child)

    def _first_read(self, name: str) -> bytes | None:
        if name in self.needed:
            return None
        self.needed.add(name)
        if name in self.held:
            return self._store.objects.read(name)
        self.missing.add(name)
        return self._lender.objects.read(name) if self._lender else None

    def items_lacking_content(self) -> Iterator[StoredItem]:
        folders = [(path, tree) for tree, path in self._lacking.items()]
        return read_items(self._store.objects, folders, lambda error: None)

    def unneeded(self, kind: str | None = None) -> list[str]:
        return sorted(name for name, its in self.held.items() if name not in self.needed and kind in (None, its))


def take_from(lender: Store, store: Store, commits: Iterable[str]) -> None:
    """Copy what these snapshots need and the store lacks, as far as the lender can read it."""
    if names := sorted(name for name in Reach(store, commits, lender).missing if lender.has(name)):
        pack_into(lender, store, revisions(names, ()), "--no-reuse-object", "--window=0")
        store.close()  # a running git may have noted them as missing


def blob_id(data: bytes) -> str:
    return object_id(b"blob", data).hex()


def add_blobs(store: Store, blobs: Iterable[bytes]) -> None:
    fast_import(store, (b"blob\ndata %d\n%s\n" % (len(blob), blob) for blob in blobs))


def fast_import(store: Store, commands: Iterable[bytes]) -> str:
    """Run `git fast-import`, and return what it prints. It moves no branch if the commands write to refs/draft."""
    with tempfile.TemporaryFile() as errors:
        importer = store.git.start("fast-import", "--quiet", "--done", "--depth=0", errors=errors.fileno())
        try:
            with suppress(OSError):  # git has died, and says why
                pipe_of(importer.stdin).writelines(commands)
            output = importer.communicate(b"reset refs/draft\n\ndone\n")[0]
        except BaseException:
            abandon(importer)
            importer.communicate()
            raise
        if importer.returncode:
            errors.seek(0)
            raise GitError(store.path, errors.read())
    sync_folder(store.path / "objects/pack")
    return output.decode().strip()


def readable_history(store: Store, commit: str | None) -> list[Snapshot]:
    """This snapshot and those before it, newest first, up to one that cannot be read."""
    found: list[Snapshot] = []
    with suppress(DamagedStore):
        for snapshot in store.snapshots(commit):
            found.append(snapshot)
    return found


def recovered_history(store: Store, machine: str) -> list[Snapshot]:
    """A machine's snapshots, newest first. Past a lost commit or branch, it goes on with those that nothing names."""
    tips = store.tips()
    found = readable_history(store, tips.pop(machine, None))
    if found and found[-1].parent is None:
        return found
    elsewhere = {snapshot.commit for tip in tips.values() for snapshot in readable_history(store, tip)}
    ranked = []
    for commit in (name for name, kind in objects_held(store).items() if kind == "commit"):
        with suppress(DamagedStore):
            snapshot, writer = store.snapshot(commit), writer_of(store, commit)
            if writer == machine or not (writer in tips or commit in elsewhere):
                forgotten = tombstones.of_store(store, [commit])
                ranked.append(
                    ((writer == machine, len(forgotten), snapshot.number, snapshot.time), forgotten, snapshot)
                )
    # A `forget` that was interrupted leaves each snapshot in two forms, and only the newer may be taken.
    honoured = tombstones.of_store(store, [found[0].commit]) if found else Tombstones()
    for _, forgotten, snapshot in sorted(ranked, key=lambda one: one[0], reverse=True):
        if forgotten >= honoured and (not found or (found[-1].parent and snapshot.number < found[-1].number)):
            found += readable_history(store, snapshot.commit)
    return found


def writer_of(store: Store, commit: str) -> str | None:
    try:
        return store.header(commit).machine
    except DamagedStore:
        return None
