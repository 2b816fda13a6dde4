"""Cline opens a session through the absolute path in its row or manifest, and shows an empty one if that is stale."""

import os

from restore.entry import Entry
from restore.files.content import Content
from restore.fixes import Fields, Fixes

TASK_LIST = "state/taskHistory.json"
TASK_FIELDS = (
    Fields("{state/taskHistory,tasks/*/history_item}.json", ("workspace", "cwdOnTaskInitialization"), document=True),
)


class TaskFixes(Fixes):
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
