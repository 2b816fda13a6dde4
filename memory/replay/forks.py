"""Keeps apart the sides of a conversation that was continued on several machines, under the ids that a sync gives."""

import hashlib
from collections import defaultdict
from collections.abc import Iterator, Sequence

from backup.divergence import CopyHistory, TurnMark, TurnTree
from backup.store import Store, StoredItem
from memory.model import Conversation, Message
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
    prompts: defaultdict[str, set[bytes]] = defaultdict(set)
    parents: dict[str, str | None] = {}
    for key, own in held.items():
        side = tree.side_of(histories[key])
        parents[side.id] = parents.get(side.id) or side.parent
        for copy in own:
            copy.conversation.id = side.id
            sides[side.id].append(copy._replace(earlier=True) if side.is_outdated else copy)
        prompts[side.id] |= set() if side.is_outdated else histories[key].prompts
    everywhere = set[bytes]().union(*prompts.values())
    current = (copy.conversation for own in sides.values() for copy in own if not copy.earlier)
    charged = {charge.id for conversation in current for charge in conversation.charges if charge.id}
    for id, own in sides.items():
        # What a sync has moved to a fork is still among the original's earlier states.
        for copy in (copy for copy in own if copy.earlier or copy.gone):
            copy.conversation.messages = list(_without(copy.conversation.messages, everywhere - prompts[id]))
        for conversation in (copy.conversation for copy in own if copy.earlier):
            conversation.charges = [charge for charge in conversation.charges if charge.id not in charged]
        yield parents[id], own


def _without(messages: list[Message], prompts: set[bytes]) -> Iterator[Message]:
    """Each of these prompts goes, with all that follows it up to the next."""
    is_kept = True
    for message in messages:
        if message.role == "prompt":
            is_kept = _digest(message) not in prompts
        if is_kept:
            yield message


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
            turns.append(TurnMark(_digest(message), message.time or 0, 0))
        elif message.role == "reply" and turns and (message.text or message.calls):
            turns[-1] = turns[-1]._replace(replies=turns[-1].replies + 1)
    return tuple(turns)


def _digest(prompt: Message) -> bytes:
    return hashlib.sha256(f"{prompt.time or 0:.3f} {prompt.text}".encode(errors="surrogatepass")).digest()


def _title(conversation: Conversation) -> str:
    prompts = (message.text for message in conversation.messages if message.role == "prompt")
    return conversation.title or " ".join(next(prompts, "")[:_TITLE_LENGTH].split())
