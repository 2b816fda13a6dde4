"""Crush's database follows its project, and holds no path that it needs."""

import sqlite3

from restore.fixes import Fields, Fixes


class Crush(Fixes):
    def reindex(self, db: sqlite3.Connection, conversation: str) -> None:
        """A trigger counts each merged message, though the session's row came with its count."""
        (messages,) = db.execute("SELECT count(*) FROM messages WHERE session_id = ?", [conversation]).fetchone()
        db.execute(
            "UPDATE sessions SET message_count = :messages WHERE id = :id AND message_count != :messages",
            {"id": conversation, "messages": messages},
        )


FIXES = Crush(
    fields=(Fields("projects.json", ("projects.path", "projects.data_dir"), document=True),),
    parents={"sessions": "parent_session_id"},
)
