"""Cline's editor extension and its forks keep a folder of whole JSON files for each task."""

import os
import re
import sqlite3
from contextlib import closing, suppress
from functools import lru_cache

from msgspec.structs import replace

from backup.agents.databases import connect, traceless_mode
from backup.agents.declaration import Database, FileProbe, JsonList, Root, Table, first_of, history, in_file, in_path
from backup.agents.extractors import field_of
from backup.agents.json_lists import ListEntries
from backup.sources._editors import DESKTOP_EDITORS, EDITORS, folders_in_setting, in_editors
from backup.sources._project_lists import objects_in

_TOLD_TO_MODEL = r"# Current Work(?:space|ing) Directory \((.{1,4096}?)\) Files"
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


def _as_told_to_model(file: FileProbe) -> str | None:
    """For a task that no list here has, such as one on a server, whose list is with the editor that connected."""
    found = re.search(_TOLD_TO_MODEL, file.text(f"tasks/{_task(file)}/api_conversation_history.json"))
    return found and field_of(f'["{found[1]}"]', "0")


_project = first_of(
    in_file("history_item.json", "workspace", below=r"tasks/[^/]+"), _as_listed, _in_editor_state, _as_told_to_model
)

# A task's `settings.json` is left out, since it can hold a provider's key.
TASKS = (
    history(
        "tasks/*/{api_conversation_history,ui_messages,history_item,task_metadata,context_history}.json",
        "tasks/*/{claude_messages.json,focus_chain_*.md}",
        conversation=_task,
        project=_project,
        rewritten=True,
    ),
    history("tasks/*/command-output/cmd-*.txt", conversation=_task, project=_project),
    history("state/taskHistory.json", listing=JsonList(id="id", updated="ts")),
)
# An index that is rebuilt from the tasks, copies of edited files, and copies of a conversation for hooks.
TASK_COPIES = ("tasks/_index.json", "{,tasks/*/}checkpoints", "tasks/*/conversation_history_*")


def extension_root(extension: str, *, setting: str = "", also: tuple[str, ...] = ()) -> Root:
    """The extension's folder in each editor that can run it, and the folder that its `setting` names instead."""
    root = in_editors("extension", EDITORS, f"globalStorage/{extension}").containing(*TASKS)
    configured = folders_in_setting(setting) if setting else None
    return replace(root, places=(*root.places, *also), configured=configured, unwanted=TASK_COPIES)


def command_line_root(place: str) -> Root:
    """The folder of a terminal program that runs the extension. Its state is in files, together with its keys."""
    return Root("cli", (place,), TASKS, credentials=("global-state.json", "configuration.json"), unwanted=TASK_COPIES)


def editor_state_root(extension: str) -> Root:
    """The list of tasks in the state of each editor that has the extension. The same value holds all its settings."""
    table = Table("ItemTable", key=("key",), only=(extension,), lists=(replace(_IN_STATE, key=extension),))
    root = in_editors("editor-state", DESKTOP_EDITORS, "*", "profiles/*/globalStorage")
    # Each profile has a state of its own, while the extension's folder is always the default profile's.
    folder = extension.lower()
    root = replace(root, markers=(folder, f"../../../globalStorage/{folder}"), unwanted=("*",))
    return root.containing(Database(("state.vscdb",), (table,), creatable=True))
