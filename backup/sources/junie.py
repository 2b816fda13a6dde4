"""Junie, on the command line and in JetBrains' IDEs."""

from backup.agents.declaration import Root, Source, history, instructions
from backup.agents.extractors import FileProbe, field_of, in_path

_session = in_path(r"^sessions/([^/]+)/")


def _project(file: FileProbe) -> str | None:
    session = _session(file)
    lines = (line for line in file.text("sessions/index.jsonl").split("\n") if f'"{session}"' in line)
    return next((field_of(line, "projectDir") for line in lines), None)


SOURCE = Source(
    id="junie",
    name="Junie",
    start_with_prompt=("junie", "--prompt"),
    roots=(
        Root("data", places=("~/.junie",), moved_by=("$JUNIE_HOME",), credentials=("models",)).containing(
            history("sessions/index.jsonl", shared=True),
            history("sessions/*/events.jsonl", conversation=_session, project=_project),
            history("sessions/*/{state.json,transcript.md,task-*/**}", conversation=_session, rewritten=True),
            instructions("AGENTS.md"),
        ),
    ),
    instructions=(".junie/{AGENTS,guidelines}.md", "**/AGENTS.md"),
    note="Junie writes its environment variables into its logs. They are stored with them, and left out of the index.",
)
