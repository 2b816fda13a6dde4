"""OpenHands CLI: a file for each event."""

from backup.agents.declaration import Files, Root, Source, history, in_file, in_path
from backup.store import Kind


def _conversations(folder: str) -> tuple[Files, ...]:
    session = in_path(rf"^{folder}([^/]+)/")
    project = in_file("base_state.json", "workspace.working_dir", below=rf"{folder}[^/]+")
    return (
        history(f"{folder}*/events/*.json", conversation=session, project=project),
        history(f"{folder}*/TASKS.json", conversation=session, rewritten=True),
        # Its other fields are the model's and the MCP servers' settings.
        Files(Kind.HISTORY, (f"{folder}*/base_state.json",), session, rewritten=True, only_fields=("stats",)),
    )


SOURCE = Source(
    id="openhands",
    name="OpenHands CLI",
    start_with_prompt=("openhands", "-t"),
    tried="1.16.0",
    roots=(
        Root("data", places=("~/.openhands",), added_by=("$OPENHANDS_PERSISTENCE_DIR",)).containing(
            *_conversations("conversations/")
        ),
        Root("conversations", moved_by=("$OPENHANDS_CONVERSATIONS_DIR",)).containing(*_conversations("")),
    ),
    instructions=("**/AGENTS.md", ".openhands/microagents/*.md"),
    note="Of base_state.json only the usage is stored. "
    "A restored conversation resumes with the current settings and folder, "
    "though its system prompt names the old folder.",
)
