"""What replay kept out of the index: credentials, and input that it could not use."""

from sqlite3 import Connection

from memory.index.filters import EVERYTHING, Filter, conversations_where, memories_where, time_where
from memory.index.records import IndexedConversation, Secret, Skipped
from memory.index.schema import position_of


def list_secrets(db: Connection, only: Filter = EVERYTHING) -> list[Secret]:
    """Each place where a credential sits, oldest first. A fork's copy is a place of its own."""
    where, values = conversations_where(only)
    during, times = time_where("m.time", only)
    in_memories, memory_values = memories_where(only)
    rows = db.execute(
        f"""SELECT s.kind, s.masked, s.fingerprint, c.source, c.machines, c.id, s.message, c.path, c.project_stored,
                   coalesce(m.time, c.updated), NULL, NULL, c.project_here
            FROM secrets AS s JOIN conversations AS c ON c.number = s.conversation
            LEFT JOIN messages AS m ON m.number = s.message WHERE {where} AND {during}
            UNION
            SELECT s.kind, s.masked, s.fingerprint, c.source, c.machines, NULL, NULL, c.path, c.project, c.updated,
                   c.root, NULL, c.project_here
            FROM secrets AS s JOIN memories AS c ON c.number = s.memory WHERE {in_memories}
            ORDER BY 10, 4, 6, 7""",
        [*values, *times, *memory_values],
    )
    return [
        Secret._make((*row[:4], tuple(row[4].split()), row[5], row[6] and position_of(row[6]), *row[7:]))
        for row in rows
    ]


def count_holders_of_credentials(db: Connection) -> tuple[int, int]:
    """How many conversations have any, and how many memories."""
    conversations, memories = db.execute(
        "SELECT count(DISTINCT conversation), count(DISTINCT memory) FROM secrets"
    ).fetchone()
    return conversations, memories


def list_skips(db: Connection, sources: tuple[str, ...] = ()) -> list[Skipped]:
    rows = db.execute(
        """SELECT coalesce(source, ''), path, reason, serious, sum(count) FROM skips LEFT JOIN units ON number = unit
           GROUP BY 1, 2, 3, 4
           UNION ALL
           SELECT source, '', 'has no reader, so its history is searched only as plain text', 0, 1 FROM readers AS r
           WHERE version = '' AND EXISTS (SELECT 1 FROM units WHERE source = r.source AND name NOT LIKE 'text %')
           ORDER BY 1, 2, 3"""
    )
    return [
        Skipped(source, path, reason, bool(serious), times)
        for source, path, reason, serious, times in rows
        if not sources or source in (*sources, "")
    ]


def skips_of(db: Connection, conversation: IndexedConversation) -> list[Skipped]:
    """What was left out of its transcript. Others' files, such as a subagent's, may have been read along with it."""
    rows = db.execute(
        """SELECT s.path, s.reason, s.serious, s.count FROM conversations AS c CROSS JOIN skips AS s USING (unit)
           WHERE c.number = ? AND NOT EXISTS (
               SELECT 1 FROM conversations AS o WHERE o.unit = c.unit AND o.path <> c.path
                   AND substr(replace(s.path, '\\', '/'), -length(o.path)) = o.path)
           ORDER BY s.count DESC, s.reason""",
        [conversation.number],
    )
    return [Skipped(conversation.source, path, reason, bool(serious), times) for path, reason, serious, times in rows]


def count_credentials(db: Connection, conversation: IndexedConversation) -> int:
    """How many different ones the index has left out of it."""
    query = "SELECT count(DISTINCT fingerprint) FROM secrets WHERE conversation = ?"
    return int(db.execute(query, [conversation.number]).fetchone()[0])
