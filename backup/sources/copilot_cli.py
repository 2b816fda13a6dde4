"""GitHub Copilot CLI."""

import re

from backup.agents.declaration import Database, Root, Source, Table, history, instructions
from backup.agents.extractors import FileProbe, field_of, first_of, in_file, in_lines, in_path

_session = in_path(r"^session-state/([^/]+?)(?:\.jsonl$|/)")
_oldest_session = in_path(r"/session_([^/_]+)_\d+\.json$")
_workspace = in_file("workspace.yaml", below=r"session-state/[^/]+")


def yaml_text(value: str) -> str:
    """A YAML scalar of one line."""
    value = value.strip()
    if value.startswith('"'):
        return field_of(f"[{value}]", "0") or ""
    return value[1:-1].replace("''", "'") if value.startswith("'") else value


def _workspace_cwd(file: FileProbe) -> str | None:
    line = re.search(r"^cwd:(.*)", _workspace(file) or "", re.MULTILINE)
    return yaml_text(line[1]) if line else None


_project = first_of(_workspace_cwd, in_lines("data.context.cwd"))

# What the agent searches to recall earlier sessions. It lists and resumes them without it.
_STORE = Database(
    ("session-store.db",),
    (
        Table("sessions", "id", updated="updated_at", project=("cwd",), main=True),
        Table("turns", "session_id", key=("session_id", "turn_index"), reassigned=("id",)),
        Table("checkpoints", "session_id", key=("session_id", "checkpoint_number"), reassigned=("id",)),
        Table("session_files", "session_id", key=("session_id", "file_path"), reassigned=("id",)),
        Table("session_refs", "session_id", key=("session_id", "ref_type", "ref_value"), reassigned=("id",)),
        Table(
            "assistant_usage_events",
            "session_id",
            key=("session_id", "created_at", "agent_id", "input_tokens"),
            reassigned=("id",),
        ),
    ),
    bookkeeping=("schema_version",),
    creatable=True,
)
_TODOS = Database(
    ("session-state/*/session.db",),
    (Table("todos", updated="updated_at"), Table("todo_deps")),
    creatable=True,
    conversation=_session,
    project=_project,
)

SOURCE = Source(
    id="copilot-cli",
    name="Copilot CLI",
    start_with_prompt=("copilot", "--interactive"),
    tried="1.0.102",
    roots=(
        Root("data", places=("~/.copilot",), moved_by=("$COPILOT_HOME",)).containing(
            history("session-state/{*,*/events}.jsonl", conversation=_session, project=_project),
            history(
                "session-state/*/{workspace.yaml,plan.md,checkpoints/*.md,research/*.md,files/*.md}",
                conversation=_session,
                project=_project,
                rewritten=True,
            ),
            history(
                "session-state/*/rewind-file-snapshots/**",
                conversation=_session,
                project=_project,
                extra="file-history",
            ),
            history("history-session-state/session_*.json", conversation=_oldest_session, rewritten=True),
            history("command-history-state{,/*}.json", derived=True),
            instructions("copilot-instructions.md", "instructions/**/*.instructions.md", "agents/*.md"),
            _STORE,
            _TODOS,
        ),
    ),
    instructions=("**/AGENTS.md", ".github/copilot-instructions.md", ".github/instructions/**/*.instructions.md"),
)
