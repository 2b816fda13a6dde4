"""Memories and instruction files, with every version that the store has of each. The text is as stored."""

import difflib
import os
from collections.abc import Collection, Iterator, Sequence

import msgspec

from backup.errors import Remedy, UsageError
from backup.paths import comparable
from backup.snapshots import Machine
from backup.store import Item, Kind, Snapshot, Store, StoredItem
from backup.store.walk import OnDamage, fail


class NoSuchMemory(UsageError):
    pass


class StoredMemory(msgspec.Struct, frozen=True):
    machine: Machine
    stored: StoredItem

    @property
    def id(self) -> str:
        return self.stored.folder.rpartition("-")[2][:8]

    @property
    def item(self) -> Item:
        return self.stored.item


class Version(msgspec.Struct, frozen=True):
    number: int
    snapshot: Snapshot  # the first that had it
    stored: StoredItem


def list_memories(
    store: Store, machine: Machine, sources: Collection[str] = (), on_damage: OnDamage = fail
) -> list[StoredMemory]:
    """Global ones first, then each project's."""
    kinds = (Kind.MEMORY, Kind.INSTRUCTIONS)
    found = store.items(machine.tip.commit, kinds=kinds, sources=sources, on_damage=on_damage)
    memories = (StoredMemory(machine, stored) for stored in found)
    return sorted(memories, key=lambda one: (one.item.scope, one.item.project or "", one.item.location))


def find_memory(memories: Sequence[StoredMemory], name: str) -> StoredMemory:
    position = find_by_name([(memory.id, memory.item.location) for memory in memories], name)
    if position is None:
        raise NoSuchMemory(f"the store has no memory `{name}`", remedy=Remedy.LIST_MEMORIES)
    return memories[position]


def find_by_name(memories: Sequence[tuple[str, str]], name: str) -> int | None:
    """Which of these ids and paths is meant: by the path, the id, the path's end or any part of it, in that order."""
    typed = name.strip().replace("\\", "/").lower()
    exact = comparable(os.path.abspath(os.path.expanduser(name)))
    spellings = [path.replace("\\", "/").lower() for _, path in memories]
    for found in (
        [at for at, (_, path) in enumerate(memories) if comparable(path) == exact],
        [at for at, (id, _) in enumerate(memories) if len(typed) >= 4 and id.startswith(typed)],
        [at for at, path in enumerate(spellings) if path.endswith("/" + typed.removeprefix("~/").lstrip("/"))],
        [at for at, path in enumerate(spellings) if typed and typed in path],
    ):
        if len(found) == 1:
            return found[0]
        if found:
            choices = ("  ".join(memories[at]) for at in found[:20])
            raise UsageError(f"`{name}` fits {len(found)} memories", "Name one by its id or its path:", choices)
    return None


def versions_of(store: Store, memory: StoredMemory) -> list[Version]:
    """Newest first."""
    found: dict[int, Version] = {}
    for snapshot, stored in store.versions(memory.machine.tip.commit, memory.stored.folder):
        found[stored.item.generation] = Version(stored.item.generation, snapshot, stored)
    return list(found.values())


def pick_version(versions: Sequence[Version], number: int | None) -> Version:
    """By default, the newest."""
    for version in versions:
        if number in (None, version.number):
            return version
    numbers = f"{versions[-1].number} to {versions[0].number}" if len(versions) > 1 else "only version 1"
    raise UsageError(f"there is no version {number}", f"The store has {numbers}.")


def text_of(data: bytes) -> str:
    return data.decode("utf-8-sig", "replace")


def diff(old: bytes, new: bytes, old_name: str, new_name: str) -> Iterator[str]:
    """A unified diff, without line ends. A change of line ends alone does not show."""
    before, after = (
        text_of(data).replace("\r\n", "\n").removesuffix("\n").split("\n") if data else [] for data in (old, new)
    )
    return difflib.unified_diff(before, after, old_name, new_name, lineterm="")
