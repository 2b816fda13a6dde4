"""What pushing and pulling need from a remote, whether it is encrypted or plain."""

from collections.abc import Callable, Collection
from typing import NamedTuple, Protocol

from backup.errors import Problem
from backup.store import Store
from backup.store.tombstones import Tombstones

Progress = Callable[[int], None]


class Head(NamedTuple):
    """A branch as the remote has it."""

    commit: str | None  # None while its first push is unfinished
    forgotten: Tombstones
    fault: Problem | None = None  # why nothing can be added to it
    worn: bool = False  # due to be sent anew
    has_leftovers: bool = False  # `finish_replace` would delete something


class Fetched(NamedTuple):
    tip: str | None  # as far as it could be read
    problems: tuple[Problem, ...] = ()


class Forks(NamedTuple):
    tips: tuple[str, ...] = ()
    problems: tuple[Problem, ...] = ()  # what may be a fork, but cannot be read


class ByteCounter:
    """Counts the bytes sent, and tells of each new total."""

    def __init__(self) -> None:
        self.count = 0
        self.progress: Progress = lambda sent: None

    def add(self, size: int) -> None:
        self.count += size
        self.progress(self.count)


class Connection(Protocol):
    sent: ByteCounter
    is_plain: bool

    def heads(self) -> dict[str, Head]: ...

    def fetch(self, machine: str, into: Store) -> Fetched:
        """Make a branch's objects readable in a scratch store."""

    def forks(self, machine: str, into: Store, known: Collection[str]) -> Forks:
        """Histories that lie beside a branch, and that neither it nor those at `known` hold. Makes them readable.

        Call it before `replace` or `finish_replace`, which then spare whatever it could not read.
        """

    def append(self, store: Store, machine: str, tip: str) -> None:
        """Add the snapshots after the remote's newest."""

    def replace(self, store: Store, machine: str, tip: str | None) -> None:
        """Make this the branch's whole history, and delete what the remote had."""

    def finish_replace(self, store: Store, machine: str, tip: str | None) -> None:
        """Finish what an interrupted `replace` left."""

    def faults(self) -> tuple[Problem, ...]:
        """Damage that belongs to no branch."""

    def repair_top_files(self) -> None:
        """Put right what `faults` names."""

    def drop_copies(self) -> None:
        """Keep nothing of the remote on this machine, since it holds something forgotten."""
