"""Shelley."""

from backup.agents.declaration import Database, Root, Source, Table, instructions

_TABLES = (
    Table("conversations", "conversation_id", updated="updated_at", project=("cwd",), main=True),
    Table("messages", "conversation_id"),
)

SOURCE = Source(
    id="shelley",
    name="Shelley",
    roots=(
        Root("data", places=("~/.config/shelley",), credentials=("shelley.json",)).containing(
            instructions("AGENTS.md"), Database(("shelley.db",), _TABLES, credentials=("models",))
        ),
    ),
    instructions=("**/AGENTS.md",),
)
