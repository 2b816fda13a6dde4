"""Forge: a row for each conversation, which holds all of it."""

from backup.agents.declaration import Database, Root, Source, Table, instructions
from backup.sources._layouts import path_after

_CONVERSATIONS = Table("conversations", "conversation_id", updated="updated_at", main=True)

SOURCE = Source(
    id="forge",
    name="Forge",
    roots=(
        Root("data", places=("~/.forge",), owner=path_after("<current_working_directory>")).containing(
            instructions("AGENTS.md"), Database((".forge.db",), (_CONVERSATIONS,))
        ),
    ),
    instructions=("**/AGENTS.md",),
)
