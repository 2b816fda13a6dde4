"""How backups have gone lately. Kept outside the store, so that an idle run stores nothing."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import UTC, datetime

import msgspec
from msgspec.structs import replace

from backup.context import Context
from backup.errors import Problem
from backup.files import load_state, save_state

_MAX_PROBLEMS = 50


class LastRun(msgspec.Struct, frozen=True):
    attempted: datetime | None = None
    finished: datetime | None = None  # the last backup of everything that ran to its end, whole or not
    succeeded: datetime | None = None  # the last one that left nothing out
    sources: dict[str, datetime] = {}  # the same for each source
    error: str | None = None  # why the last attempt failed
    problems: tuple[Problem, ...] = ()


def load(context: Context) -> LastRun:
    return load_state(context.state_dir / "last-backup.json", LastRun) or LastRun()


def note_run(context: Context, sources: Iterable[str], problems: Sequence[Problem], everything: bool) -> None:
    """`sources` are those that were backed up in full, but for `problems`."""
    was, now = load(context), datetime.now(UTC).replace(microsecond=0)
    sound = set(sources) - {problem.source for problem in problems}
    standing = () if everything else (p for p in was.problems if p.source not in sound and p not in problems)
    run = LastRun(
        attempted=now,
        finished=now if everything else was.finished,
        succeeded=now if everything and not problems else was.succeeded,
        sources=was.sources | dict.fromkeys(sound, now),
        problems=(*problems, *standing)[:_MAX_PROBLEMS],
    )
    save_state(context.state_dir / "last-backup.json", run)


def note_failure(context: Context, error: str) -> None:
    run = replace(load(context), attempted=datetime.now(UTC).replace(microsecond=0), error=error)
    with suppress(OSError):  # a full disk may be the very failure, and must not hide its own message
        save_state(context.state_dir / "last-backup.json", run)
