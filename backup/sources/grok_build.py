"""Grok Build, and the grok-dev client that shares its folder."""

from backup.agents.declaration import Database, Root, Source, Table, history, instructions, memories
from backup.agents.extractors import first_of, in_file, in_path
from backup.sources._layouts import unknown_project

_session = in_path(r"^sessions/[^/]+/([^/]+)/")
_named_folder = in_file(".cwd", below=r"sessions/[^/]+")
_project = first_of(in_file("summary.json", "info.cwd"), _named_folder)
_GROK_DEV = (
    Table("workspaces"),
    Table("sessions", "id", updated="updated_at", project=("cwd_last",)),
    Table("messages", "session_id"),
)

SOURCE = Source(
    id="grok-build",
    name="Grok Build",
    start_with_prompt=("grok", "--"),
    roots=(
        Root("data", places=("~/.grok",), moved_by=("$GROK_HOME",)).containing(
            history("sessions/*/*/{updates,chat_history,rewind_points}.jsonl", conversation=_session, project=_project),
            history("sessions/*/*/{summary,plan,signals}.json", conversation=_session, rewritten=True),
            history("sessions/*/*/{compaction_checkpoints,subagents}/**", conversation=_session),
            history("sessions/*/.cwd", project=_named_folder, rewritten=True, companion=True),
            memories("memory/MEMORY.md"),
            memories("memory/*/**/*.md", project=unknown_project),
            instructions("{AGENTS,GROK}.md", "rules/**/*.md"),
            Database(("grok.db",), _GROK_DEV),
        ),
    ),
    instructions=("**/AGENTS.md", ".grok/GROK.md"),
)
