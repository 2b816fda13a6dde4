"""MiniMax Code. Its CLI and its desktop app share one runtime and one root."""

import base64
import os
from collections.abc import Iterator
from itertools import product

from backup.agents.declaration import Database, Root, Source, Table, history, instructions, memories
from backup.agents.extractors import FileProbe, first_of, in_file, in_path

_SESSION = "v2/sessions/*/*/*/*"
_OLD = "{v2/chats,local-runtime}"
_ = "local_runtime_"


def _in_folder_name(file: FileProbe) -> str | None:
    encoded = in_path(r"(?:^|/)(?:[\d-]+-)?session_([\w-]+)/")(file)
    return base64.urlsafe_b64decode(encoded + "==").decode() if encoded else None


def _chosen_in_the_desktop_app(applications: str) -> Iterator[str]:
    """Its settings can move the root. They also hold its login, so only this field is read and nothing is stored."""
    chosen = in_file("{name}", "config.localRuntimeDataParentDir")
    for app, region in product(("MiniMax Code", "MiniMax", "MiniMax Agent"), ("-cn", "")):
        parent = FileProbe(applications, f"{app}/minimax-agent{region}-config.json").ask(chosen)
        if parent and os.path.isabs(parent.strip()):
            yield os.path.join(parent.strip(), ".minimax")


# The folder's name is cut at 180 characters, so the manifest comes first.
_session = first_of(in_file("manifest.json", "sessionId", below=r"v2/sessions(/[^/]+){4}"), _in_folder_name)
_attached_to = first_of(in_file("{name}.asset.json", "sessionId"), in_file("{name}", "sessionId"))

_TABLES = (
    Table(
        f"{_}sessions",
        "session_id",
        reassigned=("project_id",),
        updated="updated_at_ms",
        project=("project_workspace_dir", "workspace_dir", "record_json.workspaceDir"),
        main=True,
    ),
    Table(f"{_}message_rows", "session_id", key=("session_id", "msg_id"), reassigned=("id",)),
    Table(f"{_}token_usage", "session_id", key=("session_id", "turn_id", "ts"), reassigned=("id",)),
    Table(f"{_}session_agent_definitions", "session_id"),
    Table(f"{_}task_session_bindings", "session_id"),
    Table(
        f"{_}session_assets",
        "session_id",
        key=("session_id", "msg_id", "asset_key"),
        reassigned=("id",),
        updated="updated_at_ms",
    ),
    Table("session_resources", "session_id", updated="updated_at_ms"),
    Table("session_turn_resources", "session_id"),
    Table(f"{_}pi_history_rows", "session_id", key=("session_id", "created_at_ms", "role"), reassigned=("id",)),
    Table(f"{_}messages", "session_id"),
    Table(f"{_}turn_diffs", "session_id", updated="updated_at_ms"),
    Table(f"{_}thread_goals", "session_id", updated="updated_at_ms"),
    Table(f"{_}v2_goals", "session_id", updated="updated_at_ms"),
    Table(f"{_}session_sidechats", "side_session_id"),
    Table(f"{_}v2_session_merge_requests", "session_id"),
    Table(f"{_}v2_memory_scopes", updated="updated_at_ms"),
    Table(f"{_}v2_memory_session_states", "session_id", updated="updated_at_ms"),
    Table(f"{_}communication_messages", "to_session"),
    Table(f"{_}query_view_states", "session_id", updated="updated_at_ms"),
    Table(f"{_}canvas_documents", "session_id", updated="updated_at_ms"),
    Table(f"{_}canvas_asset_references", "session_id"),
    Table(f"{_}pi_history_file_migrations", "session_id"),
    Table(f"{_}message_row_migrations", "session_id"),
    Table(f"{_}pi_history_row_migrations", "session_id"),
    Table(f"{_}legacy_migrations", "local_session_id"),
    # Restoring these could revive a schedule.
    Table(f"{_}v2_cron_definitions", updated="updated_at_ms", restored=False),
    Table(f"{_}v2_cron_runs", "session_id", restored=False),
    Table(f"{_}cron_session_history", "session_id", restored=False),
)
_BOOKKEEPING = tuple(
    f"{_}{name}"
    for name in (
        "v2_schema_migrations",
        "schema_migrations",
        "session_schema_migrations",
        "project_migrations",
        "owner_migrations",
        "v2_data_layout_migrations",
        "cron_legacy_imports",
        "cron_data_migrations",
        "queue_row_migrations",
    )
)
_SETTINGS = (
    *("agents", "extension_preview_consents"),
    *(f"{_}{name}" for name in ("agents", "crons", "file_api_uploads", "liveboard_state", "plugin_*")),
    *(f"{_}{name}" for name in ("share_installation", "session_file_syncs")),
)
# Rebuilt by the agent, or work under way, which a restore would start again.
_DERIVED_OR_LIVE = (
    *(
        f"{_}{name}"
        for name in ("projects", "*_watermarks", "*_revisions", "session_*_state", "queue*", "turn_ingress*")
    ),
    *(f"{_}{name}" for name in ("turn_diff_*", "canvas_operations", "background_task*", "v2_scheduler_jobs")),
    *(f"{_}{name}" for name in ("message_search_*", "workspace_indexing_*", "ppt_preview_*", "session_clio_*")),
    *(f"{_}{name}" for name in ("skill_usage", "task_suggestion*", "miniapp_creations", "v2_session_auto_resume")),
    *(f"{_}v2_{name}" for name in ("goal_requests", "goal_token_charges", "agent_legacy_history_notice_repair")),
    *(f"{_}v2_memory_{name}" for name in ("baseline_files", "capture_attempts", "execution_*")),
    "questionnaire_requests",
)
# The earliest releases' database. Only the columns that the agent's own importer reads are known to be history.
_SESSION_COLUMNS = (
    *("session_id", "framework_session_id", "framework_type", "parent_session_id", "agent_name", "session_type"),
    *("title", "workspace_dir", "session_data_dir", "status", "compressed", "pinned", "pinned_at"),
    *("created_at", "updated_at"),
)
_OLDEST = (
    Table("sessions", "session_id", project=("workspace_dir",), columns=_SESSION_COLUMNS, restored=False),
    Table("session_messages", "session_id", columns=("id", "session_id", "data"), restored=False),
)

SOURCE = Source(
    id="minimax-code",
    name="MiniMax Code",
    resume=("mcode", "--session"),
    tried="0.8.8",
    roots=(
        Root(
            "data",
            places=("~/.minimax", "~/.mavis", "~/.minimax-*", "~/.mavis-*", "~/.mavis.backup-*"),
            configured=_chosen_in_the_desktop_app,
            configured_in="APP",
            former_place="~/.mavis",
            added_by=("$MINIMAX_DATA_DIR", "$MAVIS_DATA_DIR"),
            # `~/.minimax-code` is usually the installer's folder, not a profile.
            markers=("v2/sessions", "v2/sqlite", "memory", "agents"),
            never=(
                "v2/{sessions,assets}/**/*.{tmp,publish,append,restore}",
                "{memory,memories,*/memory,agents/*/memory}/**/skills/**",
            ),
            credentials=(
                "{cli-auth,run,browser,integrations,bunny-backups,.config-state.json}",
                "{*-channel,*channel-*,access-control}.yaml",
                "v2/{plugin-data,hook-data,sqlite/backups}",
            ),
            unwanted=(
                "{.builtin-skills,agents/.builtin,internal,shims,tui,workspace,sessions/*/workspace}",
                "agents/*/{workspace,.agent-instance-id}",
                "memory/tracking",
                "v2/{workspaces,observability,migration,prompts,runtime-owner-leases,session-handoff,ppt-preview}",
                "v2/sessions/*/*/*/*/{.history-mutation-*,artifacts/.plan.md.*}",
            ),
        ).containing(
            history(
                f"{_SESSION}/{{history-catalog.json,user-message-locators.jsonl,llm-call.json}}",
                conversation=_session,
                derived=True,
            ),
            history(
                f"{_SESSION}/{{manifest.json,snapshot.json,artifacts/plan.md}}",
                f"{_OLD}/snapshots/*/latest.json",
                conversation=_session,
                rewritten=True,
            ),
            history(
                f"{_SESSION}/{{messages,ledger,display}}.jsonl",
                f"{_SESSION}/snapshots/*.{{jsonl,json}}",
                f"{_SESSION}/reports/**",
                f"{_OLD}/ledgers/*/ledger.jsonl",
                conversation=_session,
            ),
            history(f"{_OLD}/ledgers/*.jsonl", conversation=in_path(r"([^/]+)\.jsonl$")),
            history("v2/assets/*/*/*/assets.jsonl", shared=True),
            history("v2/assets/**", conversation=_attached_to),
            history("v2/session-assets/*/**", conversation=in_path(r"session-assets/([^/]+)/")),
            # A custom agent whose avatar is missing is dropped from the list.
            history("agents/*/{,assets/,images/}*.{png,jpg,jpeg,gif,webp}", rewritten=True),
            history("scratchpads/*/scratchpad.md", conversation=in_path(r"^scratchpads/([^/]+)/"), rewritten=True),
            # What it remembers of one session goes with that session, so that excluding or forgetting it takes both.
            history("memories/scopes/*/sessions/*.md", conversation=in_path(r"/([^/.]+)[^/]*$"), rewritten=True),
            memories("memory/**/*.md", "agents/*/memory/**/*.md", "memories/{scopes,legacy}/**/*.md"),
            memories("bunny/{memory/**,spaces/*}/*.md"),
            instructions("AGENTS.md", "agents/*/{agent,PERSONA}.md"),
            # Start-up checks every table, so a restore merges only into a database that the agent made.
            Database(
                ("v2/sqlite/runtime-state.sqlite", f"{_OLD}/local-runtime.sqlite"),
                _TABLES,
                _BOOKKEEPING,
                credentials=_SETTINGS,
                unwanted=_DERIVED_OR_LIVE,
            ),
            Database(("sqlite.db",), _OLDEST),
        ),
    ),
    instructions=("**/AGENTS.md", "**/CLAUDE.md"),
)
