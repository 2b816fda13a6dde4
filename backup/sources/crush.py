"""Crush. Each project holds its own database, and a list in the home names the projects."""

from backup.agents.declaration import Database, Root, Source, Table, history, instructions
from backup.sources._project_lists import listed_in

# `files` holds copies of the user's own files.
_DATABASE = Database(
    (".crush/crush.db",),
    (
        Table("sessions", "id", updated="updated_at", main=True),
        Table("messages", "session_id", updated="updated_at"),
        Table("read_files", "session_id", updated="read_at"),
    ),
    bookkeeping=("goose_db_version",),
    creatable=True,
    unwanted=("files",),
)

SOURCE = Source(
    id="crush",
    name="Crush",
    start_with_prompt=("crush",),
    prompt_by="paste",
    tried="0.46.1",
    note="A database that --data-dir moved out of its project is not found.",
    roots=(
        Root(
            "data", places=("LOCAL/crush", "DATA/crush"), moved_by=("$CRUSH_GLOBAL_DATA",), credentials=("crush.json",)
        ).containing(history("projects.json", derived=True)),
        Root(
            "config", places=("CONF/crush",), moved_by=("$CRUSH_GLOBAL_CONFIG",), credentials=("crush.json",)
        ).containing(instructions("CRUSH.md")),
        Root("projects", in_projects=True).containing(_DATABASE),
    ),
    instructions=("**/AGENTS.md", "CRUSH{,.local}.md"),
    projects=listed_in("projects.json", "projects", "path"),
)
