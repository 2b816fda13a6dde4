"""A new conversation's rows, as a worker reads them."""

import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing
from functools import partial
from typing import NamedTuple

from backup.agents.databases import OpenMode, connect
from backup.agents.roots import FoundRoot
from backup.capture.bulk import Read
from backup.capture.live_database import LiveDatabase
from backup.capture.live_table import RowQuery
from backup.store import Item
from backup.store.chunks import cut
from backup.store.packed_items import Content
from backup.store.rows import LogUpdate

LARGEST = 32 << 20  # a worker's result is in memory whole, so a larger conversation is handed back


class NewRows(NamedTuple):
    found: FoundRoot
    database: LiveDatabase
    label: str
    item: Item
    signature: str
    size: int  # an even share of the database's

    def reader(self) -> Read:
        queries = [query for table in self.database.tables for query in table.queries(self.label)]
        return partial(_read, self.item, self.database.path, self.database.mode, queries)


class _TooLarge(Exception):
    pass


def _read(item: Item, path: str, mode: OpenMode, queries: list[RowQuery]) -> Content | None:
    try:
        with closing(connect(path, mode)) as db:
            db.text_factory = str  # much the faster, and text that is not UTF-8 only hands the conversation back
            db.execute("PRAGMA busy_timeout = 0")  # or a lock that stays would be waited for by every conversation
            db.executescript("PRAGMA cache_size = -256; BEGIN")  # in KiB; hardly a page is read twice
            lines = LogUpdate(()).changes(row for query in queries for row in query.rows(db))
            return item, list(_limited(cut(lines)))
    except (OSError, sqlite3.Error, _TooLarge):
        return None


def _limited(pieces: Iterable[bytes]) -> Iterator[bytes]:
    size = 0
    for piece in pieces:
        if (size := size + len(piece)) > LARGEST:
            raise _TooLarge
        yield piece
