"""What the tools did: files read and edited, and commits made."""

from sqlite3 import Connection

from memory.index.conversations import by_number
from memory.index.filters import EVERYTHING, Filter, conversations_where, storable, time_where
from memory.index.records import Commit, IndexedConversation, Touch, TouchedFile
from memory.index.schema import CALL_BITS, CONVERSATION_SHIFT, position_of, span_of

# The file's path, moved from the conversation's recorded folder to that folder here or in the main clone.
_SAME_FILE = """substr(f.path, 1, length(c.project)) = c.project AND ? IN (
    replace(c.project_here || substr(f.path, length(c.project) + 1), '\\', '/'),
    replace(c.project_main || substr(f.path, length(c.project) + 1), '\\', '/'))"""


def files_of(db: Connection, conversation: IndexedConversation) -> list[TouchedFile]:
    """In the order of their first use."""
    rows = db.execute(
        """SELECT path, sum(action = 'read'), sum(action = 'edit') FROM files WHERE call BETWEEN ? AND ?
           GROUP BY path ORDER BY min(call)""",
        span_of(conversation.number),
    )
    return list(map(TouchedFile._make, rows))


def commits_of(db: Connection, conversation: IndexedConversation) -> list[Commit]:
    rows = db.execute(
        "SELECT call, hash, branch, subject FROM commits WHERE call BETWEEN ? AND ? ORDER BY call, rowid",
        span_of(conversation.number),
    )
    return [Commit(position_of(call), *rest) for call, *rest in rows]


def file_history(
    db: Connection, path: str, only: Filter = EVERYTHING, *, edits_only: bool = False, limit: int = 20, offset: int = 0
) -> list[Touch]:
    """The reads and edits of a file, newest first. A relative path matches the end of any path.

    An absolute one also matches the same file of its project, in any clone and on any machine.
    """
    path = storable(path).replace("\\", "/").removeprefix("./")
    where, values = conversations_where(only)
    during, times = time_where("m.time", only)
    ending = path if path.startswith("/") else f"/{path}"
    rows = db.execute(
        f"""SELECT f.call, m.time, f.path, f.action, f.diff, f.call FROM files AS f
            CROSS JOIN messages AS m ON m.number = f.call >> {CALL_BITS} << {CALL_BITS}
            CROSS JOIN conversations AS c ON c.number = f.call >> {CONVERSATION_SHIFT}
            WHERE f.name = ?
              AND (f.path = ? OR substr(replace('/' || f.path, '\\', '/'), -length(?)) = ? OR {_SAME_FILE})
              AND (f.action = 'edit' OR NOT ?) AND NOT m.copy AND {where} AND {during}
            ORDER BY m.time DESC, f.call DESC LIMIT ? OFFSET ?""",
        [path.rpartition("/")[2], path, ending, ending, path, edits_only, *values, *times, limit, offset],
    ).fetchall()
    return [Touch(by_number(db, call >> CONVERSATION_SHIFT), position_of(call), *rest) for call, *rest in rows]


def prompt_before(db: Connection, call: int) -> tuple[int | None, str | None]:
    """The position and text of the prompt whose turn a call is in."""
    query = """SELECT number, text FROM messages LEFT JOIN texts USING (number)
               WHERE messages.number BETWEEN ? AND ? AND role = 'prompt' ORDER BY messages.number DESC LIMIT 1"""
    found = db.execute(query, [span_of(call >> CONVERSATION_SHIFT)[0], call]).fetchone()
    return (position_of(found[0]), found[1]) if found else (None, None)
