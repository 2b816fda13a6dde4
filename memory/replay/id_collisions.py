"""Tells apart the conversations that share a counted or short id."""

import re
from collections import defaultdict
from collections.abc import Iterator

from backup.id_collisions import stem_of, suffix_of
from memory.model import Conversation
from memory.replay.merge import Copy

_UNIQUE = re.compile(r"(?i)[0-9a-f]{4}-[0-9a-f]{12}|[0-9a-z]{16}")  # a UUID, or as long a run


def may_repeat(id: str) -> bool:
    return not _UNIQUE.search(id)


def family_of(conversation: Conversation) -> str:
    """Its id, without the suffix that a restore may have given it."""
    return stem_of(conversation.id) if conversation.born else conversation.id


def told_apart(family: str, copies: list[Copy]) -> Iterator[tuple[str, list[Copy]]]:
    """Each conversation's copies, after the suffix that it takes if its id collides with another's."""
    if not may_repeat(family):
        yield "", copies
        return
    by_place: defaultdict[object, list[Copy]] = defaultdict(list)
    for copy in [copy for copy in copies if not copy.conversation.fallback] or copies:
        by_place[copy.place, copy.conversation.id].append(copy)
    groups: list[tuple[set[object], list[Copy]]] = []
    for group in by_place.values():
        marks = {mark for copy in group for mark in _marks(copy.conversation)}
        for kin in [other for other in groups if not (marks and other[0]) or marks & other[0]]:
            groups.remove(kin)
            marks, group = kin[0] | marks, kin[1] + group
        groups.append((marks, group))
    for _, group in groups:
        conversations = [copy.conversation for copy in group]
        id = family if len(groups) > 1 else min(one.id for one in conversations)
        for one in conversations:
            one.id = id
        yield suffix_of(min(filter(None, map(_birth, conversations)), key=repr, default=[])), group


def _marks(conversation: Conversation) -> list[object]:
    """Copies share one of these. The start alone would not do, since a compaction can move it."""
    birth = [repr(values)] if (values := _birth(conversation)) else []
    messages = [] if conversation.born else conversation.messages
    return [*birth, *((message.role, message.time, message.text) for message in messages if message.time)]


def _birth(conversation: Conversation) -> list[object]:
    messages = conversation.messages
    start = conversation.started or next((message.time for message in messages if message.time), None)
    return conversation.born or ([start] if start else [message.text for message in messages[:1]])
