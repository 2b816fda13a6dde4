"""Carrying out a plan. A file appears whole or not at all, and the journal knows of it first."""

import os
import sqlite3
from collections.abc import Callable
from contextlib import ExitStack, closing, nullcontext, suppress
from enum import Enum, auto
from itertools import chain
from pathlib import Path

from backup.arrivals import Arrival, Arrivals
from backup.errors import HansardError, Remedy, disk_advice, reason_of
from backup.files import sync_folder
from backup.fork_ids import is_fork
from backup.system import is_link
from restore.entry import grouped
from restore.files.decide import FileTask, signature
from restore.files.drafts import discard, write_draft
from restore.fixes import fixes_of, matches
from restore.guard import ConversationGuard
from restore.memories.plan import MemoryTask
from restore.new_files import NewFiles, is_new_file
from restore.paths.destinations import place_to_write
from restore.paths.placements import load_placements, save_placements
from restore.plan.planner import RestorePlan
from restore.plan.report import report_of
from restore.records import ITEM_ERRORS, Action, Cause, Reason, Refused, RestoreReport
from restore.rows import databases, sql
from restore.rows.databases import DatabaseTask
from restore.rows.lists import check_editor_is_closed
from restore.rows.merge import RowsTask
from restore.undo.journal import Journal, is_unfinished, journals, sole_restore
from restore.undo.undone import UndoneThings

Progress = Callable[[int, int], None]

_LARGE = 32 << 20  # bytes
_CHANGED = "it changed while the restore ran; run the command again"


class _Stage(Enum):
    MARKERS = auto()  # first, so that a repeat after an interruption finds the same folders
    BEFORE_ROWS = auto()  # rows wait if such a file turns out to be open, or cannot be written
    NEW = auto()  # in batches, while the rows are merged
    WITH_ROWS = auto()
    AFTER_FORKS = auto()  # it replaces turns that go to a fork


def apply_restore(plan: RestorePlan, progress: Progress = lambda done, total: None) -> RestoreReport:
    """Raises `restore.rows.sql.Busy`, with nothing changed, if an agent holds a database."""
    context = plan.context
    files = [task for task in plan.files if task.action.changes]
    tables = [task for task in plan.databases if task.changing]
    with sole_restore(context), ExitStack() as stack:
        locked = {task: stack.enter_context(closing(db)) for task in tables if (db := _lock(task))}
        if files or tables or any(map(is_unfinished, journals(context)[-1:])):
            paths = [task.place or task.entry.location for task in files] + [task.place for task in tables]
            try:
                folders = map(os.path.dirname, paths)
                journal = Journal(context, folders, load_placements(context), of_sync=plan.request.syncing)
                stack.callback(journal.close)
                restorer = _Restorer(plan, journal, files, progress)
                with journal.unsynced.head_start() if restorer.total > _LARGE else nullcontext():
                    restorer.carry_out(tables, locked)
                _sync_to_disk(journal)
                journal.finish()
            except OSError as error:
                message = f"could not keep the journal in {context.state_dir}: {reason_of(error)}"
                raise HansardError(message, disk_advice(error), remedy=Remedy.RUN_AGAIN_OR_UNDO) from None
        for task in plan.files:
            if isinstance(task, MemoryTask) and task.action in (Action.SAME, Action.KEEP):
                task.note_arrival()
        if plan.placements:
            save_placements(context, plan.placements)
        _discard_undo_notes(plan)
    _tell_agents(plan)
    return report_of(plan)


class _Restorer:
    def __init__(self, plan: RestorePlan, journal: Journal, files: list[FileTask], progress: Progress) -> None:
        self._journal, self._files, self._progress = journal, files, progress
        self._guard = ConversationGuard(plan.files, plan.databases)
        parts = [part for task in plan.databases for part in task.changing]
        self.total = sum(task.entry.item.size for task in files) + sum(part.entry.item.size for part in parts)
        self._done = 0

    def carry_out(self, tables: list[DatabaseTask], locked: dict[DatabaseTask, sqlite3.Connection]) -> None:
        self._guard.hold_back()
        stages: dict[_Stage, list[FileTask]] = {stage: [] for stage in _Stage}
        for task in self._files:
            if task.action.changes and not task.only_removes:
                stages[_stage_of(task)].append(task)
        try:
            self._write_each(stages[_Stage.MARKERS] + stages[_Stage.BEFORE_ROWS])
            new = stages[_Stage.NEW]
            with NewFiles(new, self._journal, self._guard, self._tick, beside_rows=bool(tables)) as new_files:
                self._write_each(stages[_Stage.WITH_ROWS])
                for table in tables:
                    self._guard.hold_back(table.parts)
                    self._merge(table, locked.get(table), new_files)
                self._write_each(new_files.finish())
            self._guard.hold_back(stages[_Stage.AFTER_FORKS])
            self._write_each(stages[_Stage.AFTER_FORKS])
        except BaseException:
            self._journal.remove_drafts()
            raise
        # Old copies go last, since one may be the source of several new files. Among them, markers and transcripts
        # go after the files below them, because a repeat finds those files only through them.
        needed = {path for task in self._files if not task.action.changes for path, _ in task.leftovers}
        moved = (task for task in self._files if task.leftovers)
        for task in sorted(moved, key=lambda task: (_is_marker(task), -task.entry.path.count("/"))):
            self._remove_old_copies(task, needed)

    def _merge(self, task: DatabaseTask, db: sqlite3.Connection | None, new_files: NewFiles) -> None:
        def tick(size: int) -> None:
            self._tick(size)
            new_files.publish_ready()

        parts = task.changing
        try:
            if db:
                databases.merge_into(db, task, self._journal, tick)
            elif parts:
                databases.create(task, self._journal, tick)
        except ITEM_ERRORS as error:
            databases.fail(parts, error)
        finally:
            if db:
                db.close()

    def _write_each(self, tasks: list[FileTask]) -> None:
        for task in tasks:
            try:
                if task.action.changes:
                    self._write(task)
            except ITEM_ERRORS as error:
                self._guard.stop(task, error)

    def _write(self, task: FileTask) -> None:
        entry = task.entry
        if place_to_write(entry) != task.place:
            raise Refused(_CHANGED)
        draft = self._journal.draft_for(task.place)
        try:
            blocks = chain(task.content(), [fixes_of(entry).ending(entry, task.content)] if entry.origin else [])
            # New files are synced together at the end. One that takes another's place has to be on the disk first.
            durable = bool(task.seen or task.leftovers)
            write_draft(draft, blocks, entry.item.mode, task.mtime_ns, self._tick, durable=durable)
            self._guard.check(task)
            if signature(entry.location) != task.seen or any(signature(path) != was for path, was in task.leftovers):
                is_synced = entry.planning.request.syncing and not entry.item.kind.is_text
                raise Refused(cause=Cause.NOT_BACKED_UP) if is_synced else Refused(_CHANGED)
            self._journal.publish(entry, draft, task.place)
        except ITEM_ERRORS:
            discard(draft)
            raise
        if isinstance(task, MemoryTask):
            task.note_arrival()

    def _remove_old_copies(self, task: FileTask, needed: set[str]) -> None:
        for path, was in task.leftovers:
            try:
                if path in needed or (found := signature(path)) is None:
                    continue
                if found != was:
                    raise Refused(_CHANGED)
                sync_folder(Path(task.entry.location).parent)
                if task.entry.item.kind.is_text:  # or a backup would take a memory that moves for a deleted one
                    Arrivals(task.entry.planning.context).note(path, Arrival())
                self._journal.remove(task.entry, path)
                if isinstance(task, MemoryTask):
                    task.note_arrival()
                    continue  # its folder is the agent's, even when it is empty
            except ITEM_ERRORS as error:
                task.action, task.reason = Action.FAIL, Reason.error(f"its copy at {path} stays: {reason_of(error)}")
            with suppress(OSError):
                while (path := os.path.dirname(path)) != task.entry.root and not is_link(path):
                    os.rmdir(path)

    def _tick(self, size: int) -> None:
        self._done += size
        self._progress(min(self._done, self.total), self.total)


def _is_marker(task: FileTask) -> bool:
    return matches(fixes_of(task.entry).markers, task.entry.path)


def _stage_of(task: FileTask) -> _Stage:
    entry = task.entry
    if _is_marker(task):
        return _Stage.MARKERS
    if entry.precedence and entry.precedence.fork:
        return _Stage.AFTER_FORKS
    if (task.seen and entry.item.conversation) or is_fork(entry.key[1]):
        return _Stage.BEFORE_ROWS
    return _Stage.NEW if is_new_file(task) else _Stage.WITH_ROWS


def _sync_to_disk(journal: Journal) -> None:
    try:
        journal.unsynced.sync()
    except OSError as error:
        message = f"could not sync the restored files to disk: {reason_of(error)}"
        raise HansardError(message, disk_advice(error), remedy=Remedy.RUN_AGAIN_OR_UNDO) from None


def _lock(task: DatabaseTask) -> sqlite3.Connection | None:
    try:
        check_editor_is_closed(task.entry, task.declared)
        return None if task.is_new else sql.open_to_write(task.entry.location, task.entry.source.name)
    except (sqlite3.Error, Refused) as error:
        databases.fail(task.changing, error)
    except sql.Busy as busy:
        databases.give_way(task, busy)
    return None


def _discard_undo_notes(plan: RestorePlan) -> None:
    undone = UndoneThings(plan.context)
    tasks: list[FileTask | RowsTask] = [*plan.files, *(part for task in plan.databases for part in task.parts)]
    unfinished = {task.entry.key for task in tasks if task.action in (Action.WAIT, Action.FAIL)}
    for task in tasks:
        if task.action.changes and task.entry.key not in unfinished:
            undone.discard(task.entry)


def _tell_agents(plan: RestorePlan) -> None:
    changed = (task for task in plan.files if task.action.changes and task.entry.item.conversation)
    for tasks in grouped(changed, lambda task: task.entry.source.id):
        written = {task.entry.item.conversation or "" for task in tasks}
        replacing = (task for task in tasks if task.action in (Action.MOVE, Action.REPLACE))
        rewritten = {task.entry.item.conversation or "" for task in replacing}
        fixes_of(tasks[0].entry).after_write(plan.context, written, rewritten)
