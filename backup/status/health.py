"""Whether backups and pushes are keeping up. Most commands ask, so this reads a few small files and runs nothing."""

import os
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime, timedelta
from typing import Literal

import msgspec

from backup.context import Context
from backup.errors import HansardError
from backup.files import load_state
from backup.schedule import job as jobs
from backup.status import last_run

# The limit when nothing backs up by itself. Agents start to delete after about a month.
BY_HAND = timedelta(days=7)
_GRACE = timedelta(minutes=15)


class Concern(msgspec.Struct, frozen=True):
    subject: Literal["store", "backup", "push", "schedule"]
    state: Literal["missing", "failing", "incomplete", "overdue"]
    since: datetime | None  # the last time that it went well, if it ever did
    reason: str | None = None
    remote: str | None = None


class Health(msgspec.Struct, frozen=True):
    runner: str | None  # what backs up by itself: `schedule` or `watch`
    concerns: tuple[Concern, ...]  # the gravest first


class _Push(msgspec.Struct, frozen=True):
    last_push: datetime | None = None
    last_error: str | None = None


def check(context: Context, tips: Mapping[str, str] | None = None) -> Health:
    """Without the store's `tips`, a remote that is pushed to by hand is never found overdue."""
    now, run, job = datetime.now(UTC), last_run.load(context), jobs.load(context)
    runner = "schedule" if job else "watch" if _relies_on_watch(context, run) else None
    # The limit allows for one missed run.
    limit = 2 * timedelta(seconds=job.every if job else jobs.WATCH_EVERY) + _GRACE if runner else BY_HAND

    def is_late(time: datetime | None) -> bool:
        return time is None or now - time > limit

    concerns = []
    if run.finished and not os.path.exists(context.store_path / "HEAD"):
        concerns.append(Concern("store", "missing", run.finished, str(context.store_path)))
    elif run.error:
        concerns.append(Concern("backup", "failing", run.finished, run.error))
    elif is_late(run.finished):
        concerns.append(Concern("backup", "overdue", run.finished, _why_idle(job, runner)))
    elif job and is_late(started := max(jobs.last_start(context) or job.installed, job.installed)):
        # Backups by hand or from hooks can be recent although the schedule has stopped.
        concerns.append(Concern("schedule", "overdue", started, _why_idle(job, runner)))
    if context.config.remotes and (tips is not None or not _all_pushed_since(context, now - limit)):
        for concern in _pushes(context, tips):
            if concern.state == "failing" or (is_late(concern.since) and (tips or (runner and concern.since))):
                concerns.append(concern)
    if run.problems and not run.error:
        first, more = run.problems[0], len(run.problems) - 1
        reason = f"{first.path}: {first.reason}" + (f", and {more} more" if more else "")
        concerns.append(Concern("backup", "incomplete", run.succeeded, reason))
    return Health(runner, tuple(concerns))


def _relies_on_watch(context: Context, run: last_run.LastRun) -> bool:
    """True from when it starts until the user stops it, or has long been backing up in some other way."""
    seen = jobs.last_watched(context)
    return seen is not None and (run.finished is None or run.finished - seen < timedelta(days=1))


def _why_idle(job: jobs.ScheduledJob | None, runner: str | None) -> str:
    if job is None:
        return "the watcher has stopped" if runner else "nothing is scheduled"
    return f"{job.scheduler} has not run it" if os.path.exists(job.python) else f"{job.python} no longer exists"


def _all_pushed_since(context: Context, time: datetime) -> bool:
    """A look at the remotes' notes alone, which spares most commands the loading of their code."""
    notes = (load_state(file, _Push) or _Push() for file in (context.state_dir / "remotes").glob("*.json"))
    return all(note.last_push and note.last_push >= time and not note.last_error for note in notes)


def _pushes(context: Context, tips: Mapping[str, str] | None) -> Iterator[Concern]:
    """Those that fail, and those that are overdue if their time is up."""
    from backup.remotes.state import remote_states

    try:
        states = remote_states(context, tips or {})
    except HansardError as error:
        yield Concern("push", "failing", None, error.message)
        return
    for state in states:
        if state.last_error:
            yield Concern("push", "failing", state.last_push, state.last_error, state.remote.name)
        elif state.behind or tips is None:
            yield Concern("push", "overdue", state.last_push, None, state.remote.name)
