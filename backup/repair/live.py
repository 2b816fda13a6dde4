"""Making lost chunks and texts again from the files and databases that the agents still have.

Nothing is taken unless it matches the hash that the snapshot recorded.
"""

import io
import itertools
import os
import sqlite3
from collections.abc import Iterable, Iterator, Set
from contextlib import closing, suppress

from backup.agents.allowlist import Allowlist
from backup.agents.declaration import Database, Files
from backup.capture.live_database import LiveDatabase
from backup.capture.live_table import UnknownSchema
from backup.context import Context
from backup.files import open_regular
from backup.sources import all_sources
from backup.store import SCHEMA, Chunk, DamagedStore, Item, Store, StoredItem
from backup.store.chunks import LEVELS, compress, digest_of
from backup.store.missing import blob_id
from backup.store.rows import LiveRow, LogUpdate


class LiveCopies:
    def __init__(self, context: Context, store: Store) -> None:
        self._context, self._store = context, store
        self._tried: set[tuple[str, str]] = set()
        # Another release of zstd compresses the same bytes to another blob, which only a new snapshot can refer to.
        self.substitutes: dict[str, str] = {}

    def blobs(self, items: Iterable[StoredItem], missing: Set[str]) -> Iterator[bytes]:
        for stored in items:
            blobs = {stored.text or "", *(chunk.blob for chunk in stored.chunks)} & missing
            wanted = {blob for blob in blobs if (stored.folder, blob) not in self._tried}
            self._tried.update((stored.folder, blob) for blob in wanted)
            # A store could name any path, and only what a backup would read may be read for it.
            if wanted and (rule := self._rule_for(stored.item)):
                with suppress(OSError, sqlite3.Error, UnknownSchema, DamagedStore, ValueError):
                    if isinstance(rule, Database):
                        yield from self._from_database(stored, rule, missing)
                    else:
                        yield from self._from_file(stored, wanted)

    def _rule_for(self, item: Item) -> Files | Database | None:
        source = all_sources(self._context).get(item.source)
        root = source.root(item.slot) if source else None
        rule = Allowlist(root).rule_for(item.path) if root else None
        return rule if isinstance(rule, Database) == (item.part is not None) else None

    def _from_file(self, stored: StoredItem, wanted: Set[str]) -> Iterator[bytes]:
        with open_regular(stored.item.location) as file:
            if stored.text in wanted and blob_id(text := file.read(stored.item.size)) == stored.text:
                yield text
            growth = os.fstat(file.fileno()).st_size - stored.item.size
            for chunk in (chunk for chunk in stored.chunks if chunk.blob in wanted):
                # An edit before the chunk has moved it by as much as the file has grown.
                for offset in {chunk.offset, max(chunk.offset + growth, 0)}:
                    file.seek(offset)
                    if digest_of(data := file.read(chunk.size)) == chunk.digest:
                        yield self._frame(chunk, data)
                        break

    def _from_database(self, stored: StoredItem, declared: Database, missing: Set[str]) -> Iterator[bytes]:
        """The rows give the same lines again if those that a chunk recorded have not changed since."""
        log = b""
        with closing(LiveDatabase(stored.item.location, declared)) as database:
            database.inspect()
            for table in database.tables:
                table.prepare()
            for chunk in stored.chunks:
                if chunk.blob not in missing:
                    log += self._store.chunk(stored, chunk)
                    continue
                whole_lines = log[: log.rfind(b"\n") + 1]
                update, start = LogUpdate(io.BytesIO(whole_lines)), len(log) - len(whole_lines)
                with database.reading():
                    lines = itertools.chain(update.changes(_rows(database, stored)), update.deletions(wipe=False))
                    data = b"".join(lines)[start : start + chunk.size]
                if digest_of(data) != chunk.digest:
                    return
                log += data
                yield self._frame(chunk, data)

    def _frame(self, chunk: Chunk, data: bytes) -> bytes:
        for level in LEVELS:
            if blob_id(frame := compress(data, level)) == chunk.blob:
                return frame
        self.substitutes[chunk.blob] = blob_id(frame)
        return frame


def _rows(database: LiveDatabase, stored: StoredItem) -> Iterator[LiveRow]:
    if stored.item.part == SCHEMA:
        return database.schema_rows()
    # The rows of a database that belongs to one conversation as a whole are not labelled with it.
    is_labelled = any(table.conversation or table.conversation_sql for table in database.declared.tables)
    return database.rows(stored.item.conversation if is_labelled else None)
