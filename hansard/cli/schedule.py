"""`hansard schedule`."""

import os
from pathlib import Path
from typing import Annotated

import typer
from msgspec.structs import replace

from backup.context import Context
from backup.errors import HansardError
from backup.schedule import alarm, environment, log, manage
from backup.schedule import job as jobs
from backup.schedule.interval import parse_interval
from backup.schedule.job import Caveat, ScheduledJob
from backup.schedule.log import LogEvent
from backup.status.health import glance
from hansard.cli import flags
from hansard.cli.common import command_app, examples
from hansard.terminal import PARTIAL, Styled, note, print_json, print_table, warn
from hansard.wording.findings import sentence
from hansard.wording.health import described, job_json
from hansard.wording.text import ago, plain, quoted, tilde, when

app = command_app("Run backups from the system's scheduler: systemd, launchd, Task Scheduler, else cron.")

CAVEATS = {
    Caveat.NEEDS_LOGIN: "It runs only while you are logged in. On a server, also run: loginctl enable-linger",
    Caveat.PROTECTED_FOLDERS: "A job does not share the terminal's access to Documents, Desktop and Downloads."
    " If it is refused a project there, `hansard status` says so.",
}

EveryOption = Annotated[
    str | None, typer.Option("--every", metavar="TIME", help="How often, such as 15m, 6h or 1d. At first, 1h.")
]


@app.command(epilog=examples("hansard schedule install", "hansard schedule install --every 15m --dry-run"))
def install(
    every: EveryOption = None, dry_run: flags.DryRun = False, as_json: flags.Json = False, store: flags.Store = None
) -> None:
    """Back up, index and push regularly, with the roots and store that this shell has.

    The job is tried first, and installed only if it can back up. Exits with 3 if the trial did only part of its work.
    """
    context = Context.load(store)
    plan = manage.plan(context, interval_of(context, every))
    troubles = [] if dry_run else try_and_install(context, plan.job)
    if as_json:
        print_json({"dry_run": dry_run, **job_json(plan.job), "definition": plan.definition, "problems": troubles})
    elif dry_run:
        for place, text in plan.definition.items():
            print(plain(f"{tilde(place)}:\n{text}", keep="\n\t"))
        print(f"Would back up {described(plan.job)}.")
    else:
        show_installed(context, plan)
    if troubles:
        raise SystemExit(PARTIAL)


def interval_of(context: Context, every: str | None) -> int:
    if every is not None:
        return parse_interval(every)
    return job.every if (job := jobs.load(context)) else jobs.HOUR


def try_and_install(context: Context, job: ScheduledJob) -> list[str]:
    troubles = try_job(context, job)
    manage.install(context, job)
    return troubles


def try_job(context: Context, job: ScheduledJob) -> list[str]:
    """Returns what went wrong short of the backup itself, having warned of it."""
    note("Trying the job in the scheduler's bare environment...")
    events = manage.try_out(context, job)
    troubles = [f"{e.step} {e.outcome}: {e.text}" for e in events if e.outcome != "done" and e.step != "index"]
    for trouble in troubles:
        warn(f"in the trial run, {trouble}")
    if any(event.step == "push" and event.outcome == "failed" for event in events):
        note("If `hansard push` works here, the job lacks a password or key: it cannot ask, and gets no tokens.")
    return troubles


def show_installed(context: Context, plan: manage.SchedulePlan) -> None:
    print(f"Hansard now backs up {described(plan.job)}.")
    if plan.caveat:
        print(CAVEATS[plan.caveat])
    _mention_others(context)


@app.command(epilog=examples("hansard schedule status"))
def status(limit: flags.Limit = 10, as_json: flags.Json = False, store: flags.Store = None) -> None:
    """Show the schedule, whether its scheduler will run it, and the end of the log."""
    context = Context.load(store)
    job, started, lines = jobs.load(context), jobs.last_start(context), log.tail(context)[-limit:]
    faults = list(manage.faults(context, job)) if job else []
    concerns = [sentence(concern) for concern in glance(context).alarms] if job else []
    if as_json:
        facts = {"last_run": started, "problems": faults + concerns, "log_file": log.path_of(context), "log": lines}
        print_json({"installed": job is not None, **job_json(job), **facts})
        return
    rows = [("Schedule", f"{described(job)} ({job.name})" if job else "none; `hansard schedule install` makes one")]
    if job:
        rows.append(("Last run", f"{when(started)} ({ago(started)})" if started else "only the trial so far"))
    if lines:
        rows.append(("Log", tilde(log.path_of(context))))
    print_table((Styled(name, "dim"), value) for name, value in rows)
    if lines:
        print("", *map(plain, lines), sep="\n")
    for problem in faults + concerns:
        warn(problem)
    if faults:
        note("`hansard schedule install` sets it up afresh.")
    _mention_others(context)


@app.command(epilog=examples("hansard schedule remove"))
def remove(dry_run: flags.DryRun = False, as_json: flags.Json = False, store: flags.Store = None) -> None:
    """Stop scheduled backups. The store and the log stay."""
    context = Context.load(store)
    holders = manage.holders(context)
    if not dry_run:
        manage.remove(context)
    if as_json:
        print_json({"dry_run": dry_run, "removed": holders})
    elif holders:
        print(f"{'Would remove' if dry_run else 'Removed'} the schedule from {' and '.join(holders)}.")
    else:
        print("This store has no schedule.")
    _mention_others(context)


@app.command(hidden=True, epilog=examples("hansard schedule run"))
def run(
    record: Annotated[Path | None, typer.Option("--job", help="Take the store and variables from this record.")] = None,
    if_due: Annotated[bool, typer.Option("--if-due", help="Only if the job's interval has passed.")] = False,
    trial: Annotated[bool, typer.Option("--trial", help="Report to `install`, as JSON.")] = False,
    no_push: Annotated[bool, typer.Option("--no-push", help="Leave the remotes alone.")] = False,
    store: flags.Store = None,
) -> None:
    """What a scheduler, a hook or `watch` starts."""
    if job := jobs.read(record) if record else None:
        environment.adopt(job)
        store = Path(job.store)
    try:
        context, broken = Context.load(store), None
    except HansardError as error:
        context, broken = _without_configuration(store), error
    if job and if_due and not jobs.is_due(context, job):
        return
    from hansard import routine  # only now: under cron most starts end above

    if scheduled := job is not None and not trial:
        jobs.note_start(context)
    with environment.unattended(context) as context:
        if broken:
            events = routine.fail(context, broken)
        else:
            events = routine.request(context, push=not no_push, retry=scheduled)
    _report(events, as_json=trial)


def _without_configuration(store: Path | None) -> Context:
    """Enough of a context to record that the configuration cannot be read."""
    os.environ["HANSARD_CONFIG"] = os.devnull
    context = Context.load(store)
    return replace(context, config=replace(context.config, on_failure=alarm.last_command(context)))


def _report(events: list[LogEvent], *, as_json: bool) -> None:
    if as_json:
        print_json(events)
    for event in () if as_json else events:
        (print if event.outcome == "done" else note)(event.line)
    if troubles := {(event.step, event.outcome) for event in events if event.outcome != "done"}:
        raise SystemExit(1 if ("backup", "failed") in troubles else PARTIAL)


def _mention_others(context: Context) -> None:
    for job in jobs.others(context):
        note(f"Another store has a schedule too. To stop that one: hansard schedule remove --store {quoted(job.store)}")
