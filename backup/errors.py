"""The two ways in which things go wrong: an error ends a command, a problem is collected and reported."""

import errno
from collections.abc import Iterable
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any


class Remedy(Enum):
    """A next step that takes a command or a flag. Each face words it in its own way: see `hansard.wording`."""

    VERIFY = auto()
    LIST_SOURCES = auto()
    RESTORE_FROM_OTHER = auto()
    RUN_AGAIN_OR_UNDO = auto()
    BACK_UP_FIRST = auto()
    LIST_SNAPSHOTS = auto()
    LIST_MEMORIES = auto()
    LIST_CONVERSATIONS = auto()
    CHOOSE_SOURCE = auto()
    IMPORT_AS = auto()
    SWAP_TIMES = auto()
    INSTALL_MEANING = auto()
    DOWNLOAD_MODEL = auto()
    REPLAY = auto()
    REBUILD_INDEX = auto()
    MAKE_STORE = auto()
    NAME_EMPTY_STORE = auto()
    NAME_WRITABLE_STORE = auto()
    NAME_OTHER_STORE = auto()
    CHECK_STORE = auto()
    REPAIR_FIRST = auto()
    FORGET_AGAIN = auto()
    FIND_ID_TO_FORGET = auto()
    FIND_ITEM_TO_FORGET = auto()
    FORGET_TOGETHER = auto()
    FORGET_PARENT = auto()
    FORGET_MORE_WIDELY = auto()
    STAYS_FORGOTTEN = auto()
    ADD_REMOTE = auto()
    ADD_REMOTE_AGAIN = auto()
    ADD_REMOTE_OR_WAIVE = auto()
    PUSH_OR_WAIVE = auto()
    MAKE_ROOM_OR_WAIVE = auto()
    EXPORT_KEY = auto()
    RENAME_REMOTE = auto()
    DROP_PLAIN = auto()
    DROP_PLAIN_OR_KEY = auto()
    ADD_PLAIN = auto()
    USE_EMPTY_REPOSITORY = auto()
    INSTALL_PYRAGE = auto()
    MAKE_KEY = auto()
    GIVE_KEY_FILE = auto()
    GIVE_REMOTE_KEY = auto()
    REVIEW_PULL = auto()
    REINSTALL_SCHEDULE = auto()
    FIX_THEN_SCHEDULE = auto()
    WATCH_OR_RENAME = auto()
    WATCH_OR_START_SCHEDULER = auto()


class HansardError(Exception):
    """An expected failure: what happened, and in `hint` the state of things and the next step."""

    exit_code = 1

    def __init__(
        self, message: str, hint: str = "", choices: Iterable[str] = (), *, remedy: Remedy | None = None, **facts: Any
    ) -> None:
        """`facts` fill the gaps in the wording of `remedy`, and `choices` are the things to choose from."""
        super().__init__(message)
        self.message, self.hint, self.choices = message, hint, tuple(choices)
        self.remedy, self.facts = remedy, facts


class UsageError(HansardError):
    """The command was given something that it cannot use."""

    exit_code = 2


@dataclass(frozen=True, slots=True)
class Problem:
    """One thing that was left out of a run that otherwise went on."""

    source: str
    path: str
    reason: str


def message_of(error: Exception) -> str:
    """The whole of what happened, for where nothing else names the path."""
    if not isinstance(error, HansardError | OSError):
        return f"{type(error).__name__}: {error}"
    where = f"{error.filename}: " if isinstance(error, OSError) and error.filename else ""
    return where + reason_of(error)


def disk_advice(failure: Exception | str) -> str:
    """The next step where an error, or a program's words, show that a disk is full or closed to us. Else nothing."""
    code, words = getattr(failure, "errno", None), str(failure).lower()
    full = ("no space left", "out of diskspace", "quota exceeded", "disk is full", "file too large")
    if code == errno.ENOSPC or any(sign in words for sign in full):
        return "Make room on that disk."
    if code == errno.EROFS or "read-only file system" in words:
        return "Make that disk writable."
    if code in (errno.EACCES, errno.EPERM) or any(sign in words for sign in ("permission denied", "readonly database")):
        return "Check the permissions there."
    return ""


def reason_of(error: Exception) -> str:
    """The cause in a few words, without the path that the caller already names."""
    if isinstance(error, OSError) and error.strerror:
        return error.strerror[0].lower() + error.strerror[1:]
    return str(error)
