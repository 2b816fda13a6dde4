"""TeleAgent, a desktop app with a database of opencode's tables for each account."""

from backup.agents.declaration import Root, Source
from backup.sources._layouts import opencode_database

SOURCE = Source(
    id="teleagent",
    name="TeleAgent",
    reads_like="opencode",
    restored_like="zcode",
    roots=(
        Root("data", places=("DATA/TeleAgent",), moved_by=("$TELEAGENT_HOME",)).containing(
            opencode_database("users/*/teleagent.db")
        ),
    ),
)
