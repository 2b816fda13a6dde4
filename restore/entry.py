"""An item on its way to its place on this machine."""

import os
import time
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, TypeVar

from backup.agents.added_tables import is_added
from backup.agents.declaration import Database, Files, Source
from backup.context import Context
from backup.paths import is_within
from backup.store import Header, Item, Kind, Row, Snapshot, Store, StoredItem
from backup.system import real_path
from restore.files.content import Content, of_file
from restore.paths.mapping import PathMap, is_plain
from restore.records import Advice, Failure, RestoreRequest

T = TypeVar("T")
_SEPARATORS = f"/{os.sep}"


@dataclass(slots=True, eq=False)
class Origin:
    """The snapshot of one machine that a restore reads."""

    store: Store
    machine: str
    snapshot: Snapshot
    header: Header
    foreign: bool
    items: list[StoredItem] = field(default_factory=list)
    mapping: PathMap = field(default_factory=PathMap)
    is_former_self: bool = False  # this home's branch from before it lost its id
    only_arrivals: bool = False  # read only to complete projects that were waiting


@dataclass(slots=True)
class PlanContext:
    """What all entries of one plan share."""

    context: Context
    request: RestoreRequest
    now: float = field(default_factory=time.time)
    problems: list[Failure] = field(default_factory=list)
    advice: list[Advice] = field(default_factory=list)
    projects: set[str] = field(default_factory=set)  # every known one, under its old and new paths
    conversations: set[tuple[str, str]] = field(default_factory=set)  # the keys of those that the plan brings
    anything_moves: bool = False
    # Given a source and a conversation: each file's path below its root, and its bytes once the plan is carried out.
    contents: Callable[[str, str], dict[str, Content]] = field(default=lambda source, conversation: {})
    _answers: dict[Hashable, Any] = field(default_factory=dict)

    def once(self, question: Hashable, answer: Callable[[], T]) -> T:
        """Work something out once for the whole plan."""
        if question not in self._answers:
            self._answers[question] = answer()
        known: T = self._answers[question]
        return known

    def without_answers(self) -> "PlanContext":
        return replace(self, _answers={})


@dataclass(slots=True, eq=False)
class StoredContent:
    """An item's bytes as they are stored. Unlike other content, it says where another process can find them."""

    store: Store
    stored: StoredItem
    generation: int | None

    def __call__(self) -> Iterator[bytes]:
        return self.store.blocks(self.stored, self.generation)


class Precedence(NamedTuple):
    """How another machine's copy stands to this one's, as a sync has worked out. By default both have its turns."""

    own: tuple["Entry", ...] = ()  # the same file or rows, as this machine last stored them
    is_ahead: bool = False  # it replaces whatever differs here, as long as that is stored
    is_unread: bool = False  # nothing is known of its turns, so what differs here is kept
    takes_turns_out: bool = False  # rows that it lacks are deleted here
    keeps_deleted_out: bool = False  # rows that the agent here has deleted do not come back
    fork: str | None = None  # the conversation that has to have the turns here before they are replaced
    original: str | None = None  # the conversation that it is a fork of


@dataclass(slots=True, eq=False)
class Entry:
    """A stored item or, with no origin, something that the agent has here and that may have to move too."""

    planning: PlanContext
    source: Source
    rule: Files | Database
    item: Item  # as recorded
    root: str  # here
    path: str  # below the root, here
    map: PathMap
    origin: Origin | None = None
    stored: StoredItem | None = None
    arrived: bool = False  # its project was waiting, and is here now
    precedence: Precedence | None = None

    @property
    def project(self) -> str | None:
        """Its project's folder here."""
        return self.item.project and self.map(self.item.project)

    @property
    def moved(self) -> bool:
        return self.project != self.item.project

    @property
    def has_scratch_project(self) -> bool:
        """Whether its project is a folder that the agent made in its own root, which nobody can clone."""
        project = self.project or ""
        return is_plain(project) and os.path.isabs(project) and is_within(real_path(project), real_path(self.root))

    @property
    def key(self) -> tuple[str, str]:
        """Its source and conversation, which is empty if it has none."""
        return self.source.id, self.item.conversation or ""

    @property
    def stored_id(self) -> str | None:
        """Its conversation's id in the store, which another conversation may have here."""
        return (self.stored.item if self.stored else self.item).conversation

    @property
    def location(self) -> str:
        return self.root.rstrip(_SEPARATORS) + os.sep + self.path.replace("/", os.sep)

    @property
    def present_location(self) -> str:
        """Where an entry without an origin is now."""
        return os.path.join(self.item.root, *self.item.path.split("/"))

    @property
    def is_transcript(self) -> bool:
        """Whether it only grows, so that the longer of two copies is the later."""
        return isinstance(self.rule, Files) and self.rule.kind == Kind.HISTORY and not self.rule.rewritten

    @property
    def has_added_tables(self) -> bool:
        """Whether its rows are of tables that a user added, which complete the conversation's other rows."""
        return self.stored is not None and is_added(self.stored.item)

    @property
    def is_foreign(self) -> bool:
        """Whether it comes from another machine."""
        return self.origin is not None and self.origin.foreign

    def rows(self) -> list[Row]:
        """The stored rows of a table item. An entry without an origin has none."""
        return self.origin.store.rows(self.stored) if self.origin and self.stored else []

    def raw(self, generation: int | None = None) -> Content:
        if self.origin and self.stored:
            return StoredContent(self.origin.store, self.stored, generation)
        return of_file(self.present_location)

    def files_of(self, conversation: str) -> dict[str, Content]:
        """A conversation's files as they will be. Ask only while making content or rows, not while planning paths."""
        return self.planning.contents(self.source.id, conversation)


def grouped(things: Iterable[T], key: Callable[[T], Hashable]) -> list[list[T]]:
    groups: dict[Hashable, list[T]] = {}
    for thing in things:
        groups.setdefault(key(thing), []).append(thing)
    return list(groups.values())
