"""What a sync is asked, and what it keeps from one run to the next."""

import msgspec

from backup.context import Context
from backup.sources import PROJECT, all_sources, enabled_sources, source_ids
from backup.store import Kind
from restore.records import Cause

ItemRef = tuple[str, str]  # a machine, and an item's folder on its branch


class SyncRequest(msgspec.Struct, frozen=True, kw_only=True):
    sources: frozenset[str]
    kinds: frozenset[Kind]
    maps: tuple[tuple[str, str], ...] = ()
    search: tuple[str, ...] = ()

    @classmethod
    def of(cls, context: Context, sources: tuple[str, ...] = (), only: tuple[Kind, ...] = ()) -> "SyncRequest":
        """What the configuration chooses, unless these are given instead. An agent that is off is never written to."""
        configured, chosen = context.config.sync, set(enabled_sources(context))
        if sources or configured.sources:
            where = "" if sources else f" in {context.config_file}"
            chosen &= {*source_ids(sources or configured.sources, all_sources(context), where), PROJECT}
        kinds = set(only or map(Kind, configured.only)) or set(Kind)
        # A conversation is of no use without its rows, and users count their instruction files as memories.
        if kinds & {Kind.HISTORY, Kind.TABLE}:
            kinds |= {Kind.HISTORY, Kind.TABLE}
        if Kind.MEMORY in kinds:
            kinds.add(Kind.INSTRUCTIONS)
        return cls(sources=frozenset(chosen), kinds=frozenset(kinds))

    def wants(self, source: str, kind: str) -> bool:
        return source in self.sources and kind in self.kinds


class HeldBack(msgspec.Struct, frozen=True):
    """What belongs to the projects that wait or are excluded here."""

    projects: set[tuple[str, str]]  # a machine, and the path there
    conversations: set[tuple[str, str]]  # a source, and an id


class Unsettled(msgspec.Struct, frozen=True):
    """A memory that stays as it is here until the user decides: a conflict, a stump, or another machine's loss."""

    source: str
    kind: Kind
    path: str  # here
    is_cut: bool
    machines: str  # the labels of those that have another text, or have lost it
    copies: tuple[ItemRef, ...]

    @property
    def cause(self) -> Cause:
        return Cause.CUT_HERE if self.is_cut else Cause.CONFLICT
