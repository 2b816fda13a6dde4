"""How far Hansard goes with each agent. Every one is backed up; the rest follows from which modules it has."""

from typing import NamedTuple

from backup.agents.declaration import Source
from hansard.wiring.targets import wirable
from memory.readers import reader_for
from restore.fixes import NO_FIXES, fixes_for


class Levels(NamedTuple):
    search: bool
    path_mapping: bool  # a restore makes it find the conversations of a project that moved
    recall: bool  # `hansard install` can connect it
    tried: str | None  # the version of the real agent; None means that all this follows its documents


def levels_of(source: Source) -> Levels:
    return Levels(
        search=reader_for(source.reads_like or source.id) is not None,
        path_mapping=fixes_for(source.id) is not NO_FIXES,
        recall=source.id in wirable(),
        tried=source.tried,
    )
