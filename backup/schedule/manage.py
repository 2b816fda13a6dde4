"""Installing, checking and removing a store's job, with whichever scheduler this system runs."""

import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from typing import Protocol

import msgspec

from backup.context import Context
from backup.errors import HansardError, Remedy
from backup.files import from_json, save_state
from backup.schedule import cron, environment, launchd, systemd, task_scheduler
from backup.schedule import job as jobs
from backup.schedule.job import Caveat, ScheduledJob
from backup.schedule.log import LogEvent
from backup.system import NO_WINDOW


class Scheduler(Protocol):
    """What each scheduler's module offers."""

    NAME: str

    def unavailable(self) -> str | None:
        """Why it cannot be used here."""

    def definition(self, context: Context, job: ScheduledJob) -> dict[str, str]:
        """The texts that `install` writes, by where they go."""

    def install(self, context: Context, job: ScheduledJob) -> None: ...

    def is_there(self, context: Context, name: str) -> bool: ...

    def remove(self, context: Context, name: str) -> None: ...

    def fault(self, context: Context, name: str) -> str | None:
        """Why it will not start an installed job."""

    def caveat(self) -> Caveat | None: ...


_BY_SYSTEM: dict[str, tuple[Scheduler, ...]] = {"darwin": (launchd, cron), "win32": (task_scheduler,)}
SCHEDULERS: tuple[Scheduler, ...] = _BY_SYSTEM.get(sys.platform, (systemd, cron))


class NoScheduler(HansardError):
    pass


class SchedulePlan(msgspec.Struct, frozen=True):
    job: ScheduledJob
    definition: dict[str, str]
    caveat: Caveat | None


def plan(context: Context, every: int) -> SchedulePlan:
    scheduler = _running_scheduler()
    job = ScheduledJob(
        scheduler.NAME,
        jobs.name_of(context),
        every,
        installed=datetime.now(UTC).replace(microsecond=0),
        python=sys.executable,  # not resolved, which would lead out of its environment
        store=str(context.store_path),
        environment=environment.record(context),
    )
    for word in job.command(jobs.record_of(context)):
        if any(letter < " " or "\ud800" <= letter <= "\udfff" for letter in word):
            message = f"a scheduler cannot be given {word}: it holds a control character or is not text"
            raise HansardError(message, "Nothing was installed.", remedy=Remedy.WATCH_OR_RENAME)
    return SchedulePlan(job, scheduler.definition(context, job), scheduler.caveat())


def try_out(context: Context, job: ScheduledJob) -> tuple[LogEvent, ...]:
    """Run the job's own command, with no terminal and next to no environment. Raises if it cannot back up."""
    record = jobs.folder(context) / f"trial-{os.getpid()}.json"
    save_state(record, job)
    try:
        done = subprocess.run(
            [*job.command(record), "--trial"],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            env=environment.bare(context.environ),
            cwd=context.home,
            start_new_session=True,
            creationflags=NO_WINDOW,
        )
    finally:
        record.unlink()
    try:
        events = from_json(done.stdout, tuple[LogEvent, ...])
        cause = next((event.text for event in events if event.step == "backup" and event.outcome == "failed"), None)
    except ValueError:
        lines = done.stderr.decode(errors="replace").strip().splitlines() or [f"it exited with {done.returncode}"]
        cause = next((line for line in lines if line.startswith("error: ")), lines[-1]).removeprefix("error: ")
    if cause:
        hint = "The schedule was not changed."
        message = f"a trial run in the scheduler's bare environment failed: {cause}"
        raise HansardError(message, hint, remedy=Remedy.FIX_THEN_SCHEDULE)
    return events


def install(context: Context, job: ScheduledJob) -> None:
    before, record, scheduler = jobs.load(context), jobs.record_of(context), _named(job.scheduler)
    save_state(record, job, durable=True)  # first, since a scheduler may start the job at once
    try:
        scheduler.install(context, job)
    except (HansardError, OSError):
        with suppress(HansardError, OSError):
            _roll_back(context, job, before)
        raise
    if before and before.scheduler in {one.NAME for one in SCHEDULERS} - {job.scheduler}:
        _named(before.scheduler).remove(context, before.name)


def holders(context: Context) -> list[str]:
    """The schedulers that have this store's job. Its record may have been lost."""
    job = jobs.load(context)
    names = [one.NAME for one in SCHEDULERS]
    if job and job.scheduler in names:
        return [job.scheduler]
    return [one.NAME for one in SCHEDULERS if one.is_there(context, jobs.name_of(context))]


def remove(context: Context) -> None:
    for holder in holders(context):
        _named(holder).remove(context, jobs.name_of(context))
    jobs.record_of(context).unlink(missing_ok=True)


def faults(context: Context, job: ScheduledJob) -> Iterator[str]:
    """Why an installed job will not run, or not see what this shell does. This asks its scheduler."""
    if not os.path.exists(job.python):
        yield f"{job.python} no longer exists"
    if all(job.scheduler != one.NAME for one in SCHEDULERS):
        yield f"this system has no {job.scheduler}"
    elif fault := _named(job.scheduler).fault(context, job.name):
        yield fault
    if unseen := environment.unseen(context, job):
        yield f"the job does not have this shell's {', '.join(unseen)}"


def _roll_back(context: Context, job: ScheduledJob, before: ScheduledJob | None) -> None:
    if before:
        save_state(jobs.record_of(context), before, durable=True)
    else:
        jobs.record_of(context).unlink()
    if before and before.scheduler == job.scheduler:
        _named(job.scheduler).install(context, before)
    else:
        _named(job.scheduler).remove(context, job.name)


def _running_scheduler() -> Scheduler:
    reasons = []
    for scheduler in SCHEDULERS:
        if not (reason := scheduler.unavailable()):
            return scheduler
        reasons.append(f"{scheduler.NAME}: {reason}")
    message = f"no scheduler is running ({'; '.join(reasons)})"
    raise NoScheduler(message, "Nothing was installed.", remedy=Remedy.WATCH_OR_START_SCHEDULER)


def _named(name: str) -> Scheduler:
    schedulers: tuple[Scheduler, ...] = (systemd, launchd, task_scheduler, cron)
    return next(scheduler for scheduler in schedulers if name == scheduler.NAME)
