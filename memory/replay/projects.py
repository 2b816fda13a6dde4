"""Gives every conversation and memory its project's identity, so that no query has to work that out."""

import json
from sqlite3 import Connection

from backup.identity.known import KnownProjects
from backup.paths import is_within
from memory.index.filters import project_key, storable

_COLUMNS = "project_id, project_stored, project_here, project_main"


def update_projects(db: Connection, known: KnownProjects) -> None:
    """All are looked at, since a new clone or mapping changes the old ones too. Only what differs is written."""
    paths: set[tuple[str, str | None, str | None]] = set()
    for table, own_project in (("conversations", "own_project"), ("memories", "project")):
        groups = db.execute(
            f"""SELECT places, project, {own_project}, {_COLUMNS}, group_concat(number) FROM {table}
                GROUP BY 1, 2, 3, 4, 5, 6, 7"""
        )
        for places, project, own, *before, numbers in groups.fetchall():
            after: list[str | None] = [None] * len(before)
            machine, stored = _place(json.loads(places), known.this, project, own)
            if stored:
                identity = known.identify(machine, stored)
                key = storable(identity.key)
                after = [key, storable(stored), storable(identity.folder), storable(identity.main)]
                paths.update((key, project_key(storable(path)), None) for path in identity.paths)
                paths.update((key, None, storable(name)) for name in identity.names)
            if after != before:
                statement = f"UPDATE {table} SET ({_COLUMNS}) = (?, ?, ?, ?) WHERE number = ?"
                db.executemany(statement, ((*after, number) for number in numbers.split(",")))
    repositories = {
        (storable(name), clone.remote and storable(clone.remote), clone.root_commit and storable(clone.root_commit))
        for name, clone in known.repositories.items()
    }
    for table, rows in (("project_paths", paths), ("repositories", repositories)):
        if rows != set(db.execute(f"SELECT * FROM {table}")):
            db.execute(f"DELETE FROM {table}")
            db.executemany(f"INSERT INTO {table} VALUES (?, ?, ?)", sorted(rows, key=repr))


def _place(places: list[list[str]], this: str, project: str | None, own: str | None) -> tuple[str, str | None]:
    """This machine's copy if it has one, with the folder that the copy is stored under.

    The reader's `project` is often still the folder in which a conversation began, on another machine. But it can also
    be more exact than the store, or come from a list of conversations that is newer than the transcript's `own` word.
    """
    machine, stored = next((place for place in places if place[0] == this), places[0])
    is_better = not stored or is_within(project or "?", stored) or (len(places) == 1 and stored == own)
    return machine, project if is_better else stored
