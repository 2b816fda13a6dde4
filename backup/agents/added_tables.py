"""How the rows of tables that the user added are stored: as a database of their own, beside the real one.

In one item with the declared rows, they would make every machine that lacks the addition refuse the whole conversation.
"""

from msgspec.structs import replace

from backup.agents.declaration import Database
from backup.store import Item

# The path gives the items another identity and still leads to the file. The slot is one that no older Hansard knows,
# so that it names these items and restores the rest.
_PATH_START, _SLOT_END = "./", "+added"


def split_database(database: Database) -> tuple[Database, Database]:
    """Its declared tables, and its added ones."""
    declared = tuple(table for table in database.tables if not table.added)
    added = tuple(table for table in database.tables if table.added)
    return replace(database, tables=declared), replace(database, tables=added)


def as_added(item: Item) -> Item:
    return replace(item, path=_PATH_START + item.path, slot=item.slot + _SLOT_END)


def is_added(item: Item) -> bool:
    return item.part is not None and item.slot.endswith(_SLOT_END)


def declared_path(path: str) -> str:
    """The path of any item's file, as an allowlist knows it."""
    return path.removeprefix(_PATH_START)


def as_declared(item: Item) -> Item:
    """The item under its database's own path and slot."""
    if not is_added(item):
        return item
    return replace(item, path=declared_path(item.path), slot=item.slot.removesuffix(_SLOT_END))
