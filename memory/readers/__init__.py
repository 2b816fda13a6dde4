"""Turns each agent's stored files and rows into the conversations of `memory.model`.

Replay gathers what one machine stored under one conversation id into a `base.Bundle`, and hands it to `read`
in the module that is named after the source. That feeds the records to a `base.Transcript`, which assembles the
messages. A module with more to say, such as a version above 1, wraps its `read` in a `base.Reader` named `READER`.
An agent that writes another's format has no module here: its declaration says `reads_like`.
"""

from __future__ import annotations

from functools import cache
from typing import TYPE_CHECKING

from backup.agents.loader import load

if TYPE_CHECKING:
    from memory.readers.base import Reader


@cache
def reader_for(source: str) -> Reader | None:
    """None means that the source's history is only stored raw."""
    from memory.readers.base import Reader

    own: Reader | None = load(__name__, source, "READER")
    if own:
        return own
    if read := load(__name__, source, "read"):
        return Reader(read)
    from backup.sources import built_in_source

    declared = built_in_source(source)
    return reader_for(declared.reads_like) if declared and declared.reads_like else None
