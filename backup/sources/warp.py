"""The agent of the Warp terminal. Its database also holds every command that was run there."""

from backup.agents.declaration import Database, Root, Source, Table

_TABLES = (
    Table("agent_conversations", "conversation_id", key=("conversation_id",), reassigned=("id",)),
    Table("agent_tasks", "conversation_id", key=("task_id",), reassigned=("id",), updated="last_modified_at"),
    Table("ai_queries", "conversation_id", key=("exchange_id",), reassigned=("id",), project=("working_directory",)),
)

SOURCE = Source(
    id="warp",
    name="Warp",
    roots=(
        Root(
            "data",
            places=(
                "linux:STATE/warp-terminal",
                "darwin:~/Library/Group Containers/2BBY89MBSN.dev.warp"
                "/Library/Application Support/dev.warp.Warp-Stable",
                "win32:LOCAL/warp/Warp/data",
            ),
        ).containing(Database(("warp.sqlite",), _TABLES, credentials=("mcp_*",), unwanted=("commands", "blocks"))),
    ),
    instructions=("**/WARP.md", "**/AGENTS.md"),
    note="Only its prompts can be searched. Its replies are stored as they are, in protobuf.",
)
