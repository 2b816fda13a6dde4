"""From a path and a table, as the user names them, to an addition to an allowlist, or to the reason against it."""

import glob
import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from enum import Enum, auto
from pathlib import Path
from typing import NamedTuple

from backup.agents.additions import Addition, database_of, is_valid_pattern, load_additions
from backup.agents.allowlist import Allowlist, Patterns, as_pattern
from backup.agents.custom import own_files_in
from backup.agents.declaration import Database, Files, Table
from backup.agents.history_signs import columns_of, with_guessed_columns
from backup.agents.left_out import LeftOut, is_database_file, table_left_out_as
from backup.agents.roots import FoundRoot, candidate_roots
from backup.capture.unknown_tables import is_sqlite, open_unknown, plain_tables
from backup.context import Context
from backup.errors import HansardError, reason_of
from backup.sources import agent_sources


class Verdict(Enum):
    NEW = auto()
    ADDED_BEFORE = auto()
    BUILT_IN = auto()
    # The rest are refusals.
    NO_AGENT = auto()
    TOO_WIDE = auto()
    CREDENTIAL = auto()
    NEVER_STORED = auto()
    NEEDS_INCLUDE = auto()
    NEEDS_TABLE = auto()
    NO_DATABASE = auto()


class AdditionRequest(NamedTuple):
    location: str
    table: str | None
    verdict: Verdict
    addition: Addition | None = None
    exists: bool = True  # on a new machine it comes only with the restore
    is_shared: bool = False  # a table in which no column names a conversation
    detail: str = ""  # what the configuration would have to include


class _Place(NamedTuple):
    found: FoundRoot
    pattern: str  # below the root


def request_addition(context: Context, typed: str, table: str | None = None) -> AdditionRequest:
    location = os.path.abspath(os.path.expanduser(typed))
    if not (places := _places(context, location, is_database=table is not None)):
        return AdditionRequest(location, table, Verdict.NO_AGENT)
    found, pattern = places[0]
    if not is_valid_pattern(pattern):
        return AdditionRequest(location, table, Verdict.TOO_WIDE)
    request = AdditionRequest(location, table, Verdict.NEW, Addition(found.source.id, found.root.slot, pattern, table))
    matches = glob.glob(location.replace("[", "[[]"), include_hidden=True)
    try:
        request = _for_table(request, places[0], matches) if table else _for_path(context, request, places, matches)
    except (OSError, sqlite3.Error) as error:
        raise HansardError(f"could not read {location}: {reason_of(error)}", "Nothing was changed.") from None
    return request


def additions_at(context: Context, typed: str) -> list[Addition]:
    """The additions of exactly this path or pattern, and of the tables of the database that it names."""
    location, found = os.path.abspath(os.path.expanduser(typed)), []
    places = _places(context, location, is_database=True)
    for one in load_additions(context.additions_file):
        for root, pattern in (
            (place.found.root, place.pattern) for place in places if place.found.source.id == one.source
        ):
            is_same_database = bool(one.table) and database_of(root, one.pattern) == database_of(root, pattern)
            if root.slot == one.slot and (one.pattern.lower() == pattern.lower() or is_same_database):
                found.append(one)
    return found


def location_here(context: Context, addition: Addition) -> str | None:
    """None if this version knows no such agent or folder. In a project, the path starts at the project."""
    source = agent_sources(context).get(addition.source)
    if not source or not (root := source.root(addition.slot)):
        return None
    folders = [found.path for found in candidate_roots(context, source) if found.root is root]
    return os.path.join(
        next(filter(os.path.isdir, folders), folders[0] if folders else ""), *addition.pattern.split("/")
    )


def _for_path(context: Context, request: AdditionRequest, places: list[_Place], matches: list[str]) -> AdditionRequest:
    found, pattern = places[0]
    path = f"{pattern}/" if matches and all(map(os.path.isdir, matches)) else pattern
    allowlists = [Allowlist(place.found.root) for place in places]
    rules = (allowlist.rule_for(pattern) for allowlist in allowlists if path == pattern)
    rule = next(filter(None, rules), None)
    if isinstance(rule, Files) and rule.extra and rule.extra not in context.config.include:
        return request._replace(verdict=Verdict.NEEDS_INCLUDE, detail=rule.extra)
    if isinstance(rule, Files):
        return request._replace(verdict=Verdict.ADDED_BEFORE if rule.added else Verdict.BUILT_IN)
    spellings = [path] if matches else [pattern, f"{pattern}/"]
    if any(allowlist.left_out_as(one) is LeftOut.CREDENTIAL for allowlist in allowlists for one in spellings):
        return request._replace(verdict=Verdict.CREDENTIAL)
    ours = Patterns(own_files_in(context, found.source, found.root))
    if ours.match(path) or any(allowlist.forbids(path) for allowlist in allowlists):
        return request._replace(verdict=Verdict.NEVER_STORED)
    is_one_file = len(matches) == 1 and os.path.isfile(matches[0])
    if rule or is_database_file(os.path.basename(request.location)) or (is_one_file and is_sqlite(matches[0])):
        return request._replace(verdict=Verdict.NEEDS_TABLE)
    is_added = request.addition in load_additions(context.additions_file)
    return request._replace(verdict=Verdict.ADDED_BEFORE if is_added else Verdict.NEW, exists=bool(matches))


def _for_table(request: AdditionRequest, place: _Place, matches: list[str]) -> AdditionRequest:
    assert request.table and request.addition
    root, name, allowlist = place.found.root, request.table, Allowlist(place.found.root)
    database = database_of(root, place.pattern)
    files = [path for path in matches if os.path.isfile(path) and is_sqlite(path)]
    if (matches and not files) or isinstance(allowlist.rule_for(place.pattern), Files):
        return request._replace(verdict=Verdict.NO_DATABASE)
    if not database.tables and allowlist.left_out_as(place.pattern) is LeftOut.CREDENTIAL:
        return request._replace(verdict=Verdict.CREDENTIAL)
    if allowlist.forbids(place.pattern):
        return request._replace(verdict=Verdict.NEVER_STORED)
    for table in (*database.tables, *map(Table, database.bookkeeping)):
        if table.name.lower() == name.lower():
            return request._replace(verdict=Verdict.ADDED_BEFORE if table.added else Verdict.BUILT_IN)
    found, columns = next(_tables_named(name, database, files), (Table(name), []))
    if table_left_out_as(database, name, columns) is LeftOut.CREDENTIAL:
        return request._replace(verdict=Verdict.CREDENTIAL)
    is_shared = bool(columns) and not found.conversation and not database.conversation
    return request._replace(
        addition=request.addition._replace(table=found.name), exists=bool(columns), is_shared=is_shared
    )


def _tables_named(name: str, database: Database, files: list[str]) -> Iterator[tuple[Table, list[str]]]:
    """The table, as each database spells it, with its columns."""
    for file in files:
        with closing(open_unknown(os.path.realpath(file))) as db:
            tables = [Table(one, added=True) for one in plain_tables(db) if one.lower() == name.lower()]
            found = [(with_guessed_columns(db, database, table), columns_of(db, table.name)) for table in tables]
        yield from found


def _places(context: Context, location: str, *, is_database: bool) -> list[_Place]:
    """The innermost roots that hold a location, the one that suits it best first."""
    places = list(_all_places(context, Path(location), is_database))
    depth = min((len(Path(place.pattern).parts) for place in places), default=0)

    def suits(place: _Place) -> tuple[bool, bool]:
        root = place.found.root
        if is_database:
            return bool(database_of(root, place.pattern).tables), bool(root.databases)
        return any(rule.conversation for rule in root.files), bool(root.files)

    return sorted((place for place in places if len(Path(place.pattern).parts) == depth), key=suits, reverse=True)


def _all_places(context: Context, location: Path, is_database: bool) -> Iterator[_Place]:
    for source in agent_sources(context).values():
        for found in candidate_roots(context, source):
            if found.only_file:
                if is_database and found.root.databases and location == Path(found.path, found.only_file):
                    yield _Place(found, found.root.databases[0].patterns[0])
            elif not context.home.is_relative_to(found.path):
                folders = filter(location.is_relative_to, dict.fromkeys((found.path, os.path.realpath(found.path))))
                yield from (_Place(found, as_pattern(location.relative_to(one).as_posix())) for one in folders)
        for root in (root for root in source.roots if is_database and root.in_projects):
            for project in location.parents:
                path = location.relative_to(project).as_posix()
                if isinstance(Allowlist(root).rule_for(path), Database):
                    yield _Place(FoundRoot(source, root, str(project), ""), path)
