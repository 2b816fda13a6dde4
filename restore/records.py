"""What a restore is asked, and what it answers."""

from enum import StrEnum
from pathlib import Path

import msgspec

from backup.errors import Problem
from backup.snapshots import Machine
from backup.store import Item


class RestoreRequest(msgspec.Struct, frozen=True, kw_only=True):
    sources: tuple[str, ...] = ()
    projects: tuple[str, ...] = ()  # paths, as recorded or as they are here, or folder names
    conversations: tuple[str, ...] = ()  # ids, or their starts
    at: str | None = None
    machine: str | None = None
    all_machines: bool = False  # by default only this one, if it has a snapshot
    maps: tuple[tuple[str, str], ...] = ()
    search: tuple[str, ...] = ()
    target: Path | None = None  # exact bytes below this folder, instead of in place
    overwrite: bool = False
    deleted: bool = False
    skip_gone: bool = False


class Action(StrEnum):
    WRITE = "write"  # nothing was there
    EXTEND = "extend"  # the store continues what was there
    MERGE = "merge"
    MOVE = "move"  # the agent's own copy follows its project
    REPLACE = "replace"
    SAME = "same"  # or what is there continues the store
    KEEP = "keep"  # something different is there
    WAIT = "wait"  # for a project folder or a database
    FAIL = "fail"

    @property
    def changes(self) -> bool:
        return self not in (Action.SAME, Action.KEEP, Action.WAIT, Action.FAIL)


class Step(msgspec.Struct, frozen=True):
    """What becomes of one file, or of one conversation's rows."""

    action: Action
    item: Item  # as recorded
    path: str  # here
    project: str | None  # here
    reason: str = ""


class Waiting(msgspec.Struct, frozen=True):
    """A project whose folder is not here."""

    recorded: str  # the top of its repository, where it has one
    path: str
    remote: str | None


class Advice(msgspec.Struct, frozen=True):
    """Something to know or to do. `line` is a command or a setting, ready to paste."""

    source: str
    text: str
    line: str = ""


class RestoreReport(msgspec.Struct, frozen=True, kw_only=True):
    machines: tuple[Machine, ...] = ()  # each with the snapshot that was read as its tip
    other_machines: tuple[Machine, ...] = ()  # not read, though they hold more
    steps: tuple[Step, ...] = ()
    waiting: tuple[Waiting, ...] = ()
    left_deleted: int = 0  # memories and instructions that only `deleted` brings back
    advice: tuple[Advice, ...] = ()
    unmatched: tuple[str, ...] = ()  # filters and mappings that met nothing
    problems: tuple[Problem, ...] = ()

    @property
    def changes(self) -> bool:
        return any(step.action.changes for step in self.steps)

    @property
    def complete(self) -> bool:
        left_out = (Action.KEEP, Action.WAIT, Action.FAIL)
        return not self.problems and not any(step.action in left_out for step in self.steps)


class Undone(msgspec.Struct, frozen=True):
    """One change of a restore, taken back unless there is a `reason` against it."""

    source: str
    path: str
    conversation: str | None
    rows: bool
    reason: str = ""


class Refused(Exception):
    """One item cannot be restored. The message says why, and the run goes on."""
