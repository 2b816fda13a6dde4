"""CodeArts Desktop. Sessions are grouped by the launch of the app that made them."""

from backup.agents.declaration import Root, Source, history, in_file
from backup.sources._layouts import own_folder

_SESSION = "kernel/sessions/*/*"
_project = in_file("meta.json", "working_directory")

SOURCE = Source(
    id="codearts",
    name="CodeArts",
    roots=(
        Root("data", places=("~/.codearts",), moved_by=("$CODEARTS_HOME",)).containing(
            history(f"{_SESSION}/{{history,messages.index}}.jsonl", conversation=own_folder, project=_project),
            history(f"{_SESSION}/meta.json", conversation=own_folder, rewritten=True),
        ),
    ),
    note="The arguments of its tool calls cannot be searched, as their format is not known.",
)
