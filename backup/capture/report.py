"""What a backup is asked to do, and what it says afterwards."""

from collections import defaultdict
from datetime import UTC, datetime
from enum import Enum, auto
from typing import Literal

import msgspec

from backup.errors import Problem, reason_of
from backup.repair.report import RepairReport
from backup.store import Kind, Snapshot
from backup.store.store import DEFAULT_WAIT

What = Literal["new", "changed", "gone"]


class SkipReason(Enum):
    NOT_INSTALLED = auto()
    NOT_ALLOWED = auto()
    UNWANTED = auto()
    FORBIDDEN = auto()
    CREDENTIAL = auto()
    OTHER_KIND = auto()
    NOT_INCLUDED = auto()
    INACTIVE = auto()
    EXCLUDED_PATTERN = auto()
    EXCLUDED_PROJECT = auto()
    EXCLUDED_CONVERSATION = auto()
    PROJECT_UNKNOWN = auto()
    PROJECT_MISSING = auto()
    FORGOTTEN = auto()
    FORGOTTEN_CONTENT = auto()
    UNREADABLE = auto()
    NOT_REGULAR = auto()
    LINK_TO_CREDENTIAL = auto()
    LINK_NOT_ALLOWED = auto()
    LINK_BROKEN = auto()
    LINK_LOOPS = auto()


class BackupOptions(msgspec.Struct, frozen=True):
    sources: tuple[str, ...] = ()  # by default, the enabled ones
    only: tuple[Kind, ...] = ()
    since: datetime | None = None  # only conversations active since then; nothing is marked gone
    full: bool = False  # trust no timestamp
    dry_run: bool = False
    explain: bool = False  # collect what was skipped
    wait: float = DEFAULT_WAIT  # seconds, for another writer to finish


class Counts(msgspec.Struct):
    new: int = 0
    changed: int = 0
    unchanged: int = 0
    gone: int = 0


class ItemChange(msgspec.Struct, frozen=True):
    source: str
    what: What
    path: str


class SkippedPath(msgspec.Struct, frozen=True):
    source: str
    path: str
    reason: SkipReason
    detail: str = ""  # a link's target, the system's error, or what the configuration would have to include


class BackupReport(msgspec.Struct):
    """Filled in as the run goes."""

    explain: bool = False
    snapshot: Snapshot | None = None  # None when nothing changed
    added_bytes: int = 0
    stored_bytes: int = 0
    sources: defaultdict[str, Counts] = msgspec.field(default_factory=lambda: defaultdict(Counts))
    changes: list[ItemChange] = []  # listed only by a dry run
    problems: list[Problem] = []  # should have been stored, and was not
    damage: set[Problem] = set()  # those of the problems that lie in the store
    denied: set[Problem] = set()  # those for which a permission is missing
    refused: list[SkippedPath] = []  # has an allowed name, but is no file that we may read
    skipped: list[SkippedPath] = []  # left out on purpose
    unmatched_exclusions: list[str] = []  # entries of the configuration that mean no folder and no project
    unmatched_patterns: list[str] = []  # those for files that have never matched one
    with_losses: set[str] = set()  # the sources of which something was wiped, or a memory was cut or deleted
    unwritten: list[Problem] = []  # our own housekeeping, on which no snapshot depends
    newest: Snapshot | None = None  # this machine's, whether or not this run made it
    started: datetime = msgspec.field(default_factory=lambda: datetime.now(UTC))
    repairs: list[RepairReport] = []  # of the store, before the snapshot was taken
    joins: bool = False  # this machine is new to a store that has others

    def count(self, source: str, what: What) -> None:
        counts = self.sources[source]
        setattr(counts, what, getattr(counts, what) + 1)

    def skip(self, source: str, path: str, reason: SkipReason, detail: str = "") -> None:
        if self.explain:
            self.skipped.append(SkippedPath(source, path, reason, detail))

    def unreadable(self, source: str, path: str, error: OSError) -> None:
        self.problems.append(problem := Problem(source, path, reason_of(error)))
        if isinstance(error, PermissionError):
            self.denied.add(problem)

    def damaged(self, problem: Problem) -> None:
        self.problems.append(problem)
        self.damage.add(problem)
