"""Poolside's agent."""

from backup.agents.declaration import Root, Source, history
from backup.agents.extractors import FileProbe, field_of, in_path

_session = in_path(r"/(?:trajectory-)?([^/]+)\.ndjson$")


def _project(file: FileProbe) -> str | None:
    return field_of(next(file.first_lines(), b""), "session_start.working_directories.0")


SOURCE = Source(
    id="poolside",
    name="Poolside",
    roots=(
        Root("data", places=("linux:STATE/poolside", "{darwin,win32}:APP/poolside")).containing(
            history("trajectories/*.ndjson", conversation=_session, project=_project)
        ),
    ),
    instructions=("**/AGENTS.md",),
)
