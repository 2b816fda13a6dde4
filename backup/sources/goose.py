"""Goose."""

from backup.agents.declaration import Database, Root, Source, Table, history, in_lines, in_path, instructions, memories

_DATABASE = Database(
    ("sessions/sessions.db",),
    (
        Table(
            "sessions",
            "id",
            updated="updated_at",
            project=("working_dir",),
            main=True,
            # These copy each MCP server's settings, with the secrets in its environment and headers.
            without=("extension_data", "recipe_json", "user_recipe_values_json"),
        ),
        Table(
            "messages",
            "session_id",
            key=("session_id", "message_id", "created_timestamp", "content_json"),
            reassigned=("id",),
        ),
        Table(
            "usage_ledger",
            "session_id",
            key=("session_id", "created_timestamp", "input_tokens", "output_tokens"),
            reassigned=("id",),
        ),
    ),
    bookkeeping=("schema_version",),
    creatable=True,
)

SOURCE = Source(
    id="goose",
    name="Goose",
    start_with_prompt=("goose", "run", "--interactive", "--text"),
    tried="1.34.0",
    note="A session's extensions and recipe are left out, since they can hold keys. It resumes with the default ones.",
    roots=(
        Root(
            "data", places=("win32:APP/Block/goose/data", "DATA/goose"), moved_by=("$GOOSE_PATH_ROOT/data",)
        ).containing(
            history(
                "sessions/*.jsonl",
                conversation=in_path(r"([^/]+)\.jsonl$"),
                project=in_lines("working_dir"),
                first_line_moves=True,
            ),
            _DATABASE,
        ),
        Root(
            "config",
            places=("win32:APP/Block/goose/config", "CONF/goose"),
            moved_by=("$GOOSE_PATH_ROOT/config",),
            credentials=("githubcopilot",),
        ).containing(memories("memory/*.txt"), instructions(".goosehints", "AGENTS.md")),
        Root("projects", in_projects=True).containing(memories(".goose/memory/*.txt")),
    ),
    instructions=("**/AGENTS.md", "**/.goosehints"),
)
