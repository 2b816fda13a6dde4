"""A file that is a list of conversations."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial

from backup.agents.declaration import Files
from backup.agents.json_lists import JsonList
from backup.store import DamagedStore
from backup.store.git import GitError
from restore.entry import Entry
from restore.files.content import Content, of_bytes
from restore.fixes import fixes_of, whole
from restore.lists import merged_value, stored_union


def listing_of(entry: Entry) -> JsonList | None:
    """None below a target, which gets exact copies."""
    return entry.rule.listing if isinstance(entry.rule, Files) and not entry.planning.request.target else None


def union_of(stored: Sequence[Entry]) -> Content | None:
    """None unless these are copies of a list."""
    listing = listing_of(stored[0])
    value = stored_union(listing, stored, _versions) if listing else None
    return of_bytes(value) if isinstance(value, bytes) else None


def merged_file(entry: Entry, stored: Content, present: Content) -> Content | None:
    """Both forms of a rewritten file as one, where that can be done."""
    if not (listing := listing_of(entry)):
        return fixes_of(entry).merged(entry, stored, present)
    if entry.origin and not entry.is_foreign:  # the entries here follow a project that moved on this machine
        present = fixes_of(entry).content(entry, present)
    value = merged_value(listing, whole(stored), whole(present))
    return of_bytes(value) if isinstance(value, bytes) else None


def _versions(entry: Entry) -> Iterator[bytes]:
    def mapped(raw: Content) -> bytes:
        return whole(fixes_of(entry).content(entry, raw))

    yield mapped(entry.raw())
    with suppress(DamagedStore, GitError):  # the last version is still worth having
        yield from (mapped(entry.raw(generation.number)) for generation in reversed(entry.item.earlier))
        yield from map(mapped, _before_each_loss(entry))


def _before_each_loss(entry: Entry) -> Iterator[Content]:
    """A list that grew while it lost an entry has that only in the last snapshot that had the conversation."""
    origin, stored = entry.origin, entry.stored
    assert origin and stored
    own = (one.item for one in origin.items if one.item.source == entry.source.id and one.item.conversation)
    pending = {item.gone.last_snapshot for item in own if item.gone}
    for snapshot, version in origin.store.versions(origin.snapshot.commit, stored.folder) if pending else ():
        if snapshot.number <= max(pending):
            yield partial(origin.store.blocks, version)
            if not (pending := {number for number in pending if number < snapshot.number}):
                return
