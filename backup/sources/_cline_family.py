"""Cline's editor extension and its forks keep a folder of whole JSON files for each task."""

import os

from backup.agents.declaration import FileProbe, Root, first_of, history, in_file, in_path
from backup.sources._project_lists import objects_in

_EDITORS = ("APP/{Code,Code - Insiders,VSCodium,Cursor,Windsurf}/User", "~/.vscode-server/data/User")
_task = in_path(r"^tasks/([^/]+)/")


def _as_listed(file: FileProbe) -> str | None:
    task, listed = _task(file), objects_in(os.path.join(file.root, "state", "taskHistory.json"))
    project = next((item.get("cwdOnTaskInitialization") for item in listed if item.get("id") == task), None)
    return project if isinstance(project, str) else None


# A task's `settings.json` is left out, since it can hold a provider's key.
TASKS = (
    history(
        "tasks/*/{api_conversation_history,ui_messages,history_item,task_metadata,context_history}.json",
        "tasks/*/focus_chain_*.md",
        conversation=_task,
        project=first_of(in_file("history_item.json", "workspace"), _as_listed),
        rewritten=True,
    ),
    history("state/taskHistory.json", rewritten=True),
)


def extension_root(extension: str) -> Root:
    """The extension's folder in each editor that can run it."""
    return Root("extension", tuple(f"{editor}/globalStorage/{extension}" for editor in _EDITORS), TASKS)
