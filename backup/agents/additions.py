"""The paths and tables that the user has added to this machine's allowlists.

They have a file of their own beside the configuration, because an older Hansard refuses a configuration with a key
that it does not know, and would stop backing up. Nothing in a store ever gets into that file.
"""

import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from msgspec import field
from msgspec.structs import replace

from backup.agents.allowlist import Allowlist
from backup.agents.custom import own_files_in
from backup.agents.declaration import Database, Files, Root, Source, Table
from backup.agents.extractors import FileProbe, first_of, in_lines, in_path
from backup.agents.left_out import LeftOut, table_left_out_as
from backup.config import Section, check_section, editing_config, mistake, read_toml
from backup.context import Context
from backup.store import Kind

_HEADING = "Paths and tables that are backed up besides the built-in ones, by agent and folder."
_PROJECT_COLUMNS = ("cwd", "directory", "working_dir", "working_directory", "workspace_dir")
_UUID = r"([0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})"
_conversation = first_of(in_lines("sessionId"), in_lines("session_id"), in_path(_UUID))


class Addition(NamedTuple):
    source: str
    slot: str
    pattern: str  # below the root, with `*` and `?`: of files, of folders, or of the table's database
    table: str | None = None


class _InRoot(Section, frozen=True):
    paths: tuple[str, ...] = ()
    tables: dict[str, tuple[str, ...]] = field(default_factory=dict)  # by database


def is_valid_pattern(pattern: str) -> bool:
    """Whether it stays below its root, and names something there rather than everything."""
    is_plain = not re.search(r"[\x00-\x1f\[\]{}\\]", pattern) and not {"", ".", ".."} & set(pattern.split("/"))
    return is_plain and bool(pattern.strip("*?/ "))


def load_additions(file: Path) -> list[Addition]:
    found = []
    for source, roots in (read_toml(file) or {}).items():
        for slot, value in check_section(file, roots, dict[str, Any], source).items():
            listed = check_section(file, value, _InRoot, source, slot)
            found += [Addition(source, slot, pattern) for pattern in listed.paths]
            found += [Addition(source, slot, path, name) for path, names in listed.tables.items() for name in names]
    for one in found:
        if not is_valid_pattern(one.pattern):
            keys = (one.source, one.slot, "tables" if one.table else "paths")
            raise mistake(file, keys, f'holds "{one.pattern}", which is no path such as "transcripts/*.jsonl"')
    return list(dict.fromkeys(found))


def save_additions(file: Path, additions: Iterable[Addition]) -> None:
    """Make the file list exactly these, and leave alone the lines that it has for them already."""
    import tomlkit

    had, wanted = load_additions(file), list(dict.fromkeys(additions))
    with editing_config(file) as document:
        if not document.body:
            document.add(tomlkit.comment(_HEADING))
        for one in (one for one in wanted if one not in had):
            holder = document.setdefault(one.source, tomlkit.table(True)).setdefault(one.slot, {})
            names = holder.setdefault("tables", {}).setdefault(one.pattern, []) if one.table else None
            (holder.setdefault("paths", []) if names is None else names).append(one.table or one.pattern)
        for one in (one for one in had if one not in wanted):
            keys = ("tables", one.pattern) if one.table else ("paths",)
            _remove(document, (one.source, one.slot, *keys), one.table or one.pattern)


def _remove(holder: Any, keys: tuple[str, ...], value: str) -> None:
    """Take a value out of a nested list, along with whatever that leaves empty."""
    if keys:
        _remove(holder[keys[0]], keys[1:], value)
        if not holder[keys[0]]:
            del holder[keys[0]]
    while not keys and value in holder:
        holder.remove(value)


def with_additions(context: Context, sources: Mapping[str, Source]) -> dict[str, Source]:
    """An addition for an agent or a folder that this version does not know has no effect."""
    widened = dict(sources)
    for one in load_additions(context.additions_file):
        if (source := widened.get(one.source)) and (root := source.root(one.slot)):
            widen = _with_table if one.table else _with_path
            widened[source.id] = replace(source, roots=tuple(widen(context, source, root, one)))
    return widened


def _with_path(context: Context, source: Source, root: Root, addition: Addition) -> Iterator[Root]:
    pattern = addition.pattern
    declared = [rule.project for rule in root.files if rule.project and not rule.added]

    def project(file: FileProbe) -> str | None:
        """An exclusion needs it. The agent's own extractors come first, as they know about moved projects."""
        return file.ask(first_of(*(declared if "/" in file.path else ()), in_lines("cwd"), in_lines("payload.cwd")))

    documents = (f"{pattern}/**/*.{{json,md}}", *[pattern] * pattern.lower().endswith((".json", ".md")))
    rules = (
        Files(Kind.HISTORY, documents, _conversation, project, rewritten=True, added=True),
        Files(Kind.HISTORY, (pattern, f"{pattern}/**"), _conversation, project, added=True),
    )
    never = dict.fromkeys((*root.never, *own_files_in(context, source, root)))
    wider = replace(root, files=(*root.files, *rules), never=tuple(never))
    # In a project, a pattern would take the user's own files.
    return (wider if one is root and not root.in_projects else one for one in source.roots)


def _with_table(context: Context, source: Source, root: Root, addition: Addition) -> Iterator[Root]:
    assert addition.table
    was = database_of(root, addition.pattern)
    taken = {name.lower() for name in (*(table.name for table in was.tables), *was.bookkeeping)}
    if addition.table.lower() in taken or table_left_out_as(was, addition.table) is LeftOut.CREDENTIAL:
        yield from source.roots
        return
    # A renamed table keeps the columns that its forerunner had left out.
    without = tuple(dict.fromkeys(name for table in was.tables for name in table.without))
    table = Table(addition.table, project=() if was.conversation else _PROJECT_COLUMNS, without=without, added=True)
    wider = replace(was, tables=(*was.tables, table))
    for one in source.roots:
        databases = tuple(wider if database is was else database for database in one.databases)
        yield replace(one, databases=(*databases, wider) if one is root and was not in root.databases else databases)


def database_of(root: Root, pattern: str) -> Database:
    """The rule that covers a database, so that an addition follows it to its next name. Or else an empty one."""
    rule = root.databases[0] if root.names_file and root.databases else Allowlist(root).rule_for(pattern)
    return rule if isinstance(rule, Database) else Database((pattern,), ())
