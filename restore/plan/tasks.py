"""From chosen entries to what is to be done about each file and each database."""

import os
from collections.abc import Iterator, Sequence

from backup.paths import is_folder
from backup.store import SCHEMA, Kind
from backup.system import ignores_case
from restore.entry import Entry, grouped
from restore.files.content import Comparison, Content, compare, of_bytes
from restore.files.decide import CONVERSATION_DIFFERS, FileTask, decide_together, is_disputed, plan_file
from restore.fixes import fixes_of, matches
from restore.plan.selection import identity_of
from restore.records import ITEM_ERRORS, Action, Cause, Reason, RestoreRequest, outcome_of
from restore.rows.databases import DatabaseTask, plan_database
from restore.rows.merge import RowsTask

_SECOND, _DAY = 10**9, 86400 * 10**9
_LATEST = 2**62


class Tasks:
    def __init__(self, entries: Sequence[Entry], request: RestoreRequest) -> None:
        self._entries, self._request = entries, request
        for entry in entries:
            if entry.item.conversation and (entry.origin or entry.moved):
                entry.planning.conversations.add(entry.key)
        files = grouped((entry for entry in entries if not entry.item.part), lambda entry: entry.key)
        self._unplanned = {group[0].key: group for group in files}
        self._planned: dict[tuple[str, str], list[FileTask]] = {}

    def files(self) -> list[FileTask]:
        for key in list(self._unplanned):
            self._files_of(*key)
        tasks = [task for tasks in self._planned.values() for task in tasks]
        _write_linked_files_once(tasks)
        _keep_copies_in_use(tasks)
        _set_times(tasks)
        return tasks

    def databases(self) -> Iterator[DatabaseTask]:
        for entries in grouped((entry for entry in self._entries if entry.item.part), lambda entry: entry.location):
            task = DatabaseTask(entries[0], [entry for entry in entries if entry.item.part == SCHEMA])
            rows = [entry for entry in entries if entry.item.part != SCHEMA]
            rows.sort(key=lambda entry: bool(entry.item.conversation))  # conversations refer to the shared rows
            for copies in grouped(rows, lambda entry: entry.key):
                task.parts += self._rows_tasks(copies)
            if task.parts:
                plan_database(task, self._request)
                yield task

    def contents(self, source: str, conversation: str) -> dict[str, Content]:
        """Files that fail are included, so that what refers to them is right once a later run adds them."""
        tasks = self._files_of(source, conversation)
        return {task.entry.path: task.content for task in tasks if task.action != Action.KEEP or task.seen}

    def _files_of(self, source: str, conversation: str) -> list[FileTask]:
        """Planned when first asked for, since one conversation's bytes may depend on another's."""
        key = source, conversation
        if entries := self._unplanned.pop(key, None):
            copies = grouped(entries, identity_of) if len(entries) > 1 else [entries]
            self._planned[key] = list(map(self._file_task, copies))
            if conversation and len(self._planned[key]) > 1:
                decide_together(self._planned[key])
        return self._planned.get(key, [])

    def _file_task(self, copies: list[Entry]) -> FileTask:
        path = _common_path(copies)
        copies = [entry for entry in copies if entry.origin or entry.moved or entry.path == path]
        for entry in copies:
            entry.path = path
        first, request = copies[0], self._request
        root = first.source.root(first.item.slot)
        if root and root.in_projects and not request.target and not is_folder(first.root):
            return FileTask(first, of_bytes(b""), Action.WAIT, None, Reason(Cause.NO_PROJECT))
        try:
            return plan_file(copies, overwrite=request.overwrite, exact=bool(request.target))
        except ITEM_ERRORS as error:
            action, reason = outcome_of(error)
            return FileTask(first, of_bytes(b""), action, None, reason)

    def _rows_tasks(self, copies: Sequence[Entry]) -> Iterator[RowsTask]:
        conversation = copies[0].item.conversation
        files = self._files_of(copies[0].source.id, conversation) if conversation else []
        stored, present = [one for one in copies if one.origin], next((one for one in copies if not one.origin), None)
        if stored and is_disputed(files):
            yield RowsTask(stored, None, Action.KEEP, CONVERSATION_DIFFERS)
            stored = []
        if stored or (present and conversation):
            grows = any(task.action.changes and task.entry.origin and task.entry.is_transcript for task in files)
            yield RowsTask(stored, present, files_change=grows)


def _common_path(copies: Sequence[Entry]) -> str:
    """Where the agent has put a file is where it belongs, as when it archives a conversation."""
    if len(copies) == 1:
        return copies[0].path
    stored = [entry.path for entry in sorted(copies, key=lambda entry: not entry.moved) if entry.origin]
    there = [path for path in stored if os.path.lexists(os.path.join(copies[0].root, path))]
    present = [entry.path for entry in copies if not entry.origin]
    return next((path for path in stored if path in present), (present or there or stored)[0])


def _write_linked_files_once(tasks: Sequence[FileTask]) -> None:
    """People link several agents' instructions to one file. The copy that was stored last is the one to write."""
    writing = [task for task in tasks if task.action.changes and task.place]
    if all(task.place == task.entry.location for task in writing):
        return
    writing.sort(key=lambda task: -task.entry.item.mtime_ns)
    for first, *others in grouped(writing, lambda task: os.path.realpath(task.place)):
        for task in others:
            is_same = compare(first.content, task.content)[0] == Comparison.SAME
            differs = Reason(Cause.SAME_FILE, (first.entry.location,))
            task.action, task.reason = (Action.SAME, None) if is_same else (Action.KEEP, differs)
            task.leftovers = []


def write_one_spelling(tasks: Sequence[FileTask]) -> None:
    """Where the disk takes `Notes.md` and `notes.md` for one file, it gets the one that was changed last."""
    stored = (task for task in tasks if (task.entry.origin or task.stored) and not task.only_removes)
    for group in grouped(stored, lambda task: task.entry.location.lower()):
        if len({task.entry.location for task in group}) == 1 or not ignores_case(group[0].entry.location):
            continue
        first, *others = sorted(group, key=lambda task: (-_as_stored(task)[0].item.mtime_ns, task.entry.location))
        for task in (task for task in others if task.action.changes or task.action == Action.KEEP):
            is_same = compare(_as_stored(first)[1], _as_stored(task)[1])[0] == Comparison.SAME
            differs = Reason(Cause.SAME_NAME, (first.entry.location,))
            task.action, task.reason = (Action.SAME, None) if is_same else (Action.KEEP, differs)
            task.leftovers = []


def _as_stored(task: FileTask) -> tuple[Entry, Content]:
    return task.stored or (task.entry, task.content)


def _keep_copies_in_use(tasks: Sequence[FileTask]) -> None:
    """A file that moves with one project stays in its old place too, if another project uses it there."""
    staying = {task.entry.location for task in tasks}
    for task in tasks:
        task.leftovers = [leftover for leftover in task.leftovers if leftover[0] not in staying]
        if task.leftovers and task.action in (Action.SAME, Action.KEEP):
            task.action, task.only_removes = Action.MOVE, True


def _set_times(tasks: Sequence[FileTask]) -> None:
    """Files that their agent sweeps by age become young, a second apart, so that lists keep their order."""
    swept = []
    for task in tasks:
        entry = task.entry
        merged_at = task.seen[1] if task.seen and task.action == Action.MERGE else 0
        task.mtime_ns = min(max(entry.item.mtime_ns, merged_at), _LATEST)
        is_history = entry.origin and entry.item.kind == Kind.HISTORY
        if is_history and task.action.changes and matches(fixes_of(entry).swept, entry.path):
            swept.append(task)
    for group in grouped(swept, lambda task: task.entry.source.id):
        step = min(_SECOND, _DAY // len(group))
        for rank, task in enumerate(sorted(group, key=lambda task: -task.mtime_ns), 1):
            task.mtime_ns = int(task.entry.planning.now) * _SECOND - rank * step
