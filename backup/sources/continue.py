"""Continue, in the terminal and in editors."""

import re

from backup.agents.declaration import JsonList, Root, Source, history, instructions
from backup.agents.extractors import FileProbe, field_of, in_path
from backup.paths import project_of_uri

# Logs of events that repeat the sessions, the index of the code, and copies of edited files.
_UNWANTED = ("dev_data", "index", ".diffs", ".utils")


def _workspace(file: FileProbe) -> str | None:
    """The field is searched for, since the history after it can be too long to parse. Editors write it as a URI."""
    found = re.search(r'"workspaceDirectory":\s*("(?:[^"\\]|\\.)*")', file.text(file.path))
    place = found and field_of(f"[{found[1]}]", "0")
    return project_of_uri(place) if place and "://" in place else place


SOURCE = Source(
    id="continue",
    name="Continue",
    start_with_prompt=("cn",),
    tried="1.5.47",
    note="Only the terminal program was tried, not the editor extensions.",
    roots=(
        Root("data", places=("~/.continue",), moved_by=("$CONTINUE_GLOBAL_DIR",), unwanted=_UNWANTED).containing(
            history("sessions/sessions.json", listing=JsonList(id="sessionId")),
            history("sessions/*.json", conversation=in_path(r"([^/]+)\.json$"), project=_workspace, rewritten=True),
            history("input_history.json", derived=True),
            instructions("{rules,prompts}/**/*.md"),
        ),
    ),
    instructions=("**/AGENTS.md", "AGENT.md", ".continue/rules/**/*.md", ".continuerules"),
)
