"""What the store holds of each agent, and what has been lost from this machine."""

import posixpath
from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime, timedelta

import msgspec

from backup.agents.roots import is_present
from backup.snapshots import Machine
from backup.store import ROWS, Item, Kind, Store
from backup.store.walk import OnDamage

# A loss that the user has left alone for this long was probably meant.
NOTICE_FOR = timedelta(days=30)


class SourceInventory(msgspec.Struct, frozen=True):
    source: str
    conversations: int
    memories: int
    instructions: int
    bytes: int
    # Of those, the ones that only the store still has.
    gone_conversations: int
    gone_memories: int


class Wipe(msgspec.Struct, frozen=True):
    source: str
    items: int
    noticed: datetime | None  # None if no backup has run since
    last_snapshot: int


class Inventory(msgspec.Struct, frozen=True):
    sources: tuple[SourceInventory, ...]
    wipes: tuple[Wipe, ...]
    shrunk: tuple[Item, ...]  # memories that lost most of their text


def take_inventory(store: Store, machine: Machine, on_damage: OnDamage) -> Inventory:
    by_source: defaultdict[str, list[Item]] = defaultdict(list)
    for stored in store.items(machine.tip.commit, on_damage=on_damage):
        by_source[stored.item.source].append(stored.item)
    recent = datetime.now(UTC) - NOTICE_FOR
    return Inventory(
        tuple(_source_inventory(source, items) for source, items in by_source.items()),
        tuple(filter(None, (_wipe(source, items, machine, recent) for source, items in by_source.items()))),
        tuple(
            item
            for items in by_source.values()
            for item in items
            if item.shrunk and item.shrunk.since > recent and not item.gone
        ),
    )


def gone_conversations(items: Iterable[Item]) -> set[str]:
    """Those of one source that lost something and have no transcript left. One that only moved still has one."""
    lost, lost_transcript, alive, alive_inside = (set[str]() for _ in range(4))
    for item in items:
        if not (conversation := item.conversation):
            continue
        # A folder named after the conversation, beside its transcript, holds only subagents and side files.
        is_inside, name = f"/{conversation}/" in item.path, posixpath.basename(item.path)
        if item.gone:
            lost.add(conversation)
            if not is_inside and name.endswith(".jsonl"):
                lost_transcript.add(conversation)
        elif item.part == ROWS or ".json" in name:
            (alive_inside if is_inside else alive).add(conversation)
    return lost - alive - (alive_inside - lost_transcript)


def _source_inventory(source: str, items: Sequence[Item]) -> SourceInventory:
    return SourceInventory(
        source,
        conversations=len({item.conversation for item in items} - {None}),
        memories=sum(item.kind == Kind.MEMORY for item in items),
        instructions=sum(item.kind == Kind.INSTRUCTIONS for item in items),
        bytes=sum(item.size for item in items),
        gone_conversations=len(gone_conversations(items)),
        gone_memories=sum(item.kind.is_text and item.gone is not None for item in items),
    )


def _wipe(source: str, items: Sequence[Item], machine: Machine, recent: datetime) -> Wipe | None:
    # Projects are deleted all the time, and nothing can be put back into one that is.
    roots = {root.path for root in machine.header.roots if root.source == source and root.place != "project"}
    vanished = {root for root in roots if not is_present(root)}
    if unnoticed := sum(item.root in vanished and not item.gone for item in items):
        return Wipe(source, unnoticed, None, machine.tip.number)
    # What came back under another path, as in a restore into a moved project, is no longer lost.
    moved = {item.conversation for item in items} - gone_conversations(items) - {None}
    # A memory has no id, but a move keeps its name and its mtime.
    here = {(posixpath.basename(item.path), item.mtime_ns) for item in items if not item.gone and item.kind.is_text}
    lost = [
        item.gone
        for item in items
        if item.gone and item.gone.wipe and item.root in roots and item.conversation not in moved
        if (posixpath.basename(item.path), item.mtime_ns) not in here
    ]
    last = max(lost, key=lambda gone: gone.since, default=None)
    return Wipe(source, len(lost), last.since, last.last_snapshot) if last and last.since > recent else None
