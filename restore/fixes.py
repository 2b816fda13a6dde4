"""What an agent needs so that it finds and keeps restored conversations.

Each module of `restore.agents` gives one source's FIXES. Most need only the fields below, and the rest override
a method. Patterns are written as in a declaration.
"""

import re
import sqlite3
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any

from backup.agents.allowlist import Patterns
from backup.agents.loader import load
from backup.context import Context
from backup.sources import built_in_source
from backup.store import Value
from restore.entry import Entry, PlanContext
from restore.files.content import Content, edit_lines
from restore.files.json_fields import Changes, change_fields, change_fields_in_text
from restore.forking import Forking
from restore.records import Cause, Refused

Values = dict[str, Value]

_MAX_DOCUMENT = 64 << 20
_compiled = cache(Patterns)


@dataclass(frozen=True, slots=True)
class ProjectFolder:
    """A folder that is named after its project. The first group of `pattern` finds it in a path below the root."""

    pattern: str
    name: Callable[[str], str]

    def find(self, path: str) -> str | None:
        match = re.search(self.pattern, path, re.IGNORECASE)
        return match[1] if match else None

    def project_of(self, path: str, planning: PlanContext) -> str | None:
        """The known project that a path's folder is named after."""
        name = self.find(path)
        return name and self.named(planning).get(name)

    def named(self, planning: PlanContext) -> dict[str, str]:
        return planning.once(self, lambda: {self.name(one): one for one in sorted(planning.projects, reverse=True)})

    def renamed(self, path: str, name: str) -> str:
        match = re.search(self.pattern, path, re.IGNORECASE)
        return path[: match.start(1)] + name + path[match.end(1) :] if match else path


@dataclass(frozen=True, slots=True)
class Fields:
    """Dotted JSON fields that hold paths: on a file's first line and on lines with a mark, or in a whole document."""

    pattern: str
    names: tuple[str, ...]
    marks: tuple[bytes, ...] = ()
    document: bool = False


@dataclass(frozen=True, kw_only=True, eq=False)
class Fixes:
    folder: ProjectFolder | None = None
    fields: tuple[Fields, ...] = ()
    # By table, what holds paths: `column`, `column.field` within JSON, or `column.` for a JSON list of them.
    columns: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    parents: Mapping[str, str] = field(default_factory=dict)  # by table, the column that names a subagent's parent
    # By main table, columns that tell two conversations apart where ids are counted up on each machine.
    # One may then get another id here, which `row` has to write.
    born: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    own_tables: tuple[str, ...] = ()  # a row that is there already is the agent's, and stays as it is
    swept: tuple[str, ...] = ()  # the agent deletes these by age, so they get a new mtime
    whole_lines: tuple[str, ...] = ()  # the agent rejects these if the last line is torn
    markers: tuple[str, ...] = ()  # needed by everything in and below their folder, or lists of conversations
    # Its names for a project depend on the folder on this disk, so they can change although the path does not.
    named_by_disk: bool = False
    forking: Forking | None = None  # None if the agent is not known to open a fork that a sync makes
    # Whether it is known to start, and to list nothing broken, once a conversation's files are gone and all else stays.
    can_offload: bool = False
    hides_rows_without_files: bool = False  # otherwise a conversation that has rows is not offloaded
    read_by_forks: tuple[str, ...] = ()  # side files that a fork's copy of the messages still points at
    untried_slots: tuple[str, ...] = ()  # the roots of an app or extension that the trials of the agent left out
    sign_in: str = ""  # the command that signs in to the agent

    def for_fork(self) -> "Fixes":
        """What holds for an agent that is `restored_like` this one. Its login and its settings are its own."""
        return replace(self, sign_in="", forking=None, can_offload=False)

    def root(self, path: str) -> str:
        """The root that the agent will really read, given the one that a restore would choose."""
        return path

    def path(self, entry: Entry) -> str | None:
        """An entry's path below its root here. None if it has no place on this machine."""
        if self.folder and entry.moved and entry.project:
            return self.folder.renamed(entry.item.path, self.folder.name(entry.project))
        return entry.item.path

    def identity(self, path: str) -> str:
        """The part of a conversation's file's path that stays the same wherever the agent moves it."""
        return self.folder.renamed(path, "") if self.folder else path

    def content(self, entry: Entry, raw: Content) -> Content:
        """A file's bytes with its paths mapped. `raw` itself where nothing can change."""
        matching = (one for one in self.fields if matches((one.pattern,), entry.item.path))
        if not entry.map or not (fields := next(matching, None)):
            return raw
        changes = self.changes(entry, fields)
        if fields.document:
            return lambda: iter((change_fields(whole(raw), changes),))
        return lambda: edit_lines(raw(), lambda line: change_fields(line, changes), fields.marks)

    def changes(self, entry: Entry, fields: Fields) -> Changes:
        return dict.fromkeys(fields.names, path_change(entry))

    def ending(self, entry: Entry, content: Content) -> bytes:
        """What to add to a file as it is written. `is_ending` must recognise it."""
        return b""

    def is_ending(self, data: bytes) -> bool:
        return False

    def merged(self, entry: Entry, stored: Content, present: Content) -> Content | None:
        """Both forms of a rewritten file as one, where it is no declared list and can still be merged."""
        return None

    def held_open(self, entry: Entry) -> str | None:
        """A file that an editor has open for as long as it keeps this one's content in memory."""
        return None

    def is_misplaced(self, entry: Entry) -> bool:
        """Whether it stays in a folder that is named after an unknown project's old path."""
        return False

    def archived(self, entry: Entry) -> Iterator[str]:
        """Files here in which the agent keeps a transcript's earlier forms."""
        return iter(())

    def needs(self, path: str, content: Content) -> Collection[str]:
        """Other conversations without which the one in this file does not open."""
        return ()

    def row(self, entry: Entry, table: str, values: Values) -> Values:
        """A row with its paths mapped."""
        for name in self.columns.get(table, ()) if entry.map else ():
            column, is_json, inner = name.partition(".")
            if isinstance(old := values.get(column), str):
                new = change_fields_in_text(old, {inner: path_change(entry)}) if is_json else entry.map(old)
                values = {**values, column: new}
        return values

    def complete(self, entry: Entry, rows: dict[str, list[Values]]) -> None:
        """Add to a conversation's stored rows, by table, or take from them."""

    def missing_row(self, entry: Entry, table: str, referrer: Values) -> Values | None:
        """A row that another refers to, where neither the database nor the store has it."""
        return None

    def reindex(self, db: sqlite3.Connection, conversation: str) -> None:
        """Bring derived tables in line with a conversation's rows, after a restore or an undo changed those.

        The id is empty for the rows that belong to no conversation.
        """

    def after_write(self, context: Context, written: Collection[str], rewritten: Collection[str]) -> None:
        """Tell the agent about conversations whose files are new, or differ from what it last read."""

    def retention(self, root: str) -> Iterator[tuple[str, str]]:
        """If the agent deletes old conversations from this root: a description of that, and the setting against it."""
        return iter(())


NO_FIXES = Fixes()
"""For an agent that nothing is known of. One that is known to need nothing has its own `Fixes()`."""


@cache
def fixes_for(source: str) -> Fixes:
    own: Fixes | None = load("restore.agents", source, "FIXES")
    if own:
        return own
    declared = built_in_source(source)
    return fixes_for(declared.restored_like).for_fork() if declared and declared.restored_like else NO_FIXES


def fixes_of(entry: Entry) -> Fixes:
    """A restore below a target writes exact copies, so it fixes nothing."""
    return NO_FIXES if entry.planning.request.target else fixes_for(entry.source.id)


def matches(patterns: tuple[str, ...], path: str) -> bool:
    return bool(patterns) and _compiled(patterns).match(path)


def path_change(entry: Entry) -> Callable[[Any], Any]:
    return lambda value: entry.map(value) if isinstance(value, str) else value


def whole(content: Content) -> bytes:
    """All of a file that must be read as one document."""
    data = bytearray()
    for block in content():
        data += block
        if len(data) > _MAX_DOCUMENT:
            raise Refused(f"it is over {_MAX_DOCUMENT >> 20} MiB, too large to adapt", cause=Cause.CANNOT_ADAPT)
    return bytes(data)
