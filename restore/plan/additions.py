"""Naming what another machine's user added to its allowlist. A store never widens this machine's."""

from collections.abc import Iterator

from backup.agents.declaration import Database, Files, Root
from backup.agents.left_out import LeftOut, table_left_out_as
from backup.paths import joined
from backup.store import SCHEMA, DamagedStore, Item, Kind, Store, StoredItem
from restore.paths.destinations import allowlist_of
from restore.records import Cause, Failure, Reason, reason_for

NOT_BACKED_UP = "it is not among the files that are backed up for this agent"


def could_be_added(root: Root, item: Item) -> bool:
    """Whether a file that no rule allows is one that the user could add."""
    return item.kind is Kind.HISTORY and not root.in_projects and allowlist_of(root).may_be_added(item.path)


def path_not_added(root: Root, item: Item, folder: str) -> Failure:
    """The same for all files that one addition would bring in. `folder` is their root here."""
    pattern = allowlist_of(root).pattern_for(item.path)
    location = joined(folder, pattern if pattern.strip("*?/") else item.path)
    return Failure(item.source, location, Reason(Cause.PATH_NOT_ADDED, (location,)))


def tables_not_added(
    store: Store, stored: StoredItem, rule: Files | Database | None, location: str
) -> Iterator[Failure]:
    """For an item of added tables: each table that `rule` lacks. `location` is their database here."""
    item, database = stored.item, rule if isinstance(rule, Database) else Database((), ())
    try:
        rows = store.rows(stored) if item.part != SCHEMA else []
    except DamagedStore as error:
        yield Failure(item.source, item.label, reason_for(error))
        return
    for name in sorted({row.table for row in rows} - {table.name for table in database.tables}):
        if table_left_out_as(database, name) is LeftOut.CREDENTIAL:
            reason = Reason.error(f"it has rows of {name}, a table that is not backed up for this agent")
        else:
            reason = Reason(Cause.TABLE_NOT_ADDED, (location, name))
        yield Failure(item.source, location, reason)
