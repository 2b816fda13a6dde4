"""Roo Code lists a task under the folder that it recorded. Older versions keep that list in the editor's state."""

from backup.sources.roo_code import EXTENSION
from restore.agents.cline import TASK_FIELDS, TASK_LIST, TaskFixes
from restore.entry import Entry
from restore.fixes import Values


class RooCode(TaskFixes):
    def row(self, entry: Entry, table: str, values: Values) -> Values:
        """The table's other rows belong to the editor and to other extensions."""
        return super().row(entry, table, values) if values.get("key") == EXTENSION else values


FIXES = RooCode(fields=TASK_FIELDS, markers=(TASK_LIST,), columns={"ItemTable": ("value.taskHistory.workspace",)})
