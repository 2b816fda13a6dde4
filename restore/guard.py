"""Leaving a conversation whole for a later run, because an agent has it open or a part of it cannot be written."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from backup.fork_ids import is_fork
from restore.files.decide import FileTask
from restore.files.lists import listing_of
from restore.fixes import fixes_of
from restore.records import Action, Cause, Reason, Refused, outcome_of
from restore.rows.databases import DatabaseTask
from restore.rows.merge import RowsTask

if TYPE_CHECKING:
    from backup.agents.running import RunningAgents

_Task = FileTask | RowsTask


class ConversationGuard:
    """Watches over the tasks of one plan."""

    def __init__(self, files: Sequence[FileTask], databases: Sequence[DatabaseTask]) -> None:
        self._tasks: list[_Task] = [*files, *(part for database in databases for part in database.parts)]
        self._stopped: dict[tuple[str, str], Reason] = {}  # by conversation

    def hold_back(self, tasks: Iterable[_Task] | None = None) -> None:
        """Make those of the tasks wait, by default of all, that must not be carried out now."""
        changing = [task for task in (self._tasks if tasks is None else tasks) if task.action.changes]
        for task in self._tasks:
            self._note(task)
        # A conversation's first tasks may learn only from a later one that it is open.
        for test in (self.check, self._check_others):
            for task in changing:
                try:
                    if task.action.changes:
                        test(task)
                except Refused as refusal:
                    self.stop(task, refusal)

    def check(self, task: _Task) -> None:
        """Raises Refused if the task must not be carried out now."""
        self._check_others(task)
        entry = task.entry
        if entry.item.kind.is_text or entry.planning.request.target:
            return
        if isinstance(task, FileTask):
            files = [entry.location] if task.seen else []
            files += (path for path, _ in task.leftovers)
            is_here = bool(files) or listing_of(entry) is not None
            files += filter(None, [fixes_of(entry).held_open(entry)])
        else:
            files, is_here = [], task.action != Action.WRITE and entry.item.conversation is not None
        source, conversation = entry.source, entry.item.conversation
        if is_here and self._agents.has_open(source, conversation, root=entry.root, files=files, project=entry.project):
            raise Refused(source.name, cause=Cause.OPEN_IN_AGENT)

    def stop(self, task: _Task, error: Exception) -> None:
        task.action, task.reason = outcome_of(error)
        self._note(task)

    def _note(self, task: _Task) -> None:
        if task.action in (Action.WAIT, Action.FAIL) and task.reason and task.entry.item.conversation:
            self._stopped.setdefault(task.entry.key, task.reason)

    def _check_others(self, task: _Task) -> None:
        """The turns that a fork takes over are replaced only once it has them, and then everywhere or nowhere."""
        entry = task.entry
        fork = entry.precedence.fork if entry.precedence else None
        if fork and (entry.source.id, fork) in self._stopped:
            raise Refused(fork, cause=Cause.FORK_NOT_WRITTEN)
        if (reason := self._stopped.get(entry.key)) and (fork or is_fork(entry.key[1]) or reason.cause.passes):
            raise Refused(*reason.facts, cause=reason.cause)

    @cached_property
    def _agents(self) -> "RunningAgents":
        from backup.agents.running import RunningAgents

        return RunningAgents()
