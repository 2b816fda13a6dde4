"""Omnigent. Its database holds secrets beside the history, and its ids are blobs."""

from backup.agents.declaration import Database, Root, Source, Table

_TABLES = (
    Table("projects"),
    Table("conversations", conversation_sql="lower(hex(id))", updated="updated_at", main=True),
    Table("omnigent_conversation_metadata", conversation_sql="lower(hex(id))", project=("workspace",)),
    Table("conversation_items", conversation_sql="lower(hex(conversation_id))"),
)

SOURCE = Source(
    id="omnigent",
    name="Omnigent",
    roots=(
        Root("data", places=("~/.omnigent",), moved_by=("$OMNIGENT_DATA_DIR",)).containing(
            Database(("chat.db",), _TABLES, credentials=("users",))
        ),
    ),
)
