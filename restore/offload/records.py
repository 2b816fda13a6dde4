"""What an offload is asked, and what becomes of each conversation. `hansard.wording.offload` words the reasons."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple

from backup.agents.declaration import Source
from backup.projects import ProjectFilter
from backup.store import StoredItem

Key = tuple[str, str]  # a source and a conversation


class OffloadRequest(NamedTuple):
    before: float | None = None  # only conversations that were last active before this time
    sources: tuple[str, ...] = ()
    project: ProjectFilter | None = None
    conversations: frozenset[Key] = frozenset()


class Activity(NamedTuple):
    """What only a conversation's messages tell."""

    title: str = ""
    updated: float | None = None
    subagent_of: str | None = None
    fork_of: str | None = None


class WhyLeft(StrEnum):
    """The values are public, in the JSON of the command."""

    IN_DATABASE = "in-database"
    NOT_KNOWN_SAFE = "not-known-safe"
    LISTED_BY_APP = "listed-by-app"
    OPEN = "open"
    NEEDED_BY_FORK = "needed-by-fork"
    LINKED = "linked"
    HARD_LINKED = "hard-linked"
    NOT_STORED = "not-stored"
    NOT_ON_REMOTE = "not-on-remote"
    CHANGED = "changed"
    ERROR = "error"


class FileState(NamedTuple):
    """Differs once a file has been written to, replaced, or given another name."""

    size: int
    mtime_ns: int
    ctime_ns: int
    inode: int


@dataclass(slots=True, eq=False)
class Candidate:
    """A conversation that was asked for, with its subagents. It goes whole or not at all."""

    source: Source
    id: str
    title: str
    project: str | None
    last_active: float
    files: list[StoredItem]  # first the one by which its agent lists it
    needed_by: set[str] = field(default_factory=set)  # other conversations that the agent has
    why_left: WhyLeft | None = None
    detail: str = ""  # the file, the fork or the error that the reason is about
    read_back: dict[str, FileState] = field(default_factory=dict)  # by location, as each file was when it was compared

    @property
    def key(self) -> Key:
        return self.source.id, self.id

    @property
    def size(self) -> int:
        return sum(stored.item.size for stored in self.files)

    def leave(self, why: WhyLeft, detail: str = "") -> None:
        """The first reason stands."""
        if self.why_left is None:
            self.why_left, self.detail = why, detail


def going(candidates: Iterable[Candidate]) -> list[Candidate]:
    """Those that nothing has kept so far."""
    return [one for one in candidates if one.why_left is None]
