"""What the store holds of each agent."""

import posixpath
from collections import defaultdict
from collections.abc import Iterable, Sequence

import msgspec

from backup.snapshots import Machine
from backup.store import ROWS, Item, Kind, Store
from backup.store.walk import OnDamage


class SourceInventory(msgspec.Struct, frozen=True):
    source: str
    conversations: int
    memories: int
    instructions: int
    bytes: int
    # Of those, the ones that only the store still has.
    gone_conversations: int
    gone_memories: int


class Inventory(msgspec.Struct, frozen=True):
    sources: tuple[SourceInventory, ...] = ()
    items: tuple[Item, ...] = ()


def take_inventory(store: Store, machine: Machine, on_damage: OnDamage) -> Inventory:
    items = tuple(stored.item for stored in store.items(machine.tip.commit, on_damage=on_damage))
    by_source: defaultdict[str, list[Item]] = defaultdict(list)
    for item in items:
        by_source[item.source].append(item)
    return Inventory(tuple(_source_inventory(source, held) for source, held in by_source.items()), items)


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
