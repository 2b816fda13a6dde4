"""Cline, in the terminal and in editors."""

from msgspec.structs import replace

from backup.agents.declaration import Database, Files, Root, Source, Table, history, instructions
from backup.agents.extractors import FileProbe, in_file, in_path
from backup.sources._cline_family import TASK_COPIES, TASKS, extension_root


def _manifest_cwd(file: FileProbe) -> str | None:
    return file.ask(in_file(f"{file.path.split('/')[-2]}.json", "cwd"))


def _sessions(folder: str) -> Files:
    session = in_path(r"([^/]+)/[^/]+$")
    return history(f"{folder}*/*.json", conversation=session, project=_manifest_cwd, rewritten=True)


# Cline believes a session's row here rather than its manifest. Schedules are left out, since they start work.
_INDEX = Database(
    ("db/sessions.db",),
    (Table("sessions", "session_id", updated="updated_at", project=("cwd",), main=True),),
    creatable=True,
)

SOURCE = Source(
    id="cline",
    name="Cline",
    start_with_prompt=("cline", "--tui", "--auto-approve", "false"),
    tried="3.0.76",
    note="Only the terminal program was tried, not the editor extension.",
    roots=(
        Root(
            "data",
            places=("~/.cline/data",),
            moved_by=("$CLINE_DATA_DIR", "$CLINE_DIR/data"),
            credentials=("globalState.json", "db/connectors.db"),
            unwanted=TASK_COPIES,
        ).containing(_sessions("sessions/"), *TASKS, history("cache/user_input_history.jsonl", shared=True), _INDEX),
        Root("sessions", moved_by=("$CLINE_SESSION_DATA_DIR",)).containing(_sessions("")),
        Root("database", moved_by=("$CLINE_DB_DATA_DIR",)).containing(replace(_INDEX, patterns=("sessions.db",))),
        extension_root("saoudrizwan.claude-dev"),
        Root("rules", places=("~/.cline",), moved_by=("$CLINE_DIR",), unwanted=("data",)).containing(
            instructions("{rules,workflows}/**/*.{md,txt}")
        ),
        Root("documents", places=("~/Documents/Cline", "~/Cline")).containing(
            instructions("{Rules,Workflows}/**/*.{md,txt}")
        ),
    ),
    instructions=("**/AGENTS.md", ".clinerules", "{.clinerules,.cline/rules}/**/*.{md,txt}"),
)
