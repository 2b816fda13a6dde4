"""The latest text of memories and instructions. Their earlier versions are in the store."""

from sqlite3 import Connection
from typing import Any

from memory.index.filters import EVERYTHING, Filter, memories_where
from memory.index.records import IndexedMemory

_SELECT = """SELECT number, source, kind, root, path, project, machines, gone, updated, text, project_here
    FROM memories AS c"""


def list_memories(
    db: Connection, only: Filter = EVERYTHING, *, limit: int = -1, offset: int = 0
) -> list[IndexedMemory]:
    """The global ones first, then each project's."""
    where, values = memories_where(only)
    query = f"{_SELECT} WHERE {where} ORDER BY project, source, path, machines LIMIT ? OFFSET ?"
    return list(map(_memory, db.execute(query, [*values, limit, offset])))


def count_memories(db: Connection) -> int:
    return int(db.execute("SELECT count(*) FROM memories").fetchone()[0])


def memory_by_number(db: Connection, number: int) -> IndexedMemory:
    return _memory(db.execute(f"{_SELECT} WHERE number = ?", [number]).fetchone())


def _memory(row: Any) -> IndexedMemory:
    return IndexedMemory._make((*row[:7], bool(row[7]), *row[8:]))
