"""Holding back what belongs to a project that is not on this machine."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import msgspec

from backup.context import Context
from restore.paths.mapping import is_folder
from restore.records import Waiting

if TYPE_CHECKING:
    from restore.entry import Entry, PlanContext


class WaitingProject(msgspec.Struct, frozen=True):
    machine: str
    recorded: str
    project: Waiting


def sift(planning: "PlanContext", entries: Sequence["Entry"]) -> tuple[list["Entry"], list[WaitingProject]]:
    """The entries that have a place here, and the projects of the others."""
    from restore.paths.projects import waiting_for

    waiting, held = {}, set()
    for entry in entries:
        old, new = entry.item.project, entry.project
        if entry.origin and entry.is_foreign and old and new and not is_folder(new) and not entry.has_scratch_project:
            machine = entry.origin.machine
            waiting[machine, old] = WaitingProject(machine, old, waiting_for(entry.origin, old, new))
            held.add(entry.key if entry.item.conversation else entry.location)
    kept = [entry for entry in entries if (entry.key if entry.item.conversation else entry.location) not in held]
    return kept, list(waiting.values())


def arrived(context: Context, waiting: Sequence[WaitingProject]) -> list[WaitingProject]:
    return [one for one in waiting if is_folder(one.project.path)]
