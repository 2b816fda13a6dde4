"""Cline's editor extension and its forks keep a folder of whole JSON files for each task."""

import os
import sqlite3
from contextlib import closing, suppress
from functools import lru_cache

from msgspec.structs import replace

from backup.agents.databases import connect, traceless_mode
from backup.agents.declaration import Database, FileProbe, JsonList, Root, Table, first_of, history, in_file, in_path
from backup.agents.json_lists import ListEntries
from backup.sources._project_lists import objects_in

_EDITORS = ("APP/{Code,Code - Insiders,VSCodium,Cursor,Windsurf}/User", "~/.vscode-server/data/User")
_IN_STATE = JsonList(field="taskHistory", id="id", updated="ts", only_list=True, project="workspace")
_task = in_path(r"^tasks/([^/]+)/")


def _as_listed(file: FileProbe) -> str | None:
    task, listed = _task(file), objects_in(os.path.join(file.root, "state", "taskHistory.json"))
    project = next((item.get("cwdOnTaskInitialization") for item in listed if item.get("id") == task), None)
    return project if isinstance(project, str) else None


def _in_editor_state(file: FileProbe) -> str | None:
    folder, extension = os.path.split(file.root)
    database = os.path.join(folder, "state.vscdb")
    version = tuple(os.stat(path).st_mtime_ns for path in (database, f"{database}-wal") if os.path.exists(path))
    project = version and _tasks_in_state(database, extension, version).get(_task(file) or "", {}).get("workspace")
    return project if isinstance(project, str) else None


@lru_cache(maxsize=2)
def _tasks_in_state(database: str, extension: str, version: tuple[int, ...]) -> ListEntries:
    """Read once for all the files that ask. The extension's folder is its key in small letters."""
    query = "SELECT value FROM ItemTable WHERE key = ? COLLATE NOCASE"
    with suppress(sqlite3.Error), closing(connect(database, traceless_mode(database))) as db:
        for (value,) in db.execute(query, (extension,)).fetchall():
            return _IN_STATE.entries(_IN_STATE.parse(value) or {})
    return {}


# A task's `settings.json` is left out, since it can hold a provider's key.
TASKS = (
    history(
        "tasks/*/{api_conversation_history,ui_messages,history_item,task_metadata,context_history}.json",
        "tasks/*/focus_chain_*.md",
        conversation=_task,
        project=first_of(in_file("history_item.json", "workspace"), _as_listed, _in_editor_state),
        rewritten=True,
    ),
    history("state/taskHistory.json", listing=JsonList(id="id", updated="ts")),
)


def extension_root(extension: str) -> Root:
    """The extension's folder in each editor that can run it."""
    return Root("extension", tuple(f"{editor}/globalStorage/{extension}" for editor in _EDITORS), TASKS)


def editor_state_root(extension: str) -> Root:
    """The list of tasks in the state of each editor that has the extension. The same value holds all its settings."""
    table = Table("ItemTable", key=("key",), only=(extension,), lists=(replace(_IN_STATE, key=extension),))
    root = Root("editor-state", (f"{_EDITORS[0]}/*",), markers=(extension.lower(),), unwanted=("*",))
    return root.containing(Database(("state.vscdb",), (table,), creatable=True))
