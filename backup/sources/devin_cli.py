"""Devin CLI."""

from backup.agents.declaration import Database, Root, Source, Table, history, instructions
from backup.sources._layouts import file_stem

# `prompt_history` is left out: it repeats the prompts, among the user's own shell commands.
_TABLES = (
    Table("sessions", "id", updated="last_activity_at", project=("working_directory",), main=True),
    Table("message_nodes", "session_id", key=("session_id", "node_id"), reassigned=("row_id",)),
    Table("tool_call_state", "session_id"),
    Table("subagent_heads", "session_id", updated="updated_at"),
)

SOURCE = Source(
    id="devin-cli",
    name="Devin CLI",
    start_with_prompt=("devin", "--"),
    roots=(
        Root("data", places=("{linux,darwin}:DATA/devin", "{darwin,win32}:APP/devin")).containing(
            history("{,cli/}summaries/*.md", conversation=file_stem),
            Database(
                ("cli/{sessions,cli_sessions}.db",), _TABLES, ("refinery_schema_history",), unwanted=("prompt_history",)
            ),
        ),
        Root("config", places=("{linux,darwin}:CONF/devin", "win32:APP/devin")).containing(instructions("AGENTS.md")),
    ),
    instructions=("**/AGENTS.md", ".devin/rules/**/*.md"),
    note="Where it did not record which messages are a subagent's, they show in the parent's, marked as removed.",
)
