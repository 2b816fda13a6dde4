"""Carrying out a plan. A file appears whole or not at all, and the journal knows of it first."""

import os
import sqlite3
import threading
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from pathlib import Path

from backup.errors import HansardError, reason_of
from backup.files import sync_folder
from backup.system import sync_file
from restore.files.decide import FileTask, signature
from restore.fixes import matches
from restore.paths.destinations import check_no_link
from restore.paths.projects import load_placements, save_placements
from restore.plan.planner import RestorePlan
from restore.plan.report import report_of
from restore.records import Action, Refused, RestoreReport
from restore.rows import databases, sql
from restore.rows.databases import FAULTS, DatabaseTask, why
from restore.undo.journal import Journal, is_unfinished, journals, sole_restore

Progress = Callable[[int, int], None]

_WRITERS = 2
_CHANGED = "it changed while the restore ran; run the command again"


def apply_restore(plan: RestorePlan, progress: Progress = lambda done, total: None) -> RestoreReport:
    """Raises `restore.rows.sql.Busy`, with nothing changed, if an agent holds a database."""
    context = plan.context
    files = [task for task in plan.files if task.action.changes]
    tables = [task for task in plan.databases if task.changing]
    with sole_restore(context), ExitStack() as stack:
        locked = {task: stack.enter_context(closing(db)) for task in tables if (db := _lock(task))}
        if files or tables or any(map(is_unfinished, journals(context)[-1:])):
            paths = [task.entry.location for task in files] + [task.entry.location for task in tables]
            try:
                journal = Journal(context, map(os.path.dirname, paths), load_placements(context))
                stack.callback(journal.close)
                _Run(plan, journal, files, progress).carry_out(tables, locked)
                journal.finish()
            except OSError as error:
                hint = "Make room there and run the command again, or take it back with `hansard restore --undo`."
                raise HansardError(
                    f"could not keep the journal in {context.state_dir}: {reason_of(error)}", hint
                ) from None
        if plan.placements:
            save_placements(context, plan.placements)
    _settle(plan)
    return report_of(plan)


class _Run:
    def __init__(self, plan: RestorePlan, journal: Journal, files: list[FileTask], progress: Progress) -> None:
        self._request, self._journal, self._files, self._progress = plan.request, journal, files, progress
        parts = [part for task in plan.databases for part in task.changing]
        self._total = sum(task.entry.item.size for task in files) + sum(part.entry.item.size for part in parts)
        self._done, self._lock, self._stopped = 0, threading.Lock(), False

    def carry_out(self, tables: list[DatabaseTask], locked: dict[DatabaseTask, sqlite3.Connection]) -> None:
        # Markers first, so that a repeat after an interruption finds the same folders.
        is_marker = {task: matches(task.entry.fixes.markers, task.entry.path) for task in self._files}
        for task in filter(is_marker.get, self._files):
            self._write(task)
        with ThreadPoolExecutor(_WRITERS) as pool:
            try:
                written = pool.map(self._write, [task for task in self._files if not is_marker[task]])
                for table in tables:
                    self._merge(table, locked.get(table))
                for _ in written:
                    pass
            finally:
                self._stopped = True
        # Last, since one old file may be the source of several new ones. A marker outlasts what it marks.
        needed = {path for task in self._files if task.action == Action.FAIL for path, _ in task.leftovers}
        # Likewise a transcript outlasts the files in folders beside it, which a repeat finds only through it.
        for task in sorted(self._files, key=lambda task: (is_marker[task], -task.entry.path.count("/"))):
            self._tidy(task, needed)

    def _merge(self, task: DatabaseTask, db: sqlite3.Connection | None) -> None:
        parts = task.changing
        try:
            if db:
                databases.merge_into(db, task, self._request, self._journal, self._tick)
            elif parts:
                databases.create(task, self._request, self._journal, self._tick)
        except FAULTS as error:
            databases.fail(parts, error)
        finally:
            if db:
                db.close()

    def _write(self, task: FileTask) -> None:
        if self._stopped or task.only_tidies:
            return
        entry, draft = task.entry, None
        try:
            check_no_link(entry.root, entry.path)
            draft = self._journal.draft_for(entry.location)
            with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as out:
                for block in task.content():
                    if self._stopped:
                        return
                    out.write(block)
                    self._tick(len(block))
                if entry.origin:
                    out.write(entry.fixes.ending(entry, task.content, task.mtime_ns))
                # After a power cut a new file may be empty or short, which a repeat mends. One that takes the
                # place of another has to be safe first.
                if task.seen or task.leftovers:
                    out.flush()
                    sync_file(out.fileno())
            os.chmod(draft, entry.item.mode & 0o775 | 0o600)
            os.utime(draft, ns=(task.mtime_ns, task.mtime_ns))
            if signature(entry.location) != task.seen or any(signature(path) != was for path, was in task.leftovers):
                raise Refused(_CHANGED)
            self._journal.publish(entry, draft)
            draft = None
        except FAULTS as error:
            task.action, task.reason = Action.FAIL, why(error)
        finally:
            if draft:
                with suppress(OSError):
                    os.unlink(draft)

    def _tidy(self, task: FileTask, needed: set[str]) -> None:
        for path, was in task.leftovers:
            try:
                if path in needed or (found := signature(path)) is None:
                    continue
                if found != was:
                    raise Refused(_CHANGED)
                sync_folder(Path(task.entry.location).parent)
                self._journal.remove(task.entry, path)
            except FAULTS as error:
                task.action, task.reason = Action.FAIL, f"its copy at {path} stays: {why(error)}"
            with suppress(OSError):
                while (path := os.path.dirname(path)) != task.entry.root:
                    os.rmdir(path)

    def _tick(self, size: int) -> None:
        with self._lock:
            self._done += size
            self._progress(min(self._done, self._total), self._total)


def _lock(task: DatabaseTask) -> sqlite3.Connection | None:
    try:
        return None if task.is_new else sql.open_to_write(task.entry.location, task.entry.source.name)
    except sqlite3.Error as error:
        databases.fail(task.changing, error)
        return None


def _settle(plan: RestorePlan) -> None:
    by_source: defaultdict[str, list[FileTask]] = defaultdict(list)
    for task in plan.files:
        if task.action.changes and task.entry.item.conversation:
            by_source[task.entry.source.id].append(task)
    for tasks in by_source.values():
        written = {task.entry.item.conversation or "" for task in tasks}
        rewritten = {
            task.entry.item.conversation or "" for task in tasks if task.action in (Action.MOVE, Action.REPLACE)
        }
        tasks[0].entry.fixes.settle(plan.context, written, rewritten)
