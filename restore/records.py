"""What a restore is asked, and what it answers. `hansard.wording.restore` words the enums."""

import sqlite3
from enum import Enum, StrEnum, auto
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import msgspec

from backup.errors import reason_of
from backup.snapshots import Machine
from backup.store import DamagedStore, Item


class HeldIn(NamedTuple):
    """An item that holds a conversation, though it may be labelled with another id or with none."""

    conversation: str
    machine: str
    folder: str  # in the snapshot's tree


class RestoreRequest(msgspec.Struct, frozen=True, kw_only=True):
    sources: tuple[str, ...] = ()
    projects: tuple[str, ...] = ()  # paths, as recorded or as they are here, or folder names
    conversations: tuple[str, ...] = ()  # ids, or their starts
    held_in: tuple[HeldIn, ...] = ()  # for those of them that the labels alone do not find
    at: str | None = None
    machine: str | None = None
    all_machines: bool = False  # by default only this one, if it has a snapshot
    maps: tuple[tuple[str, str], ...] = ()
    search: tuple[str, ...] = ()
    inside: str | None = None  # where the user is: a clone there is the one to use for its repository
    target: Path | None = None  # exact bytes below this folder, instead of in place
    overwrite: bool = False
    deleted: bool = False
    skip_gone: bool = False
    syncing: bool = False  # part of a sync, whose origins hold only what has changed

    @property
    def merges_memories(self) -> bool:
        """False where the user has asked for certain stored copies, rather than for the newest state."""
        return not (self.overwrite or self.deleted or self.target or self.at)

    @property
    def is_filtered(self) -> bool:
        return bool(self.sources or self.projects or self.conversations)


class Action(StrEnum):
    WRITE = "write"  # nothing was there
    EXTEND = "extend"  # the store continues what was there
    MERGE = "merge"
    MOVE = "move"  # the agent's own copy follows its project
    REPLACE = "replace"
    DELETE = "delete"  # another machine deleted this memory
    SAME = "same"  # or what is there continues the store
    KEEP = "keep"  # something different is there
    WAIT = "wait"  # for a project folder, a database, or an agent that has it open
    FAIL = "fail"

    @cached_property
    def changes(self) -> bool:
        return self not in (Action.SAME, Action.KEEP, Action.WAIT, Action.FAIL)


class Cause(Enum):
    """Why something was not restored, or not taken back."""

    ERROR = auto()  # described by its only fact
    DAMAGED = auto()  # in the store
    DIFFERS = auto()
    CONVERSATION_DIFFERS = auto()
    ROWS_DIFFER = auto()
    OTHER_MACHINE_DIFFERS = auto()
    OLD_COPY_DIFFERS = auto()
    CONTINUED_ON_BOTH = auto()
    OPEN_IN_AGENT = auto()
    NOT_BACKED_UP = auto()
    FORK_NOT_WRITTEN = auto()
    CONFLICT = auto()
    CUT_HERE = auto()
    CUT_ELSEWHERE = auto()
    WIPED_HERE = auto()
    WIPED_ELSEWHERE = auto()
    LINK_NOT_DELETED = auto()
    NO_PROJECT = auto()
    OTHER_REPOSITORY = auto()
    NO_DATABASE = auto()
    NO_ROOT = auto()
    UNSET_VARIABLE = auto()
    LINK = auto()
    LINK_NOT_ALLOWED = auto()
    LINK_BROKEN = auto()
    SAME_FILE = auto()
    SAME_NAME = auto()
    PATH_NOT_ADDED = auto()
    TABLE_NOT_ADDED = auto()
    CANNOT_ADAPT = auto()
    AMBIGUOUS_ID = auto()
    CHANGED_SINCE = auto()
    CONVERSATION_CHANGED_SINCE = auto()
    STILL_NEEDED = auto()

    @property
    def passes(self) -> bool:
        """Whether it only makes something wait for a later run."""
        return self in (Cause.OPEN_IN_AGENT, Cause.NOT_BACKED_UP, Cause.FORK_NOT_WRITTEN)


class Reason(NamedTuple):
    cause: Cause
    facts: tuple[str, ...] = ()  # the paths and names that its wording needs

    @classmethod
    def error(cls, description: str) -> "Reason":
        return cls(Cause.ERROR, (description,))


class Refused(Exception):
    """One item cannot be restored, and the run goes on."""

    def __init__(self, *facts: str, cause: Cause = Cause.ERROR) -> None:
        super().__init__(*facts)
        self.reason = Reason(cause, facts)


ITEM_ERRORS = (Refused, DamagedStore, OSError, sqlite3.Error, OverflowError, UnicodeError)


def reason_for(error: Exception) -> Reason:
    if isinstance(error, DamagedStore):
        return Reason(Cause.DAMAGED, (error.damage.reason, error.damage.where))
    return error.reason if isinstance(error, Refused) else Reason.error(reason_of(error))


def outcome_of(error: Exception) -> tuple[Action, Reason]:
    reason = reason_for(error)
    return Action.WAIT if reason.cause.passes else Action.FAIL, reason


class Failure(NamedTuple):
    source: str
    path: str
    reason: Reason


class HeldLoss(NamedTuple):
    """A memory that one machine has lost, which the others do not follow."""

    path: str  # here
    reason: Reason


class Step(msgspec.Struct, frozen=True):
    """What becomes of one file, or of one conversation's rows."""

    action: Action
    item: Item  # as recorded
    path: str  # here
    project: str | None  # here
    reason: Reason | None = None


class Waiting(msgspec.Struct, frozen=True):
    """A project whose folder is not here."""

    recorded: str  # the top of its repository, where it has one
    path: str
    remote: str | None
    clones: tuple[str, ...] = ()  # if several are here, and no mapping chooses one


class Topic(Enum):
    SEVERAL_CLONES = auto()
    OLD_DATABASE = auto()
    START_AGENT = auto()
    NEW_ID = auto()
    FORKED = auto()
    COUNTED_AS_GONE = auto()
    MAY_NOT_LIST = auto()
    SIGN_IN = auto()
    RETENTION = auto()
    TORN_LINE = auto()
    TORN_DOCUMENT = auto()
    PART_LOST = auto()
    MISSING_TABLES = auto()
    KEEP_PUSHING = auto()


class Advice(NamedTuple):
    """Something to know or to do. `line` is a command or a setting, ready to paste."""

    source: str
    topic: Topic
    facts: tuple[str, ...] = ()
    line: str = ""


class Criterion(StrEnum):
    """A part of a request that can match nothing."""

    SOURCE = auto()
    PROJECT = auto()
    CONVERSATION = auto()
    MAP = auto()


class RestoreReport(msgspec.Struct, frozen=True, kw_only=True):
    machines: tuple[Machine, ...] = ()  # each with the snapshot that was read as its tip
    other_machines: tuple[Machine, ...] = ()  # not read, though they hold more
    steps: tuple[Step, ...] = ()
    waiting: tuple[Waiting, ...] = ()
    left_deleted: int = 0  # memories and instructions that only `deleted` brings back
    left_offloaded: int = 0  # conversations that come back only when they are named
    advice: tuple[Advice, ...] = ()
    unmatched: tuple[tuple[Criterion, str], ...] = ()
    problems: tuple[Failure, ...] = ()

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
    reason: Reason | None = None
    saved: Path | None = None  # where the earlier file is, if it was not put back
