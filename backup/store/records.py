"""What the store holds. docs/store-format.md describes each field."""

from datetime import datetime
from enum import StrEnum
from functools import cached_property
from typing import Annotated, Literal, NamedTuple

import msgspec

from backup.errors import HansardError, Remedy
from backup.paths import joined

FORMAT = 1
SCHEMA = "schema"
SHARED = "shared"
ROWS = "rows"

Count = Annotated[int, msgspec.Meta(ge=0, lt=2**62)]
Time = Annotated[datetime, msgspec.Meta(tz=True)]


class Kind(StrEnum):
    HISTORY = "history"
    TABLE = "table"
    MEMORY = "memory"
    INSTRUCTIONS = "instructions"

    @cached_property
    def is_text(self) -> bool:
        return self in (Kind.MEMORY, Kind.INSTRUCTIONS)


class Record(msgspec.Struct, frozen=True, omit_defaults=True):
    pass


class Gone(Record, frozen=True):
    since: Time
    last_snapshot: Count  # the number of the last snapshot in which the agent still had it
    wipe: bool = False  # lost along with most of its folder, rather than deleted by the agent
    offloaded: bool = False  # removed at the user's wish, to free the disk
    offloaded_with: str | None = None  # of a subagent's file, the conversation with which it went and comes back


class Shrunk(Record, frozen=True):
    since: Time
    last_snapshot: Count
    version: Count  # the last generation that had the text
    size: Count


class Generation(Record, frozen=True):
    number: Count
    size: Count


class Lineage(Record, frozen=True):
    """Which edits a memory's text includes. See `backup.store.lineage`."""

    edits: tuple[str, ...]  # the latest ones: one, or several after a merge
    content: str = ""  # the text's digest, or empty for a deletion
    after: tuple[str, ...] = ()  # those that a single edit came right after


class Item(Record, frozen=True):
    kind: Kind
    source: str
    slot: str  # which of the source's declared roots
    root: str  # absolute, as its own machine spells it
    path: str  # below the root, with `/`
    part: str | None = None  # of a database: SCHEMA, SHARED, or ROWS for one conversation's
    conversation: str | None = None
    scope: Literal["global", "project"] = "global"
    project: str | None = None  # may be unknown even in a project's scope
    size: Count = 0
    mtime_ns: int = 0  # as of the last change of content
    mode: int = 0o600
    generation: Count = 1  # for a memory, its version
    earlier: tuple[Generation, ...] = ()
    gone: Gone | None = None
    shrunk: Shrunk | None = None
    lost_bytes: Count = 0  # left out of this generation, because damage to them was set aside
    lineage: Lineage | None = None
    tracked: bool = False  # a project's file that the project's own repository tracks

    @property
    def location(self) -> str:
        return joined(self.root, self.path)

    @property
    def label(self) -> str:
        """How a message names it."""
        if self.part is None:
            return self.location
        return f"{self.location} ({f'rows of {self.conversation}' if self.part == ROWS else self.part})"

    @property
    def generations(self) -> tuple[Generation, ...]:
        return (*self.earlier, Generation(self.generation, self.size))


class Chunk(NamedTuple):
    generation: int
    offset: int
    size: int
    digest: str
    blob: str


class StoredItem(msgspec.Struct, frozen=True):
    """An item as one snapshot has it."""

    item: Item
    folder: str  # in the snapshot's tree; the item's identity on its branch
    tree: str  # differs whenever anything about the item does
    chunks: tuple[Chunk, ...]  # of every generation, in order
    text: str | None  # the blob of a memory that is kept as plain text

    def chunks_of(self, generation: int | None = None) -> tuple[Chunk, ...]:
        wanted = self.item.generation if generation is None else generation
        return tuple(chunk for chunk in self.chunks if chunk.generation == wanted)


class StoredRoot(Record, frozen=True):
    source: str
    slot: str
    path: str
    place: str  # how it was found, in a form that another machine can expand: `DATA/opencode`, `$CODEX_HOME`


class ProjectLink(Record, frozen=True):
    """That a project, or a folder above it, is another machine's folder. See `backup.identity.links`."""

    machine: str
    folder: str  # a hash of its path there
    levels: Count = 0  # how far above the project the folder is here
    found: bool = False  # by a search for clones, rather than named by the user


class Project(Record, frozen=True):
    repository: str | None = None  # the top of the git work tree that holds it
    remote: str | None = None
    root_commit: str | None = None
    links: tuple[ProjectLink, ...] = ()


class Header(Record, frozen=True):
    format: int
    machine: str
    label: str
    home: str
    os: str
    roots: tuple[StoredRoot, ...] = ()
    projects: dict[str, Project] = {}


class Summary(Record, frozen=True):
    number: Count
    new: Count = 0
    changed: Count = 0
    gone: Count = 0
    added_bytes: Count = 0
    stored_bytes: Count = 0
    partial: bool = False  # a checkpoint of a long run
    set_aside: Count = 0  # how often it was rewritten to leave out damage


class Snapshot(msgspec.Struct, frozen=True):
    commit: str
    tree: str
    parent: str | None
    time: datetime
    summary: Summary

    @property
    def number(self) -> int:
        return self.summary.number


class Damage(msgspec.Struct, frozen=True):
    where: str  # an item's label or, if even that is lost, a path in the snapshot
    reason: str


class DamagedStore(HansardError):
    def __init__(self, where: str, reason: str) -> None:
        super().__init__(f"the store is damaged at {where}: {reason}", remedy=Remedy.VERIFY)
        self.damage = Damage(where, reason)
