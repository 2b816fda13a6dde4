"""A branch's history without the damage that nothing could repair.

The snapshots before the first damage stay as they are. In the later ones, a damaged log keeps its whole lines, and
anything else keeps its last state that can be read.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime

from msgspec.structs import replace

from backup.files import from_json, to_json
from backup.paths import is_within
from backup.store import layout
from backup.store.missing import Reach, fast_import
from backup.store.objects import tree_entries
from backup.store.records import DamagedStore, Header, Item, Snapshot, StoredItem, StoredRoot, Summary
from backup.store.splice import Splicer
from backup.store.store import Store
from backup.store.walk import fail, read_items

_LOST = "0" * 40  # stands for an object of which even the id is lost


def orphaned_items(store: Store, reach: Reach) -> list[StoredItem]:
    """The items that only a lost folder or commit referred to, later states last."""
    found: list[StoredItem] = []
    for tree in reach.unneeded("tree"):
        if description := tree_entries(store.objects.read(tree) or b"")[1].get(layout.ITEM_FILE):
            with suppress(ValueError, DamagedStore):
                folder = layout.folder_of(from_json(store.objects.read(description) or b"", Item))
                found += read_items(store.objects, [(folder, tree)], fail)
    return sorted(found, key=lambda stored: _age(stored.item))


def _age(item: Item) -> tuple[int, int, bool]:
    return item.generation, item.size, item.gone is not None


def with_lost_tip(history: Sequence[Snapshot]) -> list[Snapshot]:
    """A history, newest first, and a stand-in for the snapshot that followed it, to take what is left of that one."""
    parent, number = (history[0].commit, history[0].number + 1) if history else (None, 1)
    return [Snapshot(_LOST, _LOST, parent, datetime.now(UTC), Summary(number)), *history]


class SetAside:
    """Needs the lock, and a store without damaged packs. It moves no branch."""

    def __init__(
        self,
        store: Store,
        history: Sequence[Snapshot],
        orphans: Sequence[StoredItem],
        substitutes: Mapping[str, str],
        spare_header: Header,
    ) -> None:
        """`history` is newest first. `spare_header` has the roots to fall back on if its own is lost."""
        self._store, self._history, self._splicer = store, history, Splicer(store, substitutes)
        header = next(filter(None, (self._header_of(snapshot) for snapshot in history)), None)
        roots = {root.path for one in (header, spare_header) if one for root in one.roots}
        home = (header or spare_header).home
        self._orphans = [one for one in orphans if one.item.root in roots or is_within(one.item.root, home)]
        self._header = self._completed(header or replace(spare_header, roots=()), spare_header.roots)
        self._lost_in_newest = set(self._lost_folders(history[0].tree, 0))
        self._caught_up: dict[str, str] = {}  # by path, the old object that the new history has caught up with
        self._entries: dict[str, set[str]] = {}  # by folder
        self._states: dict[str, tuple[int, int, bool]] = {}  # by item, the age of what the new history has
        self._met_damage = False
        self._kept = 0
        self.kept_whole: dict[str, bool] = {}  # by label: whether substitutes made up for all that an item lost

    @property
    def may_rebuild_folders(self) -> bool:
        """Whether the items that lost folders held are still there, and no snapshot is lost besides."""
        parents = [*(snapshot.commit for snapshot in self._history[1:]), None]
        is_complete = [snapshot.parent for snapshot in self._history] == parents and self._history[0].commit != _LOST
        return is_complete and bool(self._orphans and self._lost_in_newest)

    def snapshots_kept(self) -> int:
        """The number of the last snapshot that stays as it is, or 0."""
        next(self._commands(marked=True), None)  # the first command is for the first snapshot that differs
        return self._kept

    def write(self, *, marked: bool = True) -> str:
        """Returns the new tip. Without `marked`, a history whose lost folders can all be rebuilt keeps its ids."""
        return fast_import(self._store, self._commands(marked)) or self._history[0].commit

    def _commands(self, marked: bool) -> Iterator[bytes]:
        self._caught_up, self._entries, self._states, self._met_damage = {}, {}, {}, False
        parent: str | None = None
        written: set[str] = set()
        for snapshot in reversed(self._history):
            was_rewriting = self._met_damage
            self._met_damage |= snapshot.parent != parent
            lines = list(self._folder_lines("", snapshot.tree))
            if self._header_of(snapshot) is None:
                self._caught_up.pop(layout.HEADER_FILE, None)
                self._met_damage = True
                lines += (_inline(layout.HEADER_FILE, to_json(self._header)), _inline("README.md", layout.README))
            if self._met_damage:
                for blob in self._splicer.new_frames.keys() - written:
                    written.add(blob)
                    yield b"blob\ndata %d\n%s\n" % (len(frame := self._splicer.new_frames[blob]), frame)
                message = layout.commit_message(
                    replace(snapshot.summary, set_aside=snapshot.summary.set_aside + marked)
                )
                committer = f"Hansard <hansard@localhost> {int(snapshot.time.timestamp())} +0000"
                yield f"commit refs/draft\nmark :1\ncommitter {committer}\ndata {len(message)}\n".encode() + message
                if parent and not was_rewriting:
                    yield f"from {parent}\n".encode()
                yield from (*lines, b"\n")
            else:
                self._kept = snapshot.number
            parent = snapshot.commit
        if self._met_damage:
            yield b"get-mark :1\n"

    def _folder_lines(self, path: str, tree: str) -> Iterator[bytes]:
        if self._caught_up.get(path) == tree:
            return
        self._caught_up[path] = tree
        if path.count("/") + 1 == layout.ITEM_DEPTH:
            yield from self._item_lines(path, tree)
        elif (data := self._store.objects.read(tree)) is not None:
            yield from self._entry_lines(path, data)
        else:
            self._met_damage = True
            for orphan in self._orphans if tree in self._lost_in_newest else ():
                is_later = orphan.folder not in self._states or _age(orphan.item) > self._states[orphan.folder]
                if is_later and (not path or orphan.folder.startswith(f"{path}/")):
                    yield from self._item_lines(orphan.folder, orphan.tree)

    def _entry_lines(self, path: str, data: bytes) -> Iterator[bytes]:
        start = f"{path}/" if path else ""
        folders, files = tree_entries(data)
        for gone in (start + name for name in self._entries.get(path, set()) - {*folders, *files}):
            self._caught_up = {one: id for one, id in self._caught_up.items() if not f"{one}/".startswith(f"{gone}/")}
            yield b"D %s\n" % _quoted(gone)
        self._entries[path] = {*folders, *files}
        for name, blob in files.items():
            if self._caught_up.get(start + name) != blob:
                self._caught_up[start + name] = blob
                if self._store.has(blob):
                    yield b"M 644 %s %s\n" % (blob.encode(), _quoted(start + name))
                else:
                    self._met_damage = True
        for name, child in folders.items():
            yield from self._folder_lines(start + name, child)

    def _item_lines(self, folder: str, tree: str) -> Iterator[bytes]:
        stored = next(read_items(self._store.objects, [(folder, tree)], lambda error: None), None)
        if stored and self._splicer.is_whole(stored):
            self._states[folder] = _age(stored.item)
            yield f"M 040000 {tree} {folder}\n".encode()
            return
        self._met_damage = True
        spliced = self._splicer.spliced(stored) if stored else None
        if stored:
            is_whole = spliced is not None and spliced.item == stored.item
            self.kept_whole[stored.item.label] = is_whole and self.kept_whole.get(stored.item.label, True)
        if stored and spliced:
            self._states[folder] = _age(stored.item)
            yield f"D {folder}\n".encode()
            yield from (f"M 644 {c.blob} {folder}/{layout.chunk_name(c)}\n".encode() for c in spliced.chunks)
            yield _inline(f"{folder}/{layout.ITEM_FILE}", to_json(spliced.item))

    def _lost_folders(self, tree: str, depth: int) -> Iterator[str]:
        if (data := self._store.objects.read(tree)) is None:
            yield tree
        elif depth + 1 < layout.ITEM_DEPTH:
            for child in tree_entries(data)[0].values():
                yield from self._lost_folders(child, depth + 1)

    def _header_of(self, snapshot: Snapshot) -> Header | None:
        try:
            return self._store.header(snapshot.commit)
        except DamagedStore:
            return None

    def _completed(self, header: Header, spare: Sequence[StoredRoot]) -> Header:
        """An earlier snapshot's header lacks the roots that came later."""
        items = list(self._orphans)
        with suppress(DamagedStore):
            items += self._store.items(self._history[0].commit, on_damage=lambda error: None)
        lacking = {(one.item.source, one.item.slot, one.item.root) for one in items}
        lacking -= {(root.source, root.slot, root.path) for root in header.roots}
        added = {key: root for root in reversed(spare) if (key := (root.source, root.slot, root.path)) in lacking}
        return replace(header, roots=(*header.roots, *added.values()))


def _quoted(path: str) -> bytes:
    return b'"%s"' % b"".join(b"\\%03o" % byte for byte in path.encode())


def _inline(path: str, data: bytes) -> bytes:
    return f"M 644 inline {path}\ndata {len(data)}\n".encode() + data + b"\n"
