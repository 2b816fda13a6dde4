"""Codebuff."""

from backup.agents.declaration import Root, Source, history
from backup.sources._layouts import own_folder

SOURCE = Source(
    id="codebuff",
    name="Codebuff",
    start_with_prompt=("codebuff",),
    roots=(
        Root("data", places=("~/.config/manicode",), credentials=("projects/**/run-state.json",)).containing(
            history("projects/**/chat-messages.json", conversation=own_folder, rewritten=True)
        ),
    ),
    instructions=("**/knowledge.md", "**/AGENTS.md"),
    note="run-state.json may hold credentials and is left out, so a restored chat may not resume.",
)
