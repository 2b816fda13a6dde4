"""Planning and carrying out a restore for one whole database."""

import os
import sqlite3
from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, field
from functools import cached_property, reduce
from pathlib import Path

from backup.agents.databases import OpenMode, connect
from backup.agents.declaration import Database
from backup.files import sync_folder
from backup.store import SHARED, DamagedStore, Row
from backup.system import sync_file
from restore.entry import Entry
from restore.fixes import fixes_of
from restore.paths.destinations import check_path, place_to_write
from restore.records import ITEM_ERRORS, Action, Cause, Reason, Refused, RestoreRequest, outcome_of
from restore.rows import schema, sql
from restore.rows.lists import check_editor_is_closed, combined
from restore.rows.merge import Difference, Merger, RowsTask, StoredRows
from restore.undo.journal import Journal, RowsRecord
from restore.undo.row_changes import records_of

NO_DATABASE = Reason(Cause.NO_DATABASE)
_READ_AHEAD = 12 << 20  # bytes of rows


@dataclass(eq=False)
class DatabaseTask:
    entry: Entry  # any of its entries
    schemas: list[Entry] = field(default_factory=list)
    parts: list[RowsTask] = field(default_factory=list)
    is_new: bool = False
    place: str = ""  # where it really lies, if it is to change
    missing_tables: set[str] = field(default_factory=set)

    @cached_property
    def declared(self) -> Database:
        entries = {entry.source.id: entry for entry in (*(part.entry for part in self.parts), self.entry)}
        return reduce(combined, (entry.rule for entry in entries.values() if isinstance(entry.rule, Database)))

    @property
    def changing(self) -> list[RowsTask]:
        return [part for part in self.parts if part.action.changes]

    def merger(self, db: sqlite3.Connection) -> Merger:
        shared = [entry for part in self.parts for entry in part.stored if entry.item.part == SHARED]
        merger = Merger(db, self.declared, self.entry.planning.request, shared, self.is_new)
        merger.missing_tables = self.missing_tables
        return merger

    def schema_rows(self) -> list[Row]:
        """Of agents that share the database, the one with the most tables has stored the whole of it."""

        def rank(entry: Entry) -> tuple[int, int]:
            return len(entry.rule.tables) if isinstance(entry.rule, Database) else 0, entry.item.mtime_ns

        return max(self.schemas, key=rank).rows()


def fail(parts: Iterable[RowsTask], error: Exception) -> None:
    for part in parts:
        part.action, part.reason = outcome_of(error)


def plan_database(task: DatabaseTask, request: RestoreRequest) -> None:
    entry, parts = task.entry, task.changing
    if not request.target and not any(table.restored for table in task.declared.tables):
        for part in parts:
            part.action = Action.SAME
        return
    try:
        check_path(entry.path)
        if sql.exists(entry.location):
            with closing(sql.open_to_read(entry.location)) as db:
                _compare(task.merger(db), parts)
        elif task.schemas and (task.declared.creatable or request.target):
            task.is_new = True
            schema.check(task.schema_rows(), task.declared)
        else:
            for part in parts:
                part.action, part.reason = Action.WAIT, NO_DATABASE
        if task.changing:
            check_editor_is_closed(entry, task.declared)
            task.place = place_to_write(entry)
    except ITEM_ERRORS as error:
        if not sql.is_busy(error):
            fail(task.changing, error)
        else:
            give_way(task, sql.Busy(entry.source.name, entry.location))


def give_way(task: DatabaseTask, busy: sql.Busy) -> None:
    """An agent holds the database. That stops a restore, while a sync goes on with everything else."""
    if not task.entry.planning.request.syncing:
        raise busy from None
    fail(task.changing, Refused(task.entry.source.name, cause=Cause.OPEN_IN_AGENT))


def merge_into(db: sqlite3.Connection, task: DatabaseTask, journal: Journal, tick: Callable[[int], None]) -> None:
    """`db` holds the write lock. The journal is written first, since an undo can tell whether the commit followed."""
    with journal.together() as note:
        note(_merge(db, task, tick))
    db.execute("COMMIT")


def create(task: DatabaseTask, journal: Journal, tick: Callable[[int], None]) -> None:
    entry = task.entry
    draft = journal.draft_for(task.place)
    try:
        os.close(os.open(draft, os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o600))
        with journal.together() as note:
            db = connect(os.fspath(draft), OpenMode.WRITE)
            with closing(db), schema.creating(db, task.schema_rows(), task.declared):
                note(_merge(db, task, tick))
            # Unlike a transcript's, a database's loss in a power cut would stop its agent from starting.
            with open(draft, "r+b") as file:
                sync_file(file.fileno())
            if sql.exists(entry.location):
                raise Refused("the agent made it meanwhile; run the command again")
            for ending in ("-wal", "-shm", "-journal"):  # of a deleted database, and they would corrupt this one
                if os.path.lexists(task.place + ending):
                    journal.remove(entry, task.place + ending)
        journal.publish(entry, draft, task.place, is_database=True)
        sync_folder(Path(task.place).parent)
    finally:
        for ending in ("", "-wal", "-shm"):  # Apple's SQLite leaves the last two behind, empty
            Path(draft + ending).unlink(missing_ok=True)


def _compare(merger: Merger, parts: Sequence[RowsTask]) -> None:
    for part in parts:
        try:
            part.decide(Action.WRITE if merger.lacks(part) else merger.difference(part, part.read()).action)
        except (Refused, DamagedStore, OverflowError, UnicodeError) as error:
            fail([part], error)


def _merge(db: sqlite3.Connection, task: DatabaseTask, tick: Callable[[int], None]) -> Iterator[RowsRecord]:
    merger, parts = task.merger(db), task.changing
    shapes = sql.Shapes(db)
    while parts:
        # A conversation's rows may refer to another's, so those that a constraint stopped get another turn.
        stopped: dict[RowsTask, Exception] = {}
        for part, read in _read_ahead(parts):
            db.execute("SAVEPOINT conversation")
            try:
                _check_fork(part, task, stopped)
                yield from _merge_part(shapes, merger, task, part, merger.difference(part, read()))
            except (Refused, DamagedStore, sqlite3.IntegrityError, OverflowError, UnicodeError) as error:
                db.execute("ROLLBACK TO conversation")
                stopped[part] = error.with_traceback(None)
            db.execute("RELEASE conversation")
            tick(part.entry.item.size)
        again = [part for part, error in stopped.items() if sql.error_name(error) == "SQLITE_CONSTRAINT_FOREIGNKEY"]
        parts = again if len(stopped) < len(parts) else []
        for part in stopped.keys() - set(parts):
            fail([part], stopped[part])


def _read_ahead(parts: Sequence[RowsTask]) -> Iterator[tuple[RowsTask, Callable[[], StoredRows]]]:
    """Each part with a way to get its rows, which another thread reads while SQLite inserts those before."""
    waiting: deque[tuple[RowsTask, Callable[[], StoredRows]]] = deque()
    size = 0
    with ThreadPoolExecutor(1) as reader:
        for part in parts:
            size += part.entry.item.size
            while waiting and size > _READ_AHEAD:
                size -= waiting[0][0].entry.item.size
                yield waiting.popleft()
            waiting.append((part, reader.submit(part.read).result if size <= _READ_AHEAD else part.read))
        while waiting:
            yield waiting.popleft()


def _check_fork(part: RowsTask, task: DatabaseTask, stopped: Collection[RowsTask]) -> None:
    """A fork's rows are written before those that they were copied from are replaced."""
    if fork := part.entry.precedence and part.entry.precedence.fork:
        failed = (*stopped, *(other for other in task.parts if other.action in (Action.WAIT, Action.FAIL)))
        if any(other.entry.item.conversation == fork for other in failed):
            raise Refused(fork, cause=Cause.FORK_NOT_WRITTEN)


def _merge_part(
    shapes: sql.Shapes, merger: Merger, task: DatabaseTask, part: RowsTask, difference: Difference
) -> list[RowsRecord]:
    entry = part.entry
    part.decide(difference.action)
    removed = merger.writer.remove(difference.removals)
    if not (written := merger.writer.write(entry, difference.changes)) and not removed:
        return []
    fixes_of(entry).reindex(shapes.db, entry.item.conversation or "")
    return records_of(shapes, entry, task.declared, written, removed)
