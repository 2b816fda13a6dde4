"""Muse Code. A session's folder also holds its locks and schedules, which stay behind."""

from backup.agents.declaration import Root, Source, first_of, history, in_lines, in_path

_SESSION = "sessions/*/*/*/*"
_session = in_path(r"^sessions/(?:[^/]+/){3}([^/]+)/")
_project = first_of(in_lines("payload.record.workspace_root"), in_lines("payload.record.cwd"))

SOURCE = Source(
    id="muse-code",
    name="Muse Code",
    start_with_prompt=("muse",),
    prompt_by="paste",
    roots=(
        Root("data", places=("DATA/muse",), unwanted=(f"{_SESSION}/{{cron,goals}}.db",)).containing(
            history(f"{_SESSION}/session.jsonl", conversation=_session, project=_project),
            history(f"{_SESSION}/{{subagent/**/session.jsonl,tool-outputs/**}}", conversation=_session),
        ),
    ),
    instructions=("**/AGENTS.md",),
)
