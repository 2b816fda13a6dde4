"""The project's memories and instruction files that the source's agent loads and the target will not."""

import os
import posixpath
from collections.abc import Collection
from sqlite3 import Connection
from typing import NamedTuple

from backup.agents.allowlist import Patterns
from backup.agents.declaration import Source
from backup.paths import is_within
from backup.projects import repository_top
from backup.sources import PROJECT
from memory.index.records import IndexedConversation


class UnloadedFile(NamedTuple):
    path: str
    is_here: bool  # Otherwise only the store has it, and the path is as it was recorded.


def unloaded_files(
    db: Connection, one: IndexedConversation, source: Source | None, target: Source, folder: str
) -> list[UnloadedFile]:
    """`folder` is where the project is on this machine."""
    if source is None or source.id == target.id or not one.project:
        return []
    query = "SELECT source, root, path, project FROM memories WHERE source IN (?, ?) AND project > '' AND NOT gone"
    rows = db.execute(query, [source.id, PROJECT]).fetchall()
    # What lies at the top of a repository applies in the folders below it too.
    rows = [row for row in rows if is_within(one.project, row[3]) or is_within(folder, row[3])]
    top = repository_top(folder) or folder
    in_project = {path for owner, _, path, _ in rows if owner == PROJECT}
    present = {path for path in in_project if os.path.isfile(os.path.join(top, path))}
    instructions = sorted(_loaded(source, present) - _loaded(target, present))
    found = [UnloadedFile(os.path.join(top, *path.split("/")), True) for path in instructions]
    memories: dict[str, UnloadedFile] = {}
    for root, path in sorted((root, path) for owner, root, path, _ in rows if owner != PROJECT):
        location, name = os.path.join(root, *path.split("/")), posixpath.basename(path)
        if name not in memories or not memories[name].is_here:  # Several machines may each have a copy.
            memories[name] = UnloadedFile(location, os.path.isfile(location))
    return found + list(memories.values())


def _loaded(source: Source, paths: Collection[str]) -> set[str]:
    loaded = set(filter(Patterns(source.instructions).match, paths))
    if source.prefers_instructions:
        preferred, fallback = source.prefers_instructions
        folders = (posixpath.dirname(path) for path in paths if posixpath.basename(path) == preferred)
        loaded -= {posixpath.join(folder, fallback) for folder in folders}
    return loaded
