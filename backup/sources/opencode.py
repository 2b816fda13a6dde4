"""opencode. Its database holds logins beside the history."""

from backup.agents.declaration import Database, Root, Source, Table, first_of, history, in_file, in_path, instructions

TABLES = (
    Table("project", updated="time_updated"),
    Table("workspace"),
    Table("session", "id", updated="time_updated", project=("directory",), main=True),
    Table("message", "session_id", updated="time_updated"),
    Table("part", "session_id", updated="time_updated"),
    Table("todo", "session_id", updated="time_updated"),
    Table("session_message", "session_id", updated="time_updated"),
    Table("session_input", "session_id"),
    Table("session_context_epoch", "session_id"),
)
DATABASE = Database(
    ("opencode.db", "opencode-*.db"),
    TABLES,
    ("migration", "data_migration", "__drizzle_migrations"),
    creatable=True,
    credentials=("account", "account_state", "control_account", "credential", "session_share"),
    unwanted=("event", "event_sequence", "permission", "project_directory"),  # the first two repeat every update
)
UNWANTED = ("snapshot", "repos", "worktree", "storage/{migration,project,session_diff}")
# From before the database.
STORAGE = (
    history(
        "storage/session/**/*.json",
        conversation=in_path(r"([^/]+)\.json$"),
        project=in_file("{name}", "directory"),
        rewritten=True,
    ),
    history(
        "storage/{message,part}/**/*.json",
        conversation=first_of(in_path(r"^storage/message/([^/]+)/"), in_file("{name}", "sessionID")),
        rewritten=True,
    ),
)
# From before that, each project had a store. Those of a deleted folder, or outside git, were never migrated.
_PROJECT_STORAGE = history(
    "project/*/storage/session/{info,message,part}/**/*.json",
    conversation=in_path(r"/session/(?:info|message|part)/([^/.]+)"),
    project=in_file("{name}", "path.cwd"),
    rewritten=True,
)

SOURCE = Source(
    id="opencode",
    name="opencode",
    resume=("opencode", "--session"),
    tried="1.19.5",
    roots=(
        Root(
            "data",
            places=("DATA/opencode",),
            credentials=("project/*/storage/session/share",),
            unwanted=(*UNWANTED, "project/*/{app.json,snapshot,snapshots,storage/migration}"),
        ).containing(history("tool-output/tool_*"), *STORAGE, _PROJECT_STORAGE, DATABASE),
        Root("database", moved_by=("$OPENCODE_DB",), names_file=True, relative_to="DATA/opencode").containing(DATABASE),
        Root(
            "config",
            places=("CONF/opencode",),
            added_by=("$OPENCODE_CONFIG_DIR",),
            credentials=("opencode.json*",),
            unwanted=("{plugin,tool,tools,skill}", "{package,package-lock,tui}.json"),
        ).containing(instructions("AGENTS.md", "{agent,agents,command,commands}/**/*.md")),
        Root("state", places=("STATE/opencode",), unwanted=("{model,kv}.json", "frecency.jsonl")).containing(
            history("prompt-{history,stash}.jsonl", shared=True)
        ),
    ),
    instructions=("**/AGENTS.md", "**/CLAUDE.md"),
    prefers_instructions=("AGENTS.md", "CLAUDE.md"),
)
