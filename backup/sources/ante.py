"""Ante."""

from backup.agents.declaration import Root, Source, first_of, history, in_file, instructions
from backup.sources._layouts import own_folder

_SESSION = "sessions/*{,/subagents/*}"
_project = first_of(in_file("meta.json", "dir"), in_file("meta.json", "cwd"))

SOURCE = Source(
    id="ante",
    name="Ante",
    start_with_prompt=("ante",),
    prompt_by="paste",
    roots=(
        Root("data", places=("~/.ante",), moved_by=("$ANTE_HOME",)).containing(
            history(f"{_SESSION}/events.jsonl", conversation=own_folder, project=_project),
            history(f"{_SESSION}/{{meta,dialog}}.json", conversation=own_folder, project=_project, rewritten=True),
            instructions("AGENTS.md"),
        ),
    ),
    instructions=("**/AGENTS.md",),
    note="A session without an events.jsonl is stored but cannot be searched.",
)
