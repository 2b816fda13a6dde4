"""OpenHands CLI: a file for each event."""

from backup.agents.declaration import Root, Source, history, in_file, in_path

_session = in_path(r"^conversations/([^/]+)/")
_project = in_file("base_state.json", "workspace.working_dir", below=r"conversations/[^/]+")

SOURCE = Source(
    id="openhands",
    name="OpenHands CLI",
    start_with_prompt=("openhands", "-t"),
    roots=(
        Root("data", places=("~/.openhands",), credentials=("conversations/*/base_state.json",)).containing(
            history("conversations/*/events/*.json", conversation=_session, project=_project),
            history("conversations/*/TASKS.json", conversation=_session, rewritten=True),
        ),
    ),
    instructions=("**/AGENTS.md",),
    note="base_state.json holds the model's and MCP servers' settings and is left out, "
    "so a restored conversation may not resume.",
)
