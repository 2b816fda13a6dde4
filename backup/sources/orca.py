"""Orca, a desktop app that runs other agents and keeps a journal of what they do."""

from backup.agents.declaration import Database, Root, Source, Table

_TABLES = (Table("journal_sessions", "session_id", main=True), Table("journal_rows", "session_id"))

SOURCE = Source(
    id="orca",
    name="Orca",
    roots=(
        Root("data", places=("APP/orca",)).containing(
            Database(("agent-session-journal.db",), _TABLES, credentials=("agent_session_records",))
        ),
    ),
    note="Each session's launch record may hold credentials and is left out, so the app may not list a restored one.",
)
