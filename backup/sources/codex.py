"""Codex CLI."""

import re

from backup.agents.declaration import Database, Root, Source, Table, history, instructions, memories
from backup.agents.extractors import FileProbe, first_of, in_lines, in_path

_THREAD = first_of(in_path(r"([0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})\.jsonl"), in_lines("payload.id"))
_MIGRATIONS = ("_sqlx_migrations",)
_UNWANTED = (
    "{thread_history,turn_metadata}_*.sqlite",  # made from the rollouts, and full of offsets into them
    "{logs,queue}_*.sqlite",
    "{thread-writer-locks,tui-thread-reference-capabilities,vendor_imports,packages,rules,.sandbox*,installation_id}",
    "{slash_command_usage,version,models_cache,.codex-global-state}.json",
)
_BOOKKEEPING = (
    *("backfill_state", "rollout_migration_*", "thread_read_receipts", "session_model_ids", "guardian_review_feedback"),
    *("project_idempotency_keys", "external_agent_config_imports"),
)


def _summarised_project(file: FileProbe) -> str | None:
    """The summary of one thread lies among the global memories, and its header has the thread's folder."""
    header = file.text(file.path).partition("\n\n")[0] if "/rollout_summaries/" in file.path else ""
    found = re.search(r"^cwd: *([^\r\n]+)", header, re.MULTILINE)
    return found[1] if found else None


SOURCE = Source(
    id="codex",
    name="Codex",
    resume=("codex", "resume"),
    locks="thread-writer-locks/{id}.lock",
    tried="0.177.3",
    roots=(
        Root(
            "databases", places=("~/.codex",), moved_by=("$CODEX_SQLITE_HOME", "$CODEX_HOME"), unwanted=_UNWANTED
        ).containing(
            Database(
                ("state_*.sqlite",),
                (
                    Table("projects"),
                    Table("project_roots"),
                    Table("thread_sections"),
                    Table("threads", "id", updated="updated_at", project=("cwd",), main=True),
                    Table("thread_spawn_edges", "child_thread_id"),
                    Table("thread_dynamic_tools", "thread_id"),
                    Table("thread_attachments", "thread_id"),
                ),
                _MIGRATIONS,
                creatable=True,
                credentials=("remote_control_enrollments",),
                unwanted=_BOOKKEEPING,
            ),
            Database(
                ("memories_*.sqlite",),
                # Not `generated_at`: Codex summarises a thread only once it has long been idle.
                (Table("stage1_outputs", "thread_id", updated="source_updated_at"),),
                _MIGRATIONS,
                creatable=True,
                unwanted=("jobs", "consolidation_progress"),
            ),
            Database(
                ("goals_*.sqlite",),
                (Table("thread_goals", "thread_id", updated="updated_at_ms"),),
                _MIGRATIONS,
                creatable=True,
                unwanted=("thread_goal_continuation_deferrals",),
            ),
        ),
        Root(
            "data",
            places=("~/.codex",),
            moved_by=("$CODEX_HOME",),
            never=("{memories,memories_v2}/**/{skills,.codex-baseline}/**",),
            unwanted=_UNWANTED,
            owner=_summarised_project,
        ).containing(
            history(
                "{sessions,archived_sessions}/**/rollout-*.jsonl{,.zst}",
                conversation=_THREAD,
                project=in_lines("payload.cwd"),
                first_line_moves=True,
                lines_that_move=(b'"thread_settings_applied"',),
            ),
            history("session_index.jsonl", "history.jsonl", shared=True),
            history("generated_images/**", conversation=in_path(r"^generated_images/([^/]+)/")),
            memories("{memories,memories_v2}/**/*.md"),
            instructions("AGENTS.md", "AGENTS.override.md", "prompts/*.md"),
        ),
    ),
    instructions=("**/AGENTS.md", "**/AGENTS.override.md"),
    prefers_instructions=("AGENTS.override.md", "AGENTS.md"),
)
