"""Tells a handoff that was only opened from one that was continued. Most agents write to the file in both cases."""

from functools import partial

from backup.files import open_regular
from memory.handoff_marker import recognise_handoff
from memory.model import Conversation
from memory.readers import reader_for
from memory.readers.base import Bundle, File, Rejected


def is_unused_handoff(source: str, conversation: str, path: str, location: str) -> bool:
    """`path` is below the agent's root. Whatever the reader does not understand counts as use."""
    bundle = Bundle(source, conversation, files=[File(path, partial(open_regular, location))])
    reader = reader_for(source)
    try:
        found = [one for one in reader.read(bundle) if isinstance(one, Conversation)] if reader else []
    except (Rejected, OSError):
        return False
    for one in found:
        recognise_handoff(one)
    return bool(found) and not bundle.skips and all(0 < one.carried == len(one.messages) for one in found)
