"""Adds a conversation that no store holds to an agent's files and rows, in a way that an undo can take back."""

import os
import sqlite3
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, closing, suppress
from typing import NamedTuple

from backup.agents.declaration import Source
from backup.context import Context
from backup.errors import HansardError, reason_of
from backup.system import remove_file, replace_file, sync_file
from restore.files.decide import signature
from restore.fixes import fixes_for
from restore.paths.destinations import check_path
from restore.paths.placements import load_placements
from restore.records import Refused
from restore.rows.sql import Shapes, Values, open_to_read, open_to_write
from restore.undo.journal import FileRecord, Journal, sole_restore, with_real_path
from restore.undo.row_changes import rows_owned_by, take_back


class NewRows(NamedTuple):
    database: str
    by_table: Mapping[str, Sequence[Values]]  # in the order in which they can be inserted


class AgentImport(NamedTuple):
    """The agent's own program writes the rows. They are looked up afterwards, for the journal."""

    run: Callable[[], None]
    databases: Callable[[], list[str]]  # those that it may have written to
    other_tables: Mapping[str, str]  # that no backup reads, each with the column that names the conversation


class NewConversation(NamedTuple):
    source: Source
    id: str | None  # None for a file that is not the agent's own
    root: str
    files: Mapping[str, bytes]  # by their paths below the root
    rows: NewRows | None = None
    agent_import: AgentImport | None = None


def add_conversation(context: Context, new: NewConversation) -> None:
    """Either all of it is written or, with an error, none. Nothing that is there is replaced."""
    paths = [os.path.join(new.root, *path.split("/")) for path in new.files]
    try:
        for path in new.files:
            check_path(path)
        with sole_restore(context), ExitStack() as stack:
            db = new.rows and stack.enter_context(closing(open_to_write(new.rows.database, new.source.name)))
            journal = Journal(context, map(os.path.dirname, paths), load_placements(context))
            stack.callback(journal.finish)
            with ExitStack() as on_failure:
                for path, content in zip(paths, new.files.values(), strict=True):
                    _write_file(journal, new, path, content)
                    on_failure.callback(remove_file, path)
                if db and new.rows:
                    _insert_rows(journal, new, new.rows, db)
                if new.agent_import:
                    _import_rows(journal, new, new.agent_import)
                on_failure.pop_all()
    except (Refused, OSError, sqlite3.Error, UnicodeError) as error:
        raise HansardError(f"could not write to {new.root}: {reason_of(error)}", "Nothing was changed.") from None
    if new.id:
        fixes_for(new.source.id).after_write(context, [new.id], ())


def _write_file(journal: Journal, new: NewConversation, path: str, content: bytes) -> None:
    if os.path.lexists(path):
        raise FileExistsError(f"{path} is already there")
    draft = journal.draft_for(path)
    try:
        with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as out:
            out.write(content)
            out.flush()
            sync_file(out.fileno())
        after = signature(draft)
        record = FileRecord(new.source.id, new.id, new.root, path, after, None, is_handoff=True)
        # These paths come from no store, so a link among them is the user's own, and is followed.
        journal.add(with_real_path(record, os.path.relpath(path, new.root)))
        replace_file(draft, path)
    finally:
        remove_file(draft)


def _insert_rows(journal: Journal, new: NewConversation, rows: NewRows, db: sqlite3.Connection) -> None:
    shapes = Shapes(db)
    for table, values in rows.by_table.items():
        # An older database may lack a table or a column. It would then not be the one that these rows were made for.
        if not all(shapes[table].writable.issuperset(row) for row in values):
            raise sqlite3.OperationalError(f"its table {table} is from another version of {new.source.name}")
        for row in values:
            shapes[table].insert(row)
    fixes_for(new.source.id).reindex(db, new.id or "")
    if record := rows_owned_by(shapes, new.source.id, rows.database, new.id or "", _owners(new.source)):
        journal.add(record, durable=True)
    db.execute("COMMIT")


def _import_rows(journal: Journal, new: NewConversation, agent_import: AgentImport) -> None:
    source, id, owners = new.source, new.id or "", {**_owners(new.source), **agent_import.other_tables}
    try:
        agent_import.run()
    except BaseException:
        # An import that fails halfway leaves a conversation that is listed and cannot be used.
        for path in agent_import.databases():
            with suppress(sqlite3.Error, HansardError), closing(open_to_write(path, source.name)) as db:
                if record := rows_owned_by(Shapes(db), source.id, path, id, owners):
                    take_back(Shapes(db), record)
                    db.execute("COMMIT")
        raise
    for path in agent_import.databases():
        with suppress(sqlite3.Error), closing(open_to_read(path)) as db:
            if record := rows_owned_by(Shapes(db), source.id, path, id, owners):
                journal.add(record, durable=True)


def _owners(source: Source) -> dict[str, str]:
    tables = (table for root in source.roots for database in root.databases for table in database.tables)
    return {table.name: table.conversation for table in tables if table.conversation}
