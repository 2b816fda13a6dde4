"""How far a restore is known to work for each agent."""

from collections.abc import Collection
from enum import StrEnum

from backup.sources import built_in_source
from restore.fixes import NO_FIXES, fixes_for


class RestoreSupport(StrEnum):
    TRIED = "tried"  # on the real agent
    FROM_SOURCE = "from its source"  # or, where that is not published, from descriptions of its files
    FILES_ONLY = "files only"


def restore_support(source: str, slots: Collection[str] = ()) -> RestoreSupport:
    """`slots` are those of the roots that were restored."""
    if fixes_for(source) is NO_FIXES:
        return RestoreSupport.FILES_ONLY
    declared = built_in_source(source)
    is_tried = declared and declared.tried and set(slots).isdisjoint(fixes_for(source).untried_slots)
    return RestoreSupport.TRIED if is_tried else RestoreSupport.FROM_SOURCE
