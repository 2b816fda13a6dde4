"""Keeps apart the sides of a conversation that was continued on several machines, under the ids that a sync gives."""

import hashlib
from collections import defaultdict
from collections.abc import Iterator, Sequence

from backup.divergence import CopyHistory, TurnMark, TurnTree
from backup.fork_ids import is_fork
from backup.store import Store, StoredItem
from memory.model import Conversation
from memory.readers import reader_for
from memory.replay.bundles import read_unit
from memory.replay.merge import Copy
from memory.replay.units import Unit

_TITLE_LENGTH = 60


def sides_of(copies: list[Copy]) -> Iterator[tuple[str | None, list[Copy]]]:
    """The copies of each side, which get its id, after the id of the side that it was forked from."""
    held: defaultdict[tuple[str, str], list[Copy]] = defaultdict(list)
    for copy in copies:
        held[copy.machine, copy.conversation.id].append(copy)
    if len(held) == 1:
        yield None, copies
        return
    histories = {key: _history(own) for key, own in held.items()}
    tree = TurnTree(list(histories.values()))
    sides: defaultdict[str, list[Copy]] = defaultdict(list)
    parents: dict[str, str | None] = {}
    for key, own in held.items():
        side = tree.side_of(histories[key])
        parents[side.id] = parents.get(side.id) or side.parent
        for copy in own:
            # What a sync moved to a fork is still among the original's earlier states.
            then = tree.side_of(CopyHistory(key[1], _turns(copy.conversation))).id if copy.earlier else side.id
            id = then if then != key[1] and is_fork(then) else side.id
            copy.conversation.id = id
            sides[id].append(copy._replace(earlier=True) if side.is_outdated else copy)
    yield from ((parents.get(id), own) for id, own in sides.items())


def read_history(store: Store, machine: str, tip: str, items: Sequence[StoredItem]) -> CopyHistory | None:
    """The turns in one machine's items of one conversation. None if no reader makes anything of them."""
    first = items[0].item
    unit = Unit(0, first.source, [(machine, stored) for stored in items], {})
    content = read_unit(store, {machine: tip}, unit, reader_for(first.source))
    copies = [copy for group in content.copies.values() for copy in group if copy.conversation.id == first.conversation]
    return _history(copies) if copies else None


def _history(copies: list[Copy]) -> CopyHistory:
    """One machine may hold a conversation in several files, and in earlier states."""
    copies = [copy for copy in copies if not copy.conversation.fallback] or copies
    best = min((copy.earlier, copy.gone) for copy in copies)
    current = [copy.conversation for copy in copies if (copy.earlier, copy.gone) == best]
    past = [copy.conversation for copy in copies if (copy.earlier, copy.gone) != best]
    turns: list[TurnMark] = []
    for part in sorted(filter(None, map(_turns, current)), key=lambda part: (part[0].time, -len(part))):
        known = {turn.prompt for turn in turns}
        turns += (turn for turn in part if turn.prompt not in known)
    earlier = frozenset(turn.prompt for conversation in past for turn in _turns(conversation))
    return CopyHistory(current[0].id, tuple(turns), earlier, _title(current[0]))


def _turns(conversation: Conversation) -> tuple[TurnMark, ...]:
    turns: list[TurnMark] = []
    for message in conversation.messages:
        if message.role == "prompt":
            time = message.time or 0
            digest = hashlib.sha256(f"{time:.3f} {message.text}".encode(errors="surrogatepass")).digest()
            turns.append(TurnMark(digest, time, 0))
        elif message.role == "reply" and turns and (message.text or message.calls):
            turns[-1] = turns[-1]._replace(replies=turns[-1].replies + 1)
    return tuple(turns)


def _title(conversation: Conversation) -> str:
    prompts = (message.text for message in conversation.messages if message.role == "prompt")
    return conversation.title or " ".join(next(prompts, "")[:_TITLE_LENGTH].split())
