"""Roo Code lists a task under the folder that it recorded."""

from restore.agents.cline import TASK_FIELDS, TaskFixes

FIXES = TaskFixes(fields=TASK_FIELDS)
