"""Roo Code lists a task under the folder that it recorded. Older versions keep that list in the editor's state."""

from backup.sources.roo_code import EXTENSION
from restore.agents.cline import TASK_COLUMNS, TASK_FIELDS, TASK_LIST, TaskFixes


class RooCode(TaskFixes):
    extension = EXTENSION


FIXES = RooCode(fields=TASK_FIELDS, markers=(TASK_LIST,), columns=TASK_COLUMNS)
