"""What the commands that read the index share. Free of typer, so that a plain `hansard replay` starts quickly."""

import sqlite3
from collections.abc import Callable
from typing import TypeVar

from backup.context import Context
from backup.store.lock import StoreBusy
from hansard.terminal import note, progress_bar, warn_of, width_of
from hansard.wording.text import counted
from memory.archive import IndexNotReady, current_index, has_index
from memory.index.conversations import count_conversations
from memory.index.filters import EVERYTHING, Filter
from memory.index.omissions import list_skips
from memory.replay import ReplayReport, replay

T = TypeVar("T")

# Long enough for the catch-up that a hook or a schedule has just begun.
_SHORT_WAIT = 2.0


def answered(context: Context, question: Callable[[sqlite3.Connection], T]) -> T:
    """Ask a current index, and a new one if that turns out to be damaged. So `question` should not print."""
    try:
        with current_index(context, _catch_up) as (db, _):
            return question(db)
    except IndexNotReady:
        with current_index(context, _catch_up) as (db, _):
            return question(db)


def replay_with_progress(context: Context, *, rebuild: bool = False, may_skip: bool = False) -> ReplayReport:
    """With `may_skip`, raises StoreBusy rather than wait for another replay, if there is an index to answer from."""
    with progress_bar("Indexing") as progress:
        try:
            report = replay(context, rebuild=rebuild, wait=_SHORT_WAIT, progress=progress)
        except StoreBusy:
            if may_skip and has_index(context):
                raise
            note("Waiting for another replay to finish.")
            report = replay(context, rebuild=rebuild, progress=progress)
    warn_of(report.problems, "left out of the index:")
    return report


def _catch_up(context: Context, rebuild: bool) -> bool:
    try:
        replay_with_progress(context, rebuild=rebuild, may_skip=not rebuild)
    except StoreBusy:
        note("Another replay is running, so the newest conversations may be missing.")
        return False
    return True


def nothing_found(db: sqlite3.Connection, what: str, only: Filter) -> str:
    if missed := {skip.path for skip in list_skips(db, only.sources) if skip.serious}:
        left_out = f"{counted(len(missed), 'stored file')} could not be read in full"
        return f"Found no {what}, but {left_out}. `hansard replay --explain-skips` says why."
    if not count_conversations(db).total:
        return "The store has no conversations yet. `hansard import --explain-skips` looks for some."
    if only == EVERYTHING and (skipped := sum(skip.times for skip in list_skips(db) if skip.path)):
        left_out = f"The index left out {counted(skipped, 'line or record', 'lines or records')}"
        return f"Found no {what}. {left_out}: `hansard replay --explain-skips` says why."
    if only == EVERYTHING:
        return f"Found no {what}."
    return f"Found no {what} within these filters. `hansard import --explain-skips` says what was left out."


def fitted(text: str, width: int) -> str:
    """Cut to a number of the terminal's columns."""
    if width_of(text) <= width:
        return text
    text = text[:width]
    while width_of(text) >= width:
        text = text[:-1]
    return text.rstrip() + "…"
