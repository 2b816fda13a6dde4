"""The two ways in which things go wrong: an error ends a command, a problem is collected and reported."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import Enum, auto


class Remedy(Enum):
    """A next step that takes a command or a flag. Each face words it in its own way: see `hansard.wording`."""

    VERIFY = auto()


class HansardError(Exception):
    """An expected failure: what happened, and in `hint` the state of things and the next step."""

    exit_code = 1

    def __init__(
        self, message: str, hint: str = "", choices: Iterable[str] = (), *, remedy: Remedy | None = None, **facts: str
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


def message_of(error: HansardError | OSError) -> str:
    """The whole of what happened, for where nothing else names the path."""
    where = f"{error.filename}: " if isinstance(error, OSError) and error.filename else ""
    return where + reason_of(error)


def reason_of(error: Exception) -> str:
    """The cause in a few words, without the path that the caller already names."""
    if isinstance(error, OSError) and error.strerror:
        return error.strerror[0].lower() + error.strerror[1:]
    return str(error)
