"""A conversation's messages as its model was sent them, a page at a time."""

from collections.abc import Callable, Iterator
from sqlite3 import Connection

from memory.index.conversations import find_conversations, messages_of, parent_of
from memory.index.filters import Filter
from memory.index.records import IndexedCall, IndexedConversation, IndexedMessage

# Changes the messages of one conversation as they come from the index.
Revision = Callable[[IndexedConversation, Iterator[IndexedMessage]], Iterator[IndexedMessage]]

INHERITED = -1  # the position of a message that only a fork's original holds
_PAGE = 50
_MAX_FORK_DEPTH = 100


def history_of(
    db: Connection, one: IndexedConversation, start: int = 0, end: int | None = None, revise: Revision | None = None
) -> Iterator[IndexedMessage]:
    """The messages at the positions from `start` to before `end`, removed ones included."""

    def read(conversation: IndexedConversation, start: int = 0, end: int | None = None) -> Iterator[IndexedMessage]:
        messages = _paged(db, conversation, start, conversation.messages if end is None else end)
        for message in revise(conversation, messages) if revise else messages:
            yield message._replace(calls=tuple(_with_answer(db, conversation, call, revise) for call in message.calls))

    for original, limit in _originals(db, one) if start == 0 else ():
        inherited = (message for message in read(original) if (message.sequence or 0) < limit)
        yield from (message._replace(position=INHERITED) for message in inherited)
    yield from read(one, start, end)


def _paged(db: Connection, one: IndexedConversation, start: int, end: int) -> Iterator[IndexedMessage]:
    for position in range(start, min(end, one.messages), _PAGE):
        yield from messages_of(db, one, position, min(_PAGE, end - position))


def _originals(db: Connection, fork: IndexedConversation) -> list[tuple[IndexedConversation, int]]:
    """What a fork without copies continues, oldest first, each with the sequence number at which the fork leaves it."""
    chain: list[tuple[IndexedConversation, int]] = []
    while fork.forked_at and len(chain) < _MAX_FORK_DEPTH and (original := parent_of(db, fork)):
        chain.insert(0, (original, min(fork.forked_at, chain[0][1]) if chain else fork.forked_at))
        fork = original
    return chain


def _with_answer(
    db: Connection, parent: IndexedConversation, call: IndexedCall, revise: Revision | None
) -> IndexedCall:
    """A call that starts a subagent in the background returns only a receipt, so the subagent's answer is added."""
    if not call.child:
        return call
    found = find_conversations(db, call.child, Filter(sources=(parent.source,)), limit=1)
    if not found or found[0].id != call.child:
        return call
    ending = _paged(db, found[0], max(found[0].messages - 5, 0), found[0].messages)
    ending = revise(found[0], ending) if revise else ending
    answers = [one.text for one in ending if one.role == "reply" and not one.calls and not one.removed]
    result = call.result or ""
    if not answers or answers[-1].strip()[:200] in result:
        return call
    return call._replace(result=f"{result}\n\nThe subagent answered:\n{answers[-1]}".lstrip())
