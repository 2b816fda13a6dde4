"""Merging stored rows into a database, by column name. Each row is looked up, then inserted or updated."""

import sqlite3
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cache

from backup.agents.declaration import Database, Table
from backup.agents.history_signs import with_guessed_columns
from backup.store import Row, Value
from restore.entry import Entry
from restore.fixes import fixes_of
from restore.paths.mapping import PathMap
from restore.records import Action, Cause, Reason, Refused, RestoreRequest
from restore.rows.lists import merged_row, with_all_versions
from restore.rows.pairing import in_order, paired, sortable_time
from restore.rows.replacing import deleted_here, outdated_rows
from restore.rows.sql import Shape, Values
from restore.rows.writer import Batch, Removal, RowChange, RowWriter

StoredRows = list[tuple[Entry, list[Row]]]  # of each stored copy


@dataclass(slots=True, eq=False)
class RowsTask:
    """One conversation's rows in one database, or those of no conversation."""

    stored: list[Entry]
    present: Entry | None  # what the database has, where that may have to move
    action: Action = Action.WRITE
    reason: Reason | None = None
    files_change: bool = False

    @property
    def entry(self) -> Entry:
        return self.stored[0] if self.stored else self.present  # type: ignore[return-value]

    def read(self) -> StoredRows:
        return [(entry, entry.rows()) for entry in self.stored]

    def decide(self, action: Action) -> None:
        self.action, self.reason = action, Reason(Cause.ROWS_DIFFER) if action == Action.KEEP else None


@dataclass(slots=True)
class Difference:
    changes: list[RowChange | Batch] = field(default_factory=list)  # unchanged rows too, to keep the order
    removals: list[Removal] = field(default_factory=list)
    actions: set[Action] = field(default_factory=set)
    is_new: bool = True

    @property
    def action(self) -> Action:
        if self.removals:
            return Action.REPLACE if Action.REPLACE in self.actions else Action.MERGE
        if Action.WRITE in self.actions:
            return Action.WRITE if self.is_new else Action.MERGE
        order = (Action.REPLACE, Action.MERGE, Action.MOVE, Action.KEEP)
        return next((action for action in order if action in self.actions), Action.SAME)


class Merger:
    def __init__(
        self, db: sqlite3.Connection, declared: Database, request: RestoreRequest, shared: Sequence[Entry], is_new: bool
    ) -> None:
        self._request, self._shared = request, shared
        tables = (table for table in declared.tables if table.restored or request.target)
        self._shapes = {table.name: Shape(db, with_guessed_columns(db, declared, table)) for table in tables}
        if any(table.added for table in declared.tables):
            self._shapes = _parents_first(self._shapes)
        self._main = [shape for shape in self._shapes.values() if shape.declared.main]
        self._with_lists = {table.name for table in declared.tables if table.lists and not request.target}
        self._references = {name: shape.references() for name, shape in self._shapes.items()}
        self.missing_tables: set[str] = set()
        self.writer = RowWriter(self._shapes, cache(self._shared_rows), is_new)
        added = [shape for shape in self._shapes.values() if shape.declared.added]  # one may be the main table, renamed
        if self._main and not any(shape.columns for shape in (*self._main, *added)):
            raise Refused(f"the database here has no table {self._main[0].declared.name}")

    def lacks(self, task: RowsTask) -> bool:
        """A quick way to know that a conversation is new, without reading it."""
        conversation = task.entry.item.conversation
        owned = [shape for shape in self._shapes.values() if shape.columns and shape.owner]
        lacks = not any(shape.has({shape.owner or "": conversation}) for shape in owned)
        return bool(task.stored and conversation and any(shape.owner for shape in self._main)) and lacks

    def difference(self, task: RowsTask, copies: StoredRows) -> Difference:
        wanted, found = self._wanted(copies), Difference()
        conversation = task.entry.item.conversation
        if not conversation and (self._request.projects or self._request.conversations or self._request.syncing):
            # These come as the chosen conversations refer to them.
            linked = {name for table, links in self._references.items() for one in links for name in (table, one.table)}
            wanted = {table: rows for table, rows in wanted.items() if table not in linked}
        if (lead := self._lead(task.entry, wanted)) is None:
            wanted, lead, found.actions = {}, 0, {Action.KEEP}
        elif conversation and (precedence := task.entry.precedence) and precedence.is_ahead:
            found.removals = list(outdated_rows(task.stored, self._shapes, wanted, precedence))
            found.actions |= {Action.REPLACE} if precedence.takes_turns_out and found.removals else set()
        for name, shape in self._shapes.items():
            rows, has_paths = wanted.get(name, []), task.present and name in fixes_of(task.present).columns
            if rows and not shape.columns:
                self.missing_tables.add(name)
            elif rows and conversation and shape.owner and not shape.has({shape.owner: conversation}):
                if self._adds_rows(task, lead):
                    found.changes.append(Batch(shape, shape.all_fitted(in_order(shape, rows))))
                    found.actions.add(Action.WRITE)
            elif rows or (has_paths and shape.columns):
                for stored, present in paired(shape, rows, conversation):
                    self._decide(task, shape, stored, present, lead, found)
        return found

    def _wanted(self, copies: StoredRows) -> dict[str, list[Values]]:
        """The stored rows, mapped. Where machines differ, the one that had the conversation last decides."""
        entries = [entry for entry, _ in copies]
        if len(copies) > 1:
            copies.sort(key=lambda copy: self._last_change(copy[1]), reverse=True)
            births = [self._births(entry, rows) for entry, rows in copies if not entry.has_added_tables]
            if any(birth != births[0] for birth in births):
                raise Refused(cause=Cause.AMBIGUOUS_ID)
        wanted: defaultdict[str, list[Values]] = defaultdict(list)
        seen: set[tuple[object, ...]] = set(deleted_here(entries))
        for entry, rows in copies:
            fixes = fixes_of(entry)
            for row in rows:
                if seen and (row.table, row.key) in seen:
                    continue
                if len(copies) > 1:
                    seen.add((row.table, row.key))
                if self._comes_back(row) and self._is_restored(entry, row) and row.values:
                    values = fixes.row(entry, row.table, row.values)
                    if row.table in self._with_lists:
                        values = with_all_versions(self._shapes[row.table].declared, values, [one for one, _ in copies])
                    wanted[row.table].append(values)
        if copies and copies[0][0].item.conversation:
            fixes_of(copies[0][0]).complete(copies[0][0], wanted)
        return wanted

    def _comes_back(self, row: Row) -> bool:
        return not row.deleted or self._request.deleted or (row.wipe and not self._request.skip_gone)

    def _is_restored(self, entry: Entry, row: Row) -> bool:
        if (shape := self._shapes.get(row.table)) is None:
            is_declared = any(table.name == row.table for table in entry.rule.tables)  # type: ignore[union-attr]
            if not is_declared and not entry.has_added_tables:  # those have been named already
                raise Refused(f"it has rows of {row.table}, a table that is not backed up for this agent")
            return False
        if shape.declared.only and not _is_allowed(shape.declared, row.values.get(shape.declared.only_column)):
            raise Refused(f"it has a row of {row.table} that is not backed up for this agent")
        return True

    def _births(self, entry: Entry, rows: Sequence[Row]) -> list[list[Value]]:
        return [
            _birth(entry, shape, row.values) for shape in self._main for row in rows if row.table == shape.declared.name
        ]

    def _last_change(self, rows: Sequence[Row]) -> tuple[float, str]:
        columns = {shape.declared.name: shape.declared.updated or "" for shape in self._main or self._shapes.values()}
        return max(
            (sortable_time(row.values.get(columns.get(row.table, ""))) for row in rows), default=sortable_time(None)
        )

    def _lead(self, entry: Entry, wanted: dict[str, list[Values]]) -> int | None:
        """Above 0 if the stored conversation changed last, below 0 if the one here did. None for two of one id."""
        for shape in self._main:
            if shape.owner and (rows := wanted.get(shape.declared.name)):
                for present in shape.find({shape.owner: entry.item.conversation}):
                    if _birth(entry, shape, rows[0]) != _birth(entry, shape, present):
                        return None
                    return _newer(shape.declared, rows[0], present) or 0
        return 0

    def _decide(
        self, task: RowsTask, shape: Shape, stored: Values | None, old: Values | None, lead: int, found: Difference
    ) -> None:
        table, request = shape.declared, self._request
        stored = stored and shape.fitted(stored)
        if old is None:
            if stored and self._adds_rows(task, lead):
                found.changes.append(RowChange(shape, stored, None))
                found.actions.add(Action.WRITE)
            return
        found.is_new = False
        values = _with_paths_here(task, table.name, old)
        if values != old:
            found.actions.add(Action.MOVE)
        if stored and not request.target and (merged := merged_row(table, stored, values)):
            found.actions |= {Action.MERGE} if merged != values else set()
            values = merged
        elif stored and table.name not in fixes_of(task.entry).own_tables:
            theirs = {name: value for name, value in stored.items() if name not in table.reassigned}
            if any(values[name] != value for name, value in theirs.items()):
                precedence = task.entry.precedence
                # Clocks differ between machines, so more turns count for more than a later time.
                newer = 1 if precedence and precedence.is_ahead else _newer(table, stored, old) or lead
                if newer > 0 or request.overwrite:
                    values = {**values, **theirs}
                    found.actions.add(Action.MERGE if newer > 0 else Action.REPLACE)
                elif newer == 0 and (not precedence or (precedence.is_unread and task.entry.item.conversation)):
                    found.actions.add(Action.KEEP)
        found.changes.append(RowChange(shape, values, old))

    def _adds_rows(self, task: RowsTask, lead: int) -> bool:
        """A row that this machine had, and that its conversation went on without, was deleted by the agent."""
        is_foreign = any(entry.is_foreign for entry in task.stored)
        return lead >= 0 or is_foreign or task.files_change or self._request.deleted or self._request.overwrite

    def _shared_rows(self) -> dict[str, list[Values]]:
        """Deleted ones too: a conversation that comes back may refer to them."""
        found = defaultdict(list)
        for entry in self._shared:
            for row in entry.rows():
                if self._is_restored(entry, row) and row.values:
                    found[row.table].append(fixes_of(entry).row(entry, row.table, row.values))
        return found


def _with_paths_here(task: RowsTask, table: str, present: Values) -> Values:
    """A row that the database has, after whatever move its project has made on this machine."""
    if task.present:
        return fixes_of(task.present).row(task.present, table, present)
    entry = task.entry
    if not fixes_of(entry).named_by_disk:
        return present
    return fixes_of(entry).row(replace(entry, map=PathMap()) if entry.is_foreign else entry, table, present)


def _parents_first(shapes: dict[str, Shape]) -> dict[str, Shape]:
    """A declaration lists its tables in an order in which they can be inserted, but added ones come in any."""
    waiting, ordered = dict(shapes), {}

    def place(name: str) -> None:
        if shape := waiting.pop(name, None):
            for reference in shape.references():
                place(reference.table)
            ordered[name] = shape

    for name in shapes:
        place(name)
    return ordered


def _birth(entry: Entry, shape: Shape, values: Values) -> list[Value]:
    return [values.get(column) for column in fixes_of(entry).born.get(shape.declared.name, ())]


def _is_allowed(table: Table, key: Value) -> bool:
    prefixes = tuple(one[:-1] for one in table.only if one.endswith("*"))
    return isinstance(key, str) and (key in table.only or key.startswith(prefixes))


def _newer(table: Table, stored: Values, present: Values) -> int | None:
    if table.updated not in stored or table.updated not in present:
        return None
    one, other = sortable_time(stored[table.updated]), sortable_time(present[table.updated])
    return (one > other) - (one < other)
