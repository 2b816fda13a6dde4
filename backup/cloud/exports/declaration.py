"""What a service's export holds: the types in which its module declares that, as EXPORT."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any, NamedTuple

from backup.agents.loader import load
from backup.store import Kind
from backup.times import read_time

Record = dict[str, Any]
_YEAR_2200 = 7_258_118_400


class ConversationFacts(NamedTuple):
    id: object  # as the record has it, so not yet to be trusted
    updated: float  # 0 if it does not say
    messages: frozenset[str]  # their ids


class Text(NamedTuple):
    """A memory, or a project's instructions or document."""

    kind: Kind
    path: tuple[str, ...]  # names from the export, so not yet to be trusted
    content: str
    updated: float = 0  # without one, it is as old as its export


class AccountExport(NamedTuple):
    """The patterns are regular expressions. No other file is opened, so none about the account itself is stored."""

    origin: str  # the root of its items
    lists: str  # the end of the path of each JSON file that is read
    parts: str  # the start of the name of each zip that belongs to an export's folder
    conversation: Callable[[Record], ConversationFacts | None]
    texts: Callable[[Record], Iterable[Text]] = lambda record: ()
    attachment_id: str = ""  # starts the name of an attached file, and stands in each conversation that has it


def export_of(source: str) -> AccountExport:
    declared: AccountExport = load(__package__, source, "EXPORT")
    return declared


def seconds(value: object) -> float:
    """From seconds since the epoch or ISO text. Anything else is 0."""
    if isinstance(value, str):
        with suppress(ValueError, OverflowError, OSError):
            value = read_time(value, utc=True).timestamp()
    return float(value) if isinstance(value, int | float) and 0 < value < _YEAR_2200 else 0
