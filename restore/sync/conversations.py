"""What a sync does about conversations, and about the logs and rows that they share."""

from collections.abc import Sequence

from restore.entry import Entry, PlanContext
from restore.files.decide import FileTask
from restore.plan.tasks import Tasks
from restore.rows.databases import DatabaseTask


def plan(planning: PlanContext, entries: Sequence[Entry]) -> tuple[list[FileTask], list[DatabaseTask]]:
    """What an agent has cleaned up here is not brought back."""
    own = [entry for entry in entries if entry.origin and not entry.is_foreign and entry.item.conversation]
    cleaned_up = {entry.key for entry in own} - {entry.key for entry in own if not entry.item.gone}
    wanted = [entry for entry in entries if (entry.is_foreign or not entry.origin) and entry.key not in cleaned_up]
    tasks = Tasks(wanted, planning.request)
    planning.contents = tasks.contents
    return tasks.files(), list(tasks.databases())
