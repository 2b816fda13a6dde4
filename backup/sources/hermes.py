"""Hermes Agent. Each profile is a whole home of its own."""

from backup.agents.declaration import Database, Root, Source, Table, history, in_path, instructions, memories

_HOME = "{,profiles/*/}"
_session = in_path(r"/(?:session_)?([^/]+)\.jsonl?$")
_TABLES = (
    Table("system_prompts"),
    Table("sessions", "id", project=("cwd", "git_repo_root"), main=True),
    Table("messages", "session_id", key=("session_id", "timestamp", "role"), reassigned=("id",)),
    Table("session_model_usage", "session_id", updated="last_seen"),
)

SOURCE = Source(
    id="hermes",
    name="Hermes Agent",
    start_with_prompt=("hermes", "chat", "--query"),
    tried="0.19.0",
    roots=(
        Root(
            "data",
            places=("{linux,darwin}:~/.hermes", "win32:LOCAL/hermes", "win32:~/.hermes"),
            added_by=("$HERMES_HOME",),  # which may name just one profile
            credentials=(f"{_HOME}sessions/request_dump_*",),
            unwanted=("hermes-agent", f"{_HOME}{{sandboxes,checkpoints}}"),
        ).containing(
            history(f"{_HOME}sessions/*.jsonl", conversation=_session),
            # The other JSON files here include dumps of failed requests, with their headers.
            history(f"{_HOME}sessions/session_*.json", conversation=_session, rewritten=True),
            history(f"{_HOME}pastes/*.txt"),  # A prompt may hold only the name of a long paste.
            memories(f"{_HOME}memories/*.md"),
            instructions(f"{_HOME}SOUL.md"),
            Database(
                (f"{_HOME}state.db",),
                _TABLES,
                ("schema_version",),
                creatable=True,
                unwanted=("gateway_routing", "state_meta"),
            ),
        ),
    ),
    instructions=(".hermes.md", "HERMES.md", "**/AGENTS.md"),
    note="History that it keeps in PostgreSQL is not stored.",
)
