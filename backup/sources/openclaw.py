"""OpenClaw, under its present and former names. Each agent's database holds logins beside the history."""

from backup.agents.declaration import Database, Files, Root, Source, Table, history, instructions, memories
from backup.agents.extractors import in_lines, in_path
from backup.sources._layouts import in_compressed_header

_TABLES = (
    Table("conversations", updated="updated_at"),  # the chats and channels that sessions belong to
    Table("session_nodes", updated="updated_at"),  # each outlives its sessions, so it belongs to none
    # Not `main`: before 2026.8 this database held no history at all.
    Table("session_windows", "session_id", updated="updated_at"),
    Table("session_conversations", "session_id", updated="last_seen_at"),
    Table("transcript_events", "session_id", project=("event_json.cwd",)),
    Table("transcript_event_identities", "session_id"),
    # These two are made from the events, but without them it refuses to resume.
    Table("session_transcript_active_events", "session_id"),
    Table("session_transcript_index_state", "session_id", updated="updated_at"),
    Table("transcript_rewrite_watermarks", "session_id", updated="updated_at"),
    Table("session_transcript_archives", "session_id"),
    Table("session_transcript_cold_archives", "session_id", updated="archived_at"),
    Table("session_transcript_cold_archive_chunks", "session_id"),
)
_DERIVED_OR_LIVE = (
    *("memory_index_*", "session_key_contract"),
    *(
        "*_outbox",
        "*_outcomes",
        "*_pending*",
        "*_stream_events",
        "session_input_completions",
        "conversation_deliveries",
    ),
)


def _workspace(folder: str) -> tuple[Files, ...]:
    return (
        memories(f"{folder}{{MEMORY,USER}}.md", f"{folder}memory/**/*.md"),
        instructions(f"{folder}{{AGENTS,SOUL,IDENTITY,TOOLS}}.md"),
    )


SOURCE = Source(
    id="openclaw",
    name="OpenClaw",
    tried="2026.9.6",
    roots=(
        Root(
            "data",
            places=("~/.openclaw", "~/.openclaw-*", "~/.{clawdbot,moltbot,moldbot,qclaw,kimi_openclaw}"),
            added_by=("$OPENCLAW_STATE_DIR",),
            markers=("agents", "workspace"),
            never=("agents/*/sessions/*.trajectory.jsonl*",),  # a trace of each run, with its configuration
            credentials=("openclaw.json*", "state"),
            unwanted=("workspace*/**", "sandboxes", "browser", "plugin-skills"),
        ).containing(
            history(
                "agents/*/sessions/*.jsonl{,.reset.*,.deleted.*}",
                conversation=in_path(r"([^/]+?)(?:\.checkpoint\.[^/]*)?\.jsonl[^/]*$"),
                project=in_lines("cwd"),
                first_line_moves=True,
            ),
            history("agents/*/sessions/cold/*.jsonl.zst", conversation=in_compressed_header("sessionId")),
            history("agents/*/sessions/sessions.json", rewritten=True),
            *_workspace("workspace*/"),
            Database(
                ("agents/*/agent/openclaw-agent.sqlite",),
                _TABLES,
                ("schema_meta",),
                credentials=("auth_profile_*", "session_suggestions", "cache_entries", "trajectory_*"),
                unwanted=_DERIVED_OR_LIVE,
            ),
        ),
        Root("workspace", moved_by=("$OPENCLAW_WORKSPACE_DIR",), unwanted=("**",)).containing(*_workspace("")),
    ),
)
