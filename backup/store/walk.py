"""Finding the items of a snapshot, or those in which two snapshots differ."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from backup.store.layout import ITEM_DEPTH, ITEM_FILE, stored_item
from backup.store.objects import Objects, tree_entries
from backup.store.records import DamagedStore, StoredItem

OnDamage = Callable[[DamagedStore], None]
_ITEMS_AT_ONCE = 1000


class ItemFolder(NamedTuple):
    path: str
    old: str | None
    new: str | None


def differing_folders(
    objects: Objects, old: str | None, new: str, wanted: Callable[[str], bool], on_damage: OnDamage
) -> list[ItemFolder]:
    """The items' folders that differ between two root trees. Goes level by level, to ask git in batches."""
    level = [ItemFolder("", old, new)]
    for _ in range(ITEM_DEPTH):
        names = list({name for folder in level for name in (folder.old, folder.new) if name})
        trees = dict(zip(names, objects.read_all(names), strict=True))
        below = []
        for path, before, after in level:
            if after and trees[after] is None:
                on_damage(DamagedStore(path or "the top folder", "a folder cannot be read"))
                continue
            olds, news = (tree_entries(trees.get(name or "") or b"")[0] for name in (before, after))
            for name in sorted(olds.keys() | news.keys()):
                child = f"{path}/{name}" if path else name
                if olds.get(name) != news.get(name) and wanted(child):
                    below.append(ItemFolder(child, olds.get(name), news.get(name)))
        level = below
    return level


def read_items(objects: Objects, folders: Sequence[tuple[str, str]], on_damage: OnDamage) -> Iterator[StoredItem]:
    """The items in these folders, each given as its path and its tree."""
    for start in range(0, len(folders), _ITEMS_AT_ONCE):
        batch = folders[start : start + _ITEMS_AT_ONCE]
        listings = [tree_entries(data or b"")[1] for data in objects.read_all([tree for _, tree in batch])]
        descriptions = objects.read_all([entries.get(ITEM_FILE, "") for entries in listings])
        # The caller gets none before all are read, since its own reading would undo the looking ahead.
        found = []
        for (path, tree), entries, description in zip(batch, listings, descriptions, strict=True):
            try:
                if description is None:
                    raise ValueError("an item's description cannot be read")
                found.append(stored_item(path, tree, entries, description))
            except ValueError as error:
                on_damage(DamagedStore(path, str(error)))
        yield from found


def fail(error: DamagedStore) -> None:
    raise error
