"""OpenClaw records its workspace in a transcript's first entry, whether that is a line or a row."""

import sqlite3

from restore.fixes import Fields, Fixes


class OpenClaw(Fixes):
    def reindex(self, db: sqlite3.Connection, conversation: str) -> None:
        """A trigger marks each new row of its list as unchecked, and with one such row it lists nothing at all."""
        if db.execute("SELECT 1 FROM pragma_table_info('session_nodes') WHERE name = 'entry_valid'").fetchone():
            db.execute(
                "UPDATE session_nodes SET entry_valid = 1 WHERE entry_valid = 0 AND json_valid(entry_json)"
                " AND json_extract(entry_json, '$.sessionId') = current_session_id"
                " AND json_extract(entry_json, '$.updatedAt') = updated_at"
            )


FIXES = OpenClaw(
    fields=(Fields("agents/*/sessions/*.jsonl{,.reset.*,.deleted.*}", ("cwd",)),),
    columns={"transcript_events": ("event_json.cwd",)},
    own_tables=("session_nodes", "conversations"),
)
