"""Kiro's command line and editor. The command line's database also holds its tokens."""

from backup.agents.declaration import (
    Database,
    Root,
    Source,
    Table,
    first_of,
    history,
    in_file,
    in_lines,
    in_path,
    instructions,
)

_in_name = in_path(r"([^/]+)\.\w+$")
_in_folder = in_path(r"/(sess_[^/]+)/")
_workspace = in_file("session.json", "workspacePaths.0")
_editors_workspace = first_of(in_file("{name}", "workspaceDirectory"), in_file("sessions.json", "0.workspaceDirectory"))
_TABLES = (
    Table("conversations_v2", "conversation_id", updated="updated_at", project=("key",)),
    Table(
        "conversations",
        conversation_sql="CASE WHEN json_valid(value) THEN json_extract(value, '$.conversation_id') END",
    ),
)
# In each workspace's folder, the one for what the agent did in each turn.
_EXECUTIONS = "414d1636299d2b9e4ce7e17fb11f63e9"

SOURCE = Source(
    id="kiro",
    name="Kiro",
    start_with_prompt=("kiro-cli", "chat"),
    roots=(
        Root("home", places=("~/.kiro",), credentials=("agents",)).containing(
            history("sessions/cli/*.jsonl", conversation=_in_name),
            history("sessions/cli/*.json", conversation=_in_name, project=in_file("{name}", "cwd"), rewritten=True),
            history("sessions/*/sess_*/messages.jsonl", conversation=_in_folder, project=_workspace),
            history("sessions/*/sess_*/session.json", conversation=_in_folder, project=_workspace, rewritten=True),
            instructions("steering/**/*.md"),
        ),
        Root(
            "cli", places=("darwin:APP/kiro-cli", "win32:LOCAL/kiro-cli", "DATA/kiro-cli"), owner=in_lines("key")
        ).containing(Database(("data.sqlite3",), _TABLES, credentials=("auth_kv", "state"), unwanted=("history",))),
        Root("editor", places=("APP/Kiro/User/globalStorage/kiro.kiroagent",), owner=_editors_workspace).containing(
            history("workspace-sessions/*/sessions.json", f"*/{_EXECUTIONS}/*", rewritten=True),
            history("*/*.chat", "workspace-sessions/*/*.json", conversation=_in_name, rewritten=True),
        ),
    ),
    instructions=(".kiro/steering/**/*.md", "**/AGENTS.md"),
    note="The older editor's records of tool calls are stored but cannot be searched.",
)
