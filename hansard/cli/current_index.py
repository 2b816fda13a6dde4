"""Gives a command an index that is up to date and whole."""

import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from typing import TypeVar

from backup.context import Context
from backup.errors import HansardError
from backup.store.lock import StoreBusy
from hansard.terminal import note, progress_bar, warn_of
from memory.index.database import open_index
from memory.replay import ReplayReport, index_folder, is_damage, replay

T = TypeVar("T")

# Long enough for the catch-up that a hook or a schedule has just begun.
_SHORT_WAIT = 2.0


def replay_with_progress(context: Context, *, rebuild: bool = False) -> ReplayReport:
    with progress_bar("Indexing") as progress:
        try:
            report = replay(context, rebuild=rebuild, wait=_SHORT_WAIT, progress=progress)
        except StoreBusy:
            note("Waiting for another replay to finish.")
            report = replay(context, rebuild=rebuild, progress=progress)
    warn_of(report.problems, "left out of the index:")
    return report


def answered(context: Context, question: Callable[[sqlite3.Connection], T]) -> T:
    """Ask a current index, and a new one if that turns out to be damaged. So `question` should not print."""
    try:
        with caught_up(context) as db:
            return question(db)
    except _Rebuilt:
        with caught_up(context) as db:
            return question(db)


@contextmanager
def caught_up(context: Context) -> Iterator[sqlite3.Connection]:
    db = _current(context)
    try:
        with closing(db):
            yield db
    except sqlite3.DatabaseError as error:
        if not is_damage(error):
            raise HansardError(f"could not read the index: {error}", "Try `hansard replay --rebuild`.") from None
        replay_with_progress(context, rebuild=True)
        raise _Rebuilt(f"the index was damaged ({error})", "It has been rebuilt. Run the command again.") from None


class _Rebuilt(HansardError):
    pass


def _current(context: Context) -> sqlite3.Connection:
    folder = index_folder(context)
    try:
        with progress_bar("Indexing") as progress:
            report = replay(context, wait=_SHORT_WAIT, progress=progress)
        warn_of(report.problems, "left out of the index:")
    except StoreBusy:
        if db := open_index(folder):
            note("Another replay is running, so the newest conversations may be missing.")
            return db
        replay_with_progress(context)
    if db := open_index(folder):
        return db
    raise HansardError(f"could not open the index in {folder}", "Run `hansard replay --rebuild`.")
