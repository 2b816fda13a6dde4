"""Merging a list of conversations that is one JSON value: the union of its stored versions and of what is here.

An entry is added only for a conversation that will be there to open, and the one here is replaced only by a newer one.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from backup.agents.json_lists import JsonList, ListEntries, compact_text
from backup.machine import known_id
from restore.entry import Entry

Versions = Callable[[Entry], Iterable[object]]
"""The values that a stored list has had, with their paths mapped: the last one, and then any others."""


def stored_union(listing: JsonList, copies: Sequence[Entry], versions: Versions) -> object | None:
    """All machines' lists as one value. None if no version has the list's shape."""
    first, base = None, None
    entries: ListEntries = {}
    for copy in copies:
        request = copy.planning.request
        is_narrow = request.syncing or bool(request.projects or request.conversations)
        for number, value in enumerate(versions(copy)):
            if (document := listing.parse(value)) is not None:
                if base is None:
                    first, base = value, document
                found = listing.entries(document)
                if number or is_narrow:
                    found = {id: entry for id, entry in found.items() if _will_open(copy, id)}
                entries.update(_improvements(listing, entries, found))
            if request.syncing:  # earlier versions hold only what an agent has deleted, which a sync leaves deleted
                break
    if base is None:
        return None
    return first if entries == listing.entries(base) else _like(first, listing.with_entries(base, entries))


def merged_value(listing: JsonList, stored: object, present: object) -> object | None:
    """`present` itself if it lacks nothing. None unless both have the list's shape."""
    theirs, ours = listing.parse(stored), listing.parse(present)
    if theirs is None or ours is None:
        return None
    entries = listing.entries(ours)
    if not (better := dict(_improvements(listing, entries, listing.entries(theirs)))):
        return present
    added = {id: entry for id, entry in better.items() if id not in entries}
    return _like(present, listing.with_entries(ours, added | entries | better))


def _improvements(listing: JsonList, known: ListEntries, others: ListEntries) -> Iterator[tuple[str, dict[str, Any]]]:
    def time_of(entry: dict[str, Any]) -> float:
        time = entry.get(listing.updated)
        return time if isinstance(time, (int, float)) else 0

    return ((id, entry) for id, entry in others.items() if id not in known or time_of(entry) > time_of(known[id]))


def _like(value: object, document: Any) -> str | bytes:
    text = compact_text(document)
    return text.encode() if isinstance(value, bytes) else text


def _will_open(listed_in: Entry, conversation: str) -> bool:
    planning, source = listed_in.planning, listed_in.source.id
    if (source, conversation) in planning.conversations:
        return True
    # A list may have had to wait for its editor, while its conversations were written.
    return planning.request.syncing and conversation in planning.once((__name__, source), lambda: _held_here(listed_in))


def _held_here(listed_in: Entry) -> set[str | None]:
    assert listed_in.origin
    store = listed_in.origin.store
    if not (tip := store.tips().get(known_id(listed_in.planning.context) or "")):
        return set()
    items = store.items(tip, sources=(listed_in.source.id,), on_damage=lambda error: None)
    return {stored.item.conversation for stored in items if not stored.item.gone}
