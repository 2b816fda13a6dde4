"""Wording how backups and pushes are keeping up. Free of typer, since most commands end here."""

from pathlib import Path

from backup.context import Context
from backup.errors import HansardError
from backup.schedule.job import DAY, HOUR, MINUTE, ScheduledJob
from backup.status import health
from backup.status.health import Concern
from hansard.wording.text import ago

# These say it themselves, or their output is read by a program.
_SILENT = {"hook", "mcp", "status", "schedule", "setup", "watch"}
_MAX_REASON = 160


def sentence(concern: Concern) -> str:
    """Without a capital or a full stop."""
    if concern.subject == "store":
        return f"the store {concern.reason} is missing"
    push = f"push to {concern.remote}" if concern.remote else "push"
    what = {"backup": "backup", "schedule": "scheduled run", "push": push}[concern.subject]
    if concern.state == "incomplete":
        return f"the last {what} could not read {concern.reason}"
    if concern.state == "failing":
        return f"the last {what} failed: {concern.reason}"
    state = f"the last {what} was {ago(concern.since)}" if concern.since else f"there has been no {what} yet"
    return f"{state}, and {concern.reason}" if concern.reason else state


def described(job: ScheduledJob) -> str:
    from backup.schedule.interval import spelling

    every = {MINUTE: "minute", HOUR: "hour", DAY: "day"}.get(job.every) or spelling(job.every)
    return f"every {every}, through {job.scheduler}"


def job_json(job: ScheduledJob | None) -> dict[str, object]:
    return {"scheduler": job and job.scheduler, "name": job and job.name, "every_seconds": job and job.every}


def reminder(arguments: list[str]) -> str | None:
    """One line on the gravest concern, to show after the command with these arguments."""
    if not arguments or arguments[0] in _SILENT or arguments[0].startswith("-") or {"--help", "-h"} & {*arguments}:
        return None
    try:
        found = health.check(Context.load(_store_in(arguments)))
    except (HansardError, OSError):
        return None
    command = "backup" if arguments[0] == "import" or arguments[:2] == ["memory", "backup"] else arguments[0]
    for concern in found.concerns:
        # Whoever backs up by hand has seen what was left out, and a store that is only read was never due.
        is_news = found.runner or concern.state == "failing" or (concern.state != "incomplete" and concern.since)
        if is_news and concern.subject != command:
            text = sentence(concern)
            text = text if len(text) <= _MAX_REASON else f"{text[:_MAX_REASON]}.."
            return f"{text}. See `hansard status`."
    return None


def _store_in(arguments: list[str]) -> Path | None:
    store = None
    for before, word in zip(["", *arguments], arguments, strict=False):
        if word == "--":
            break
        if before == "--store" or word.startswith("--store="):
            store = Path(word.removeprefix("--store="))
    return store
