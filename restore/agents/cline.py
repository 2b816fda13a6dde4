"""Cline opens a session through the absolute path in its row or manifest, and shows an empty one if that is stale."""

import os

from restore.entry import Entry
from restore.files.content import Content
from restore.fixes import Fields, Fixes, Values

TASK_LIST = "state/taskHistory.json"
TASK_FIELDS = (
    Fields("{state/taskHistory,tasks/*/history_item}.json", ("workspace", "cwdOnTaskInitialization"), document=True),
)
TASK_COLUMNS = {"ItemTable": ("value.taskHistory.workspace",)}


class TaskFixes(Fixes):
    extension = ""  # the key of its row in the editor's state

    def row(self, entry: Entry, table: str, values: Values) -> Values:
        """The other rows of the editor's state belong to the editor and to other extensions."""
        is_anothers = table == "ItemTable" and values.get("key") != self.extension
        return values if is_anothers else super().row(entry, table, values)

    def held_open(self, entry: Entry) -> str | None:
        return os.path.join(os.path.dirname(entry.root), "state.vscdb") if entry.item.slot == "extension" else None


_PATHS = ("cwd", "workspace_root", "messages_path")


class Cline(TaskFixes):
    def content(self, entry: Entry, raw: Content) -> Content:
        return raw if entry.item.path.endswith(".messages.json") else super().content(entry, raw)


FIXES = Cline(
    fields=(*TASK_FIELDS, Fields("{,sessions/}*/*.json", _PATHS, document=True)),
    markers=(TASK_LIST,),
    columns={"sessions": _PATHS},
    parents={"sessions": "parent_session_id"},
    untried_slots=("extension",),
    sign_in="cline auth",
)
