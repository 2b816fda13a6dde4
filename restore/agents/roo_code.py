"""Roo Code lists a task under the folder that it recorded. Older versions keep that list in the editor's state."""

import os
from collections.abc import Collection
from contextlib import suppress

from backup.agents.roots import find_roots
from backup.context import Context
from backup.sources.roo_code import EXTENSION, SOURCE
from restore.agents.cline import TASK_COLUMNS, TASK_FIELDS, TASK_LIST, TaskFixes


class RooCode(TaskFixes):
    extension = EXTENSION

    def after_write(self, context: Context, written: Collection[str], rewritten: Collection[str]) -> None:
        """It believes its index rather than a task's own record, and builds one from those if there is none."""
        for found in find_roots(context, SOURCE) if rewritten else ():
            tasks = os.path.join(found.path, "tasks")
            with suppress(OSError):
                if not set(rewritten).isdisjoint(os.listdir(tasks)):
                    os.remove(os.path.join(tasks, "_index.json"))


FIXES = RooCode(fields=TASK_FIELDS, markers=(TASK_LIST,), columns=TASK_COLUMNS)
