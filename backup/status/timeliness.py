"""Whether backups and pushes are keeping up. Most commands ask, so this reads a few small files and runs nothing."""

import os
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime, timedelta
from enum import StrEnum

import msgspec

from backup.context import Context
from backup.errors import HansardError
from backup.files import load_state
from backup.schedule import job as jobs
from backup.status.findings import Finding, FindingKind
from backup.status.last_run import LastRun

# The limit when nothing backs up by itself. Agents start to delete after about a month.
BY_HAND = timedelta(days=7)
_GRACE = timedelta(minutes=15)


class Runner(StrEnum):
    """What backs up by itself."""

    SCHEDULE = "schedule"
    WATCH = "watch"


class _Push(msgspec.Struct, frozen=True):
    last_push: datetime | None = None
    last_error: str | None = None


class Timeliness:
    def __init__(self, context: Context, run: LastRun) -> None:
        self._context, self._run, self._job, self._now = context, run, jobs.load(context), datetime.now(UTC)
        self.runner = Runner.SCHEDULE if self._job else Runner.WATCH if _relies_on_watch(context, run) else None
        every = timedelta(seconds=self._job.every if self._job else jobs.WATCH_EVERY)
        self._limit = 2 * every + _GRACE if self.runner else BY_HAND  # this allows for one missed run

    def of_backups(self) -> Iterator[Finding]:
        run, job = self._run, self._job
        if run.error:
            yield Finding(FindingKind.BACKUP_FAILED, facts={"reason": run.error}, since=run.finished)
        elif run.finished is None:
            yield Finding(FindingKind.NOT_BACKED_UP, facts=self._why_idle())
        elif run.finished > self._now + _GRACE:
            yield Finding(FindingKind.CLOCK_AHEAD, since=run.finished)
        elif self._is_late(run.finished):
            yield Finding(FindingKind.BACKUP_OVERDUE, facts=self._why_idle(), since=run.finished)
        elif job and self._is_late(started := jobs.last_start(self._context)) and self._is_late(job.installed):
            # Backups by hand or from hooks can be recent although the schedule has stopped.
            since = max(started or job.installed, job.installed)
            yield Finding(FindingKind.SCHEDULE_OVERDUE, facts=self._why_idle(), since=since)
        for problem in run.problems:
            facts = {"reason": problem.reason}
            yield Finding(FindingKind.UNREADABLE, problem.source, problem.path, facts, since=run.succeeded)

    def of_pushes(self, tips: Mapping[str, str] | None) -> Iterator[Finding]:
        """Without the store's `tips`, a remote that is pushed to by hand is never found overdue."""
        if not self._context.config.remotes or (tips is None and self._all_pushed_in_time()):
            return
        from backup.remotes.state import remote_states

        try:
            states = remote_states(self._context, tips or {})
        except HansardError as error:
            yield Finding(FindingKind.PUSH_FAILING, facts={"reason": error.message})
            return
        for state in states:
            name, pushed = state.remote.name, state.last_push
            has_news = state.behind if tips is not None else bool(self.runner and pushed)
            if state.last_error:
                place = {"location": state.remote.shown, "plain": state.remote.plain} if state.found_nothing else {}
                yield Finding(FindingKind.PUSH_FAILING, name, facts={"reason": state.last_error, **place}, since=pushed)
            elif has_news and self._is_late(pushed):
                yield Finding(FindingKind.PUSH_OVERDUE, name, since=pushed)

    def _is_late(self, time: datetime | None) -> bool:
        """A time in the future proves nothing, so it counts as late."""
        return time is None or not -_GRACE <= self._now - time <= self._limit

    def _why_idle(self) -> dict[str, str | None]:
        job = self._job
        lost_python = job.python if job and not os.path.exists(job.python) else None
        return {"runner": self.runner, "scheduler": job.scheduler if job else None, "lost_python": lost_python}

    def _all_pushed_in_time(self) -> bool:
        """A look at the remotes' notes alone, which spares most commands the loading of their code."""
        notes = (load_state(file, _Push) or _Push() for file in (self._context.state_dir / "remotes").glob("*.json"))
        return not any(note.last_error or self._is_late(note.last_push) for note in notes)


def _relies_on_watch(context: Context, run: LastRun) -> bool:
    """True from when it starts until the user stops it, or has long been backing up in some other way."""
    seen = jobs.last_watched(context)
    return seen is not None and (run.finished is None or run.finished - seen < timedelta(days=1))
