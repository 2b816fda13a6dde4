"""Storing a database: an item for each conversation's rows, one for the other rows, and one for the schema."""

import sqlite3
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, suppress
from functools import partial
from typing import NamedTuple

from msgspec.structs import replace

from backup.agents.added_tables import as_declared, is_added
from backup.agents.allowlist import Allowlist
from backup.agents.declaration import Database
from backup.agents.left_out import LeftOut, table_left_out_as
from backup.agents.roots import FoundRoot
from backup.capture.bulk import BulkCapture
from backup.capture.catalog import CatalogEntry
from backup.capture.content import FileChanged
from backup.capture.draft import SnapshotDraft
from backup.capture.fingerprints import Fingerprint, ScanDepth, fingerprints_of
from backup.capture.json_filter import with_only_lists
from backup.capture.live_database import LiveDatabase, why_unreadable
from backup.capture.live_table import UnknownSchema
from backup.capture.new_rows import NewRows
from backup.capture.report import BackupOptions, SkipReason
from backup.capture.row_logs import RowLogs
from backup.capture.scopes import Scopes, scoped
from backup.capture.selection import Exclusions
from backup.capture.unknown_tables import vanished_tables
from backup.capture.wipes import is_most
from backup.errors import Problem
from backup.status.findings import FindingKind
from backup.status.unknown import UnknownThing
from backup.store import ROWS, SCHEMA, SHARED, DamagedStore, Item, Row
from backup.store.chunks import digest_of
from backup.store.rows import DEFINITIONS, LiveRow
from backup.workers import WorkerPool

_ATTEMPTS = 3
_FEWEST_FOR_WORKERS = 3  # conversations; some agents keep a database for each
_SKIP_REASONS = {
    LeftOut.CREDENTIAL: SkipReason.CREDENTIAL,
    LeftOut.UNWANTED: SkipReason.UNWANTED,
    LeftOut.UNKNOWN: SkipReason.NOT_ALLOWED,
}


class DatabaseJob(NamedTuple):
    found: FoundRoot
    declared: Database
    item: Item  # what its items have in common
    entries: list[CatalogEntry]
    path: str  # the real one
    size: int
    wanted: bool  # if not, it is only asked for its conversations' projects
    whole: Database  # `declared` has either its declared tables or its added ones, and this has both
    note_unknown: Callable[[Sequence[UnknownThing]], None] | None


class DatabaseCapture:
    def __init__(
        self,
        draft: SnapshotDraft,
        job: DatabaseJob,
        exclusions: Exclusions,
        scopes: Scopes,
        options: BackupOptions,
        workers: WorkerPool | None,
    ) -> None:
        self._draft, self._job, self._exclusions, self._scopes, self._options = draft, job, exclusions, scopes, options
        self._workers = workers
        self._schema = next((entry for entry in job.entries if entry.part == SCHEMA), None)
        self._entries = {self._label(entry): entry for entry in job.entries if entry.part != SCHEMA}
        self._done: set[str | None] = set()
        self._complete = options.since is None

    def run(self, active: set[str], advance: Callable[[float], None]) -> None:
        """`active` has the conversations known to be active since `options.since`, and gains this database's."""
        job, options = self._job, self._options
        choices = digest_of(ascii((self._exclusions.signature, job.whole.tables, job.declared.bookkeeping)).encode())
        try:
            # Once for all attempts: what an earlier one saved is only as new as the files were then.
            check = ScanDepth(job.path, choices, self._schema, self._draft.now, full=options.full)
            if check.needed or options.explain or options.since:
                self._read(check, active, advance)
            elif job.wanted:
                for entry in job.entries:
                    self._draft.unchanged(entry, entry.signature)
        except (OSError, sqlite3.Error, UnknownSchema) as error:
            self._problem(why_unreadable(error))
            if job.declared.names_projects:
                self._scopes.in_doubt.add(job.item.source)

    def _read(self, check: ScanDepth, active: set[str], advance: Callable[[float], None]) -> None:
        for attempts_left in reversed(range(_ATTEMPTS)):
            try:
                database = LiveDatabase(self._job.path, self._job.declared, busy=not attempts_left)
                with closing(database), database.steady():
                    self._inspect(database)
                    if self._job.wanted:
                        self._store(database, check, active, advance)
                    else:
                        for label in fingerprints_of(database, thorough=False)[0]:
                            self._described(database, label)
                return
            except FileChanged:
                if not attempts_left:
                    raise

    def _inspect(self, database: LiveDatabase) -> None:
        job = self._job
        # An added table may be the main one under a new name. It would tell a project too late for an exclusion.
        added = [table.name for table in job.whole.tables if table.added and not self._exclusions.limits_projects]
        try:
            database.inspect(added)
        except UnknownSchema:
            self._note_unknown(database)
            raise
        self._note_unknown(database)

    def _note_unknown(self, database: LiveDatabase) -> None:
        job, item = self._job, as_declared(self._job.item)
        if not job.note_unknown or not job.wanted:
            return
        pattern = item.path if job.found.only_file else Allowlist(job.found.root).pattern_for(item.path, whole=True)
        blank = UnknownThing(
            FindingKind.UNKNOWN_TABLES, item.source, item.root, pattern, modified=item.mtime_ns // 10**9
        )
        things = []
        if unknown := database.unknown_tables(job.whole):
            things.append(replace(blank, tables=tuple(unknown), size=sum(unknown.values())))
        is_short = database.names and any(table.name not in database.names for table in job.whole.tables)
        if is_short and (vanished := tuple(vanished_tables(job.whole, database.names, self._tables_ever(database)))):
            things.append(replace(blank, kind=FindingKind.VANISHED_TABLES, tables=vanished))
        job.note_unknown(things)

    def _tables_ever(self, database: LiveDatabase) -> dict[str, str]:
        """The definition of each table that the database has, or had in any snapshot."""
        stored, store = self._draft.stored(self._schema), self._draft.store
        rows: list[Row | LiveRow] = []
        with suppress(DamagedStore):  # reported when the schema is stored
            rows += store.rows(stored) if store and stored else []
        rows += database.schema_rows()
        return {str(row.values["name"]): str(row.values["sql"]) for row in rows if row.table == DEFINITIONS}

    def _store(
        self, database: LiveDatabase, check: ScanDepth, active: set[str], advance: Callable[[float], None]
    ) -> None:
        self._report_tables(database)
        fingerprints, updated = fingerprints_of(database, thorough=check.thorough)
        if since := self._options.since:
            active.update(label for label, time in updated.items() if label and time >= since.timestamp())
        lost = [entry for label, entry in self._entries.items() if label not in fingerprints and not entry.gone]
        lost = lost if database.lists_conversations else []
        had = sum(not entry.gone for entry in self._entries.values())
        # An added table's conversations also go when the user takes the addition back.
        wiped = is_most(len(lost), had, at_least=2) and not is_added(self._job.item)
        logs = RowLogs(self._draft, self._job.found, database, wiped=wiped)
        share = self._job.size / max(len(fingerprints), 1)
        self._store_in_bulk(database, fingerprints, int(share), advance)
        # Shared rows last: a new conversation brings forgotten ones back.
        for label, fingerprint in sorted(fingerprints.items(), key=lambda pair: pair[0] is None):
            if label not in self._done:
                self._conversation(database, logs, label, fingerprint, active)
                self._done.add(label)
                advance(share)
        schema = replace(self._job.item, part=SCHEMA)
        # An emptied file must not cost us the schema.
        refused = self._exclusions.refuses(schema) or self._exclusions.refuses_rows(schema, database.schema_rows)
        if (database.names or not self._schema) and not refused:
            signature = check.signature(complete=self._complete)
            logs.update(schema, self._schema, database.schema_rows, signature, signature)
        if self._complete:
            for entry in lost:
                self._draft.mark_gone(entry, wipe=wiped or not database.names)

    def _store_in_bulk(
        self,
        database: LiveDatabase,
        fingerprints: dict[str | None, Fingerprint],
        share: int,
        advance: Callable[[float], None],
    ) -> None:
        """Have workers store the new conversations about which there is nothing to decide or to report."""
        has_lists = any(table.lists for table in self._job.declared.tables)
        if not self._workers or has_lists or self._options.since or len(fingerprints) < _FEWEST_FOR_WORKERS:
            return

        def on_saved(new: NewRows) -> None:
            self._done.add(new.label)
            advance(share)

        bulk = BulkCapture(self._draft, self._workers, on_saved, database.check_steady)
        for label, fingerprint in fingerprints.items():
            if (
                label
                and label not in self._entries
                and label not in self._done
                and (item := self._plain(database, label))
            ):
                signature = fingerprint.text(warm=bool(self._schema))
                bulk.add(NewRows(self._job.found, database, label, item, signature, share))
        bulk.finish()

    def _plain(self, database: LiveDatabase, label: str) -> Item | None:
        try:
            item, reason = self._scopes.resolve_project(self._described(database, label), None)
            if reason or not self._draft.stands_alone(item):
                return None
            for table in database.tables:
                table.prepare()
        except sqlite3.DatabaseError as error:
            if not _is_corruption(error):
                raise
            return None  # it is met again, and reported, when this conversation is read on its own
        return item

    def _conversation(
        self, database: LiveDatabase, logs: RowLogs, label: str | None, fingerprint: Fingerprint, active: set[str]
    ) -> None:
        entry = self._entries.get(label)
        if entry and fingerprint.is_like(was := Fingerprint.of(entry)):
            self._draft.unchanged(entry, Fingerprint(fingerprint.quick, was.thorough).text())
            return
        try:
            item, reason = self._scopes.resolve_project(self._described(database, label), entry)
            if self._options.since and label is not None and label not in active:
                reason = reason or SkipReason.INACTIVE
            if reason:
                self._draft.report.skip(item.source, item.label, reason)
                self._complete &= item.source not in self._scopes.in_doubt
                return
            for table in database.tables:
                table.prepare()
            rows = partial(self._rows, database, label)
            if reason := self._exclusions.refuses_rows(item, rows):
                self._draft.report.skip(item.source, item.label, reason)
                return
            if_changed = fingerprint.text(warm=bool(self._schema))
            logs.update(item, entry, rows, fingerprint.text(), if_changed)
        except sqlite3.DatabaseError as error:
            database.check_steady()
            if not _is_corruption(error):
                raise
            self._problem(why_unreadable(error), self._item(label).label)

    def _rows(self, database: LiveDatabase, label: str | None) -> Iterator[LiveRow]:
        def refuses(conversation: str, project: str | None) -> bool:
            item, exclusions = scoped(self._item(conversation), project), self._exclusions
            return bool(exclusions.refuses(item)) or exclusions.refused_conversation(item.source, conversation)

        return with_only_lists(database.rows(label), self._job.declared, refuses)

    def _item(self, label: str | None) -> Item:
        conversation = self._job.item.conversation if label is None else label
        return replace(self._job.item, part=SHARED if conversation is None else ROWS, conversation=conversation)

    def _described(self, database: LiveDatabase, label: str | None) -> Item:
        """A conversation's item, with the project that its rows name."""
        item, projects = self._item(label), database.projects(label) if label else []
        if projects:
            item = scoped(item, projects[0])
            self._scopes.learn(item.source, item.conversation, item.project, self._entries.get(label))
        for path in projects[1:] if not self._exclusions.refuses(item) else ():
            self._scopes.add_project(path)
        return item

    def _report_tables(self, database: LiveDatabase) -> None:
        for reason in database.unread.values():
            self._problem(why_unreadable(UnknownSchema(reason)))
        item, whole = as_declared(self._job.item), self._job.whole
        allowed = {*(table.name for table in whole.tables), *whole.bookkeeping}
        for name in sorted(database.names - allowed) if self._options.explain else ():
            why = _SKIP_REASONS[table_left_out_as(whole, name)]
            self._draft.report.skip(item.source, f"{item.location} (table {name})", why)

    def _label(self, entry: CatalogEntry) -> str | None:
        """How the database itself names an entry's rows."""
        whole = self._job.item.conversation is not None and not any(
            table.conversation or table.conversation_sql for table in self._job.declared.tables
        )
        return None if whole or entry.part == SHARED else entry.conversation

    def _problem(self, reason: str, where: str | None = None) -> None:
        self._complete = False
        self._draft.report.problems.append(Problem(self._job.item.source, where or self._job.item.location, reason))


def _is_corruption(error: sqlite3.DatabaseError) -> bool:
    """Unlike other errors, this may cost only one conversation."""
    return getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_CORRUPT
