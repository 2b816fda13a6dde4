"""Kilo Code needs what opencode does, what its editor extension did, and a memory folder named after its project."""

from dataclasses import replace

from backup.sources.kilo import EXTENSION, memory_folder
from restore.agents import opencode
from restore.agents.cline import TASK_COLUMNS, TASK_FIELDS, TaskFixes
from restore.fixes import ProjectFolder


class Kilo(opencode.Opencode, TaskFixes):
    extension = EXTENSION


FIXES = replace(
    Kilo(**vars(opencode.FIXES)),
    folder=ProjectFolder(r"^memory/([^/]+)/", memory_folder),
    fields=(*opencode.FIXES.fields, *TASK_FIELDS),
    columns={**opencode.FIXES.columns, **TASK_COLUMNS},
    forking=None,
    untried_slots=("extension", "editor-state", "cli"),
    sign_in="kilo auth login",
)
