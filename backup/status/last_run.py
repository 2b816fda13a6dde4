"""How backups have gone lately. Kept outside the store, so that an idle run stores nothing."""

import os
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from backup.context import Context
from backup.errors import Problem
from backup.files import load_state, save_state

_MAX_PROBLEMS = 50
_UNRECORDED = "the disk was too full even to record why"


class NewestSnapshot(NamedTuple):
    number: int
    commit: str
    stamp: str


class LastRun(msgspec.Struct, frozen=True):
    attempted: datetime | None = None
    finished: datetime | None = None  # the last backup of everything that ran to its end, whole or not
    succeeded: datetime | None = None  # the last one that left nothing out
    sources: dict[str, datetime] = {}  # the same for each source
    error: str | None = None  # why the last attempt failed
    error_in_part: bool = False  # that attempt was not of everything, so any that succeeds makes up for it
    problems: tuple[Problem, ...] = ()
    # This machine's newest snapshot after the last run, by which a store that has lost some is recognised.
    snapshot: int | None = None
    commit: str | None = None
    stamp: str | None = None  # tells it from another store's even after a `forget` has changed the commit

    @property
    def had_store(self) -> bool:
        return bool(self.finished or self.snapshot)

    def is_ahead_of(self, snapshot: int) -> bool:
        """Whether there has been a later snapshot than this number. Earlier releases noted only the sources."""
        return snapshot == 0 and bool(self.sources) if self.snapshot is None else snapshot < self.snapshot


def load(context: Context) -> LastRun:
    if run := load_state(_file(context), LastRun):
        return run
    outdated = load_state(_outdated_file(context), LastRun)
    return replace(outdated, error=_UNRECORDED, error_in_part=False) if outdated else LastRun()


def note_run(
    context: Context,
    sources: Iterable[str],
    problems: Sequence[Problem],
    *,
    everything: bool,
    newest: NewestSnapshot | None,
) -> None:
    """`sources` are those that were backed up in full, but for `problems`. Raises OSError if it cannot be noted."""
    was, now = load(context), datetime.now(UTC).replace(microsecond=0)
    sound = set(sources) - {problem.source for problem in problems}
    standing = () if everything else (p for p in was.problems if p.source not in sound and p not in problems)
    run = LastRun(
        attempted=now,
        finished=now if everything else was.finished,
        succeeded=now if everything and not problems else was.succeeded,
        sources=was.sources | dict.fromkeys(sound, now),
        error=None if everything or was.error_in_part else was.error,
        problems=(*problems, *standing)[:_MAX_PROBLEMS],
        snapshot=newest.number if newest else 0,
        commit=newest.commit if newest else None,
        stamp=newest.stamp if newest else None,
    )
    _save(context, run)


def note_failure(context: Context, error: str, *, everything: bool = True) -> None:
    was, now = load(context), datetime.now(UTC).replace(microsecond=0)
    in_part = not everything and (was.error_in_part or not was.error)
    with suppress(OSError):  # a full disk may be the very failure, and must not hide its own message
        _save(context, replace(was, attempted=now, error=error, error_in_part=in_part))


def _save(context: Context, run: LastRun) -> None:
    try:
        save_state(_file(context), run)
    except OSError:
        if run.error or run.problems:
            # Renaming takes no room. The new name says that what the file tells is no longer the last word.
            os.replace(_file(context), _outdated_file(context))
        raise
    _outdated_file(context).unlink(missing_ok=True)


def _file(context: Context) -> Path:
    return context.state_dir / "last-backup.json"


def _outdated_file(context: Context) -> Path:
    return context.state_dir / "before-failure.json"
