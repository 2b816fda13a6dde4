"""Piebald. Its rows refer to each other by numbers that would mean other chats in another database."""

from backup.agents.declaration import Database, Root, Source, Table

_NAMES = (
    *("projects", "chats", "messages", "message_parts", "message_part_text", "message_part_tool_call"),
    *("message_content_nodes", "message_node_text"),
)

SOURCE = Source(
    id="piebald",
    name="Piebald",
    roots=(
        Root("data", places=("linux:DATA/piebald", "{darwin,win32}:APP/piebald")).containing(
            Database(("app.db",), tuple(Table(name, restored=False) for name in _NAMES))
        ),
    ),
    note="Its rows cannot be searched except as plain text, and come back only as a separate database, with "
    "`hansard restore --target`.",
)
