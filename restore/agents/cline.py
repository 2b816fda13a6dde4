"""Cline opens a session through the absolute path in its row or manifest, and shows an empty one if that is stale."""

from restore.agents._json_files import merged_list
from restore.entry import Entry
from restore.files.content import Content
from restore.fixes import Fields, Fixes

TASK_FIELDS = (
    Fields("{state/taskHistory,tasks/*/history_item}.json", ("workspace", "cwdOnTaskInitialization"), document=True),
)


class TaskFixes(Fixes):
    def merged(self, entry: Entry, stored: Content, present: Content) -> Content | None:
        return merged_list(stored, present, "id") if entry.item.path == "state/taskHistory.json" else None


_PATHS = ("cwd", "workspace_root", "messages_path")


class Cline(TaskFixes):
    def content(self, entry: Entry, raw: Content) -> Content:
        return raw if entry.item.path.endswith(".messages.json") else super().content(entry, raw)


FIXES = Cline(
    fields=(*TASK_FIELDS, Fields("{,sessions/}*/*.json", _PATHS, document=True)),
    columns={"sessions": _PATHS},
    parents={"sessions": "parent_session_id"},
    sign_in="cline auth",
)
