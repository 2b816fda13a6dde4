"""Bringing a table item's log up to date with the rows in its database."""

from collections.abc import Callable, Iterable, Iterator

from msgspec.structs import replace

from backup.agents.roots import FoundRoot
from backup.capture.catalog import CatalogEntry
from backup.capture.draft import SnapshotDraft
from backup.capture.live_database import LiveDatabase
from backup.errors import Problem
from backup.store import ROWS, SCHEMA, DamagedStore, Item, StoredItem
from backup.store.chunks import cut
from backup.store.rows import LiveRow, LogUpdate

Rows = Callable[[], Iterable[LiveRow]]


class RowLogs:
    def __init__(self, draft: SnapshotDraft, found: FoundRoot, database: LiveDatabase, *, wiped: bool) -> None:
        self._draft, self._found, self._database, self._wiped = draft, found, database, wiped
        self._mains = [table.declared.name for table in database.tables if table.declared.main]

    def update(self, item: Item, entry: CatalogEntry | None, rows: Rows, if_same: str, if_changed: str) -> None:
        """Append to an item's log whatever makes it end in `rows`. The last two are its entry's new signature."""
        draft = self._draft
        old = draft.stored(entry)
        log, start = self._read_log(old or self._origin(item, rows))
        was_gone = old.item.gone if old else None
        orphaned = False

        def lines() -> Iterator[bytes]:
            nonlocal orphaned
            yield from log.changes(rows())
            # Rows that outlive their conversation, such as its usage, must not make the rest look deleted.
            orphaned = any(map(log.emptied, self._mains)) and not log.tables.intersection(self._mains)
            if not orphaned:
                wipe = item.part != SCHEMA and (self._wiped or bool(was_gone and was_gone.wipe))
                yield from log.deletions(wipe=wipe, unread=self._database.tables_not_read)

        kept, size = (start.chunks_of(), start.item.size) if start else ((), 0)
        with self._database.reading():
            added = list(draft.writer.add_chunks(cut(lines()), 1, size))
        gone = (was_gone or draft.gone(wipe=self._wiped)) if orphaned else None
        item = replace(item, size=size + sum(chunk.size for chunk in added), gone=gone)
        if old and start is old and not added:
            draft.keep(old, item, if_same)
        else:
            draft.save(self._found, item, old, (*kept, *added), if_changed)

    def _origin(self, item: Item, rows: Rows) -> StoredItem | None:
        """The log that a restored conversation came from, and can share.

        The id alone does not tell: another database may have other rows under it, and another machine a stranger's.
        """
        for relative in self._draft.relatives(item) if item.part == ROWS else ():
            log, _ = self._read_log(relative)
            with self._database.reading():
                if any(not any(log.changes([row])) for row in rows()):
                    return relative
        return None

    def _read_log(self, stored: StoredItem | None) -> tuple[LogUpdate, StoredItem | None]:
        if stored and self._draft.store:
            try:
                return LogUpdate(self._draft.store.stream(stored)), stored
            except (DamagedStore, ValueError):
                reason = "was damaged in the store, and is stored afresh"
                self._draft.report.damaged(Problem(stored.item.source, stored.item.label, reason))
        return LogUpdate(()), None
