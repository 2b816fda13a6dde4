"""Mentioning findings in passing, after another command. Free of typer, since most commands end here."""

from collections.abc import Iterator
from datetime import datetime
from pathlib import Path

from backup.context import Context
from backup.errors import HansardError
from backup.schedule.job import DAY, HOUR, MINUTE, ScheduledJob
from backup.status.findings import Area, Finding, FindingKind
from backup.status.health import Health, glance

# These say it themselves, or their output is read by a program.
_SILENT = {"allow", "backup", "dismiss", "hook", "mcp", "status", "schedule", "setup", "watch"}
_MAX_REASON = 160
_MAX_CLOSING_LINES = 5


def described(job: ScheduledJob) -> str:
    from backup.schedule.interval import spelling

    every = {MINUTE: "minute", HOUR: "hour", DAY: "day"}.get(job.every) or spelling(job.every)
    return f"every {every}, through {job.scheduler}"


def job_json(job: ScheduledJob | None) -> dict[str, object]:
    return {"scheduler": job and job.scheduler, "name": job and job.name, "every_seconds": job and job.every}


def reminder(arguments: list[str]) -> str | None:
    """One line on the gravest alarm, to show after the command with these arguments."""
    if not arguments or arguments[0] in _SILENT or arguments[0].startswith("-") or {"--help", "-h"} & {*arguments}:
        return None
    if arguments[:2] == ["memory", "backup"]:
        return None
    try:
        may_have_restored = bool({"restore", "resume"} & {*arguments[:2]})
        health = glance(Context.load(_store_in(arguments)), files_changed=may_have_restored)
    except (HansardError, OSError):
        return None
    for finding in health.alarms:
        if _is_news(health, finding) and not _was_just_told(finding, arguments[0]):
            from hansard.wording.findings import sentence

            text = sentence(finding)
            text = text if len(text) <= _MAX_REASON else f"{text[:_MAX_REASON]}.."
            return f"{text}. See `hansard status`."
    return None


def hint_if_store_was_lost(error: HansardError, arguments: list[str]) -> str | None:
    """Where there has been a store, making a new one is not the first thing to try."""
    from backup.store import NoStore
    from hansard.wording.findings import next_step

    if not isinstance(error, NoStore) or any(word.startswith("--from") for word in arguments):
        return None
    try:
        alarms = glance(Context.load(_store_in(arguments))).alarms
    except (HansardError, OSError):
        return None
    lost = next((one for one in alarms if one.kind is FindingKind.STORE_MISSING), None)
    return f"This machine has backed up into it. {next_step(lost)}" if lost else None


def closing_lines(context: Context, started: datetime) -> Iterator[str]:
    """What a backup ends with: the alarms that stand, and whatever milder it has just found."""
    health = glance(context)
    worth_saying = [
        finding
        for finding in health.findings
        if not _was_just_told(finding, "backup")
        if (_is_news(health, finding) if finding.is_alarm else finding.since and finding.since >= started)
    ]
    for finding in worth_saying[:_MAX_CLOSING_LINES]:
        from hansard.wording.findings import in_one_line

        yield in_one_line(finding)
    if (more := len(worth_saying) - _MAX_CLOSING_LINES) > 0:
        yield f"and {more:,} more. See `hansard status`."


def _is_news(health: Health, finding: Finding) -> bool:
    """Whoever backs up by hand has seen what was left out, and a store that is only read was never due."""
    if finding.kind in (FindingKind.UNREADABLE, FindingKind.NOT_BACKED_UP, FindingKind.NO_AGENTS):
        return health.runner is not None
    return True


def _was_just_told(finding: Finding, command: str) -> bool:
    if command in ("backup", "import"):
        return finding.kind.area is Area.BACKUP and finding.kind is not FindingKind.BACKUP_FAILED
    return command == "push" and finding.kind in (FindingKind.PUSH_FAILING, FindingKind.PUSH_OVERDUE)


def _store_in(arguments: list[str]) -> Path | None:
    store = None
    for before, word in zip(["", *arguments], arguments, strict=False):
        if word == "--":
            break
        if before == "--store" or word.startswith("--store="):
            store = Path(word.removeprefix("--store="))
    return store
