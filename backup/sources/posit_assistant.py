"""Posit Assistant."""

from backup.agents.declaration import Root, Source, history, in_file
from backup.sources._layouts import own_folder

_project = in_file("workspace.json", "path", below=r"workspaces/[^/]+")

SOURCE = Source(
    id="posit-assistant",
    name="Posit Assistant",
    roots=(
        Root("data", places=("~/.posit/assistant",), credentials=("store",)).containing(
            history("workspaces/**/lm-messages.jsonl", conversation=own_folder, project=_project),
            history("workspaces/**/conversation.json", conversation=own_folder, rewritten=True),
            history("workspaces/*/{workspace,index}.json", project=_project, rewritten=True, companion=True),
        ),
    ),
    instructions=("**/AGENTS.md",),
)
