"""What the agents keep that looks like history and is not backed up. A backup finds it, and this is its record."""

import os
from collections.abc import Collection
from pathlib import Path

import msgspec
from msgspec.structs import replace

from backup.context import Context
from backup.files import load_state, save_state
from backup.paths import is_within
from backup.status import evidence
from backup.status.findings import Finding, FindingKind

_WITNESS = "unknown"
# A dismissed finding returns at these sizes, and at each doubling of them. Every small growth would be a nuisance.
_MANY_BYTES, _MANY_ROWS = 16 << 20, 16_384


class UnknownThing(msgspec.Struct, frozen=True, omit_defaults=True):
    kind: FindingKind
    source: str
    root: str
    pattern: str  # below the root, with `*` where many are alike; for tables, their database
    tables: tuple[str, ...] = ()
    size: int = 0  # bytes or rows, as far as they were counted
    modified: int = 0  # in seconds
    is_news: bool = True  # False for an old leftover that was there from the start, until it grows

    @property
    def location(self) -> str:
        return os.path.join(self.root, *self.pattern.split("/"))

    @property
    def finding(self) -> Finding:
        extent = (self.size // (_MANY_ROWS if self.tables else _MANY_BYTES)).bit_length()
        return Finding(self.kind, self.source, self.location, {"tables": list(self.tables)}, extent, len(self.tables))


class Look(msgspec.Struct, frozen=True, omit_defaults=True):
    """The last look at one database, or at the unlisted paths that fit one pattern."""

    source: str
    root: str
    things: tuple[UnknownThing, ...] = ()
    stamp: str = ""  # differs once any of the files that were looked at does
    # Only a large group has these, and is left alone until it gains or loses a member or its time is up.
    members: int = 0
    time: int = 0


class UnknownNotes(msgspec.Struct, frozen=True):
    roots: tuple[str, ...] = ()  # those that have been looked through before
    paths: dict[str, Look] = {}
    databases: dict[str, Look] = {}


def _notes_file(context: Context) -> Path:
    return context.state_dir / "unknown.json"


def load_notes(context: Context) -> UnknownNotes:
    return load_state(_notes_file(context), UnknownNotes) or UnknownNotes()


def save_notes(context: Context, notes: UnknownNotes, was: UnknownNotes) -> None:
    """An idle run writes nothing. Raises OSError."""
    evidence.record(context, _WITNESS, (thing.finding for thing in unknown_things(notes) if thing.is_news))
    if notes != was:
        save_state(_notes_file(context), notes)


def note_added(context: Context, added: Collection[tuple[str, str | None]]) -> None:
    """Mark the findings that only wait for a backup. `added` has a location and, for a database, a table."""

    def is_added(finding: Finding) -> bool:
        tables = {table for location, table in added if is_within(os.path.normpath(finding.path), location)}
        return tables.issuperset(finding.facts["tables"] or [None])

    found = evidence.recorded(context, _WITNESS)
    marked = (replace(one, facts=one.facts | {"is_added": True}) if is_added(one) else one for one in found)
    evidence.record(context, _WITNESS, marked)


def unknown_things(notes: UnknownNotes) -> list[UnknownThing]:
    """Where many databases of one pattern have unknown tables, they count as one."""
    merged: dict[tuple[str, ...], UnknownThing] = {}
    for look in (*notes.paths.values(), *notes.databases.values()):
        for thing in look.things:
            other = merged.get(key := (thing.source, thing.root, thing.pattern, thing.kind), thing)
            tables, size = tuple(sorted({*thing.tables, *other.tables})), max(thing.size, other.size)
            merged[key] = replace(thing, tables=tables, size=size, is_news=thing.is_news or other.is_news)
    return [merged[key] for key in sorted(merged)]
