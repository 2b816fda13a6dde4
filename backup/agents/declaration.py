"""What an agent keeps, and where: the types that each module of `backup.sources` declares its agent with.

Patterns are gitignore patterns, anchored at the root, case-insensitive, with `{a,b}` for alternatives.
The usual `extractors` are offered here too, so that one import serves a declaration.
"""

from collections.abc import Callable, Iterable
from typing import Literal

import msgspec

from backup.agents.extractors import Extractor
from backup.agents.extractors import FileProbe as FileProbe
from backup.agents.extractors import first_of as first_of
from backup.agents.extractors import in_file as in_file
from backup.agents.extractors import in_lines as in_lines
from backup.agents.extractors import in_path as in_path
from backup.agents.extractors import named_after_project as named_after_project
from backup.agents.json_lists import JsonList as JsonList
from backup.config import Extra
from backup.store import Kind

CUSTOM_SLOT = "custom"  # of a root that the user declares in the configuration


class Files(msgspec.Struct, frozen=True):
    """One sort of file. Where several match a path, the first decides."""

    kind: Kind
    patterns: tuple[str, ...]
    conversation: Extractor | None = None
    project: Extractor | None = None  # without one, a file has the project of its conversation
    rewritten: bool = False  # replaced whole all the time, so earlier forms are left to git's history
    shared: bool = False  # a log of lines from all conversations, which a restore merges
    derived: bool = False  # the agent rebuilds it, so a differing one at the target is no conflict
    companion: bool = False  # conversations need it, so after a `forget` it comes back with the first new one
    # Lines that a move to another folder rewrites. As chunks of their own, they leave the rest shared.
    first_line_moves: bool = False
    lines_that_move: tuple[bytes, ...] = ()
    listing: JsonList | None = None  # the file is a list of conversations
    only_fields: tuple[str, ...] = ()  # it is a JSON object that also holds settings, so only these are stored
    extra: Extra | None = None  # stored only if the configuration includes this
    added: bool = False  # by the user, so it takes no settings and no database, however wide its patterns are

    @property
    def names_projects(self) -> bool:
        return self.project is not None


class Table(msgspec.Struct, frozen=True):
    name: str
    conversation: str | None = None  # the column that names it; rows without one are shared
    conversation_sql: str | None = None  # an expression instead, where no column does
    key: tuple[str, ...] = ()  # what makes a row the same row in another database; by default the primary key
    reassigned: tuple[str, ...] = ()  # ids that mean something only in one database
    updated: str | None = None  # a column that changes whenever the row does
    project: tuple[str, ...] = ()  # columns, or `column.field` within JSON, best first
    main: bool = False  # a row for each conversation; a database without this table is of an unknown schema
    required: bool = False  # a database without it is reported, and its other tables are stored
    only: tuple[str, ...] = ()  # the allowed values of `only_column`, each exact or a prefix and `*`
    only_column: str = "key"
    lists: tuple[JsonList, ...] = ()  # rows whose `value` is a list of conversations
    without: tuple[str, ...] = ()  # columns that are never read
    columns: tuple[str, ...] = ()  # the only ones that are read, where the others are not known
    restored: bool = True  # False for rows that could start work again
    added: bool = False  # by the user


class Database(msgspec.Struct, frozen=True):
    patterns: tuple[str, ...]
    tables: tuple[Table, ...]  # in an order in which they can be inserted
    bookkeeping: tuple[str, ...] = ()  # tables that are valid only with this database's own schema
    creatable: bool = False  # the agent is known to accept a database made from the stored schema
    # For a database that belongs to one conversation or project as a whole.
    conversation: Extractor | None = None
    project: Extractor | None = None
    # Tables that are known and left out, as for a root. A name may hold `*`.
    credentials: tuple[str, ...] = ()
    unwanted: tuple[str, ...] = ()

    @property
    def names_projects(self) -> bool:
        return self.project is not None or any(table.project for table in self.tables)


class Root(msgspec.Struct, frozen=True):
    """One of an agent's data folders.

    A place starts with `~`, DATA, CONF, STATE, CACHE (the XDG folders), APP (the platform's folder for application
    settings), LOCAL (%LOCALAPPDATA%) or `$VARIABLE`. It may hold `*` and `{a,b}`, and `linux:`, `darwin:` or `win32:`
    in front limits it to that system. The first that applies is where a restore puts things.
    """

    slot: str  # stored with each item, so it never changes
    places: tuple[str, ...] = ()
    files: tuple[Files, ...] = ()
    databases: tuple[Database, ...] = ()
    moved_by: tuple[str, ...] = ()  # the first whose variable is set replaces the places
    added_by: tuple[str, ...] = ()  # each whose variable is set is a root as well
    # Given the path of a place, the folders that the agent's settings name instead. Both are backed up.
    configured: Callable[[str], Iterable[str]] | None = None
    configured_in: str = ""  # the place that it is given instead, where the settings are elsewhere and name the first
    # For each program that can be installed in several ways, such as by Flatpak, the starts of its places.
    installations: tuple[tuple[str, ...], ...] = ()
    former_place: str = ""  # one of the places, which the agent goes on using while the first does not exist
    # Files and folders that are known and left out, beyond those in `left_out`. Whatever else is there is unknown.
    credentials: tuple[str, ...] = ()  # logins, and settings that can hold one: not even the user can add these
    unwanted: tuple[str, ...] = ()  # caches, logs, code and copies
    markers: tuple[str, ...] = ()  # a place found through `*` must hold one of these
    names_file: bool = False  # the variables name one file, which counts as the first pattern here
    relative_to: str = ""  # the place at which such a file's path starts, if it is relative
    in_projects: bool = False  # instead of places: every known project's folder
    never: tuple[str, ...] = ()
    owner: Extractor | None = None  # the project of a file that has no label, asked only to exclude or forget it

    def containing(self, *contents: Files | Database) -> "Root":
        """This folder, with the files and databases to take from it."""
        files = tuple(one for one in contents if isinstance(one, Files))
        databases = tuple(one for one in contents if isinstance(one, Database))
        return msgspec.structs.replace(self, files=self.files + files, databases=self.databases + databases)


class Source(msgspec.Struct, frozen=True):
    id: str
    name: str
    roots: tuple[Root, ...]
    # Instruction files inside projects. `**/NAME` also finds nested ones. All sources' are stored once, together.
    instructions: tuple[str, ...] = ()
    projects: Callable[[str], list[str]] | None = None  # further projects, given the path of one of its roots
    tried: str | None = None  # the version of the real agent that this was tried on
    note: str = ""  # what a user should know, such as why it cannot be searched
    resume: tuple[str, ...] = ()  # the command that reopens a conversation, up to the conversation's id
    # For an agent without a handoff writer: the command that opens an interactive session, up to its first prompt.
    start_with_prompt: tuple[str, ...] = ()
    # How that prompt reaches it. "file" is for an agent that cannot open files, and gets the briefing's path instead.
    # "paste" is for one that takes a prompt only in a mode that runs unattended, so the user has to give it.
    prompt_by: Literal["argument", "stdin", "file", "paste"] = "argument"
    prefers_instructions: tuple[str, ...] = ()  # two file names: it loads the second only where the first is missing
    # How it shows that it has a conversation open, below the root of its transcripts. Without either, a running agent
    # is taken to have every conversation of its working folder open.
    locks: str = ""  # a file that it holds open, with `{id}` for the conversation's
    process_records: str = ""  # a pattern for JSON files with a `pid` and a `sessionId`
    # A fork names another source instead of having a module of its own in `memory.readers` or `restore.agents`.
    reads_like: str | None = None
    restored_like: str | None = None

    @property
    def variable(self) -> str:
        """The environment variable that selects its roots."""
        return f"HANSARD_{self.id.upper().replace('-', '_')}_ROOTS"

    def root(self, slot: str) -> Root | None:
        return next((root for root in self.roots if root.slot == slot), None)


def history(
    *patterns: str,
    conversation: Extractor | None = None,
    project: Extractor | None = None,
    rewritten: bool = False,
    shared: bool = False,
    derived: bool = False,
    companion: bool = False,
    first_line_moves: bool = False,
    lines_that_move: tuple[bytes, ...] = (),
    listing: JsonList | None = None,
    extra: Extra | None = None,
) -> Files:
    return Files(
        Kind.HISTORY,
        patterns,
        conversation,
        project,
        rewritten=rewritten or derived or listing is not None,
        shared=shared,
        derived=derived,
        companion=companion,
        first_line_moves=first_line_moves,
        lines_that_move=lines_that_move,
        listing=listing,
        extra=extra,
    )


def memories(*patterns: str, project: Extractor | None = None) -> Files:
    """Global memories or, given an extractor, a project's."""
    return Files(Kind.MEMORY, patterns, project=project)


def instructions(*patterns: str) -> Files:
    return Files(Kind.INSTRUCTIONS, patterns)
