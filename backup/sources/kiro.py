"""Kiro's command line and editor. The command line's database also holds its tokens."""

import re

from backup.agents.declaration import Database, Root, Source, Table, history, instructions
from backup.agents.extractors import FileProbe, first_of, in_file, in_lines, in_path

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
EXECUTIONS = "414d1636299d2b9e4ce7e17fb11f63e9"
_EDITORS = ("APP/Kiro/User/globalStorage/kiro.kiroagent", "~/.kiro-server/data/User/globalStorage/kiro.kiroagent")


def _session_of_execution(file: FileProbe) -> str | None:
    """The field is searched for, since the record can be too long to parse."""
    found = re.search(r'"chatSessionId":\s*"([\w-]+)"', file.text(file.path))
    return found[1] if found else None


SOURCE = Source(
    id="kiro",
    name="Kiro",
    start_with_prompt=("kiro-cli", "chat"),
    roots=(
        Root(
            "home",
            places=("~/.kiro",),
            moved_by=("$KIRO_HOME",),
            unwanted=("sessions/*/sess_*/snapshots",),
            credentials=("agents",),
        ).containing(
            history("sessions/cli/*.jsonl", conversation=_in_name),
            history("sessions/cli/*.json", conversation=_in_name, project=in_file("{name}", "cwd"), rewritten=True),
            history("sessions/*/sess_*/messages.jsonl", conversation=_in_folder, project=_workspace),
            history("sessions/*/sess_*/session.json", conversation=_in_folder, project=_workspace, rewritten=True),
            instructions("{steering,prompts}/**/*.md"),
        ),
        Root(
            "cli", places=("darwin:APP/kiro-cli", "win32:LOCAL/kiro-cli", "DATA/kiro-cli"), owner=in_lines("key")
        ).containing(Database(("data.sqlite3",), _TABLES, credentials=("auth_kv", "state"), unwanted=("history",))),
        Root("editor", places=_EDITORS, owner=_editors_workspace).containing(
            history("workspace-sessions/*/sessions.json", rewritten=True),
            history(f"*/{EXECUTIONS}/*", conversation=_session_of_execution, rewritten=True),
            history("*/*.chat", "workspace-sessions/*/*.json", conversation=_in_name, rewritten=True),
        ),
    ),
    instructions=(".kiro/steering/**/*.md", "**/AGENTS.md"),
    note="It counts credits, so most of its conversations show no tokens.",
)
