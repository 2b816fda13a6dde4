"""A JSON document that its agent was cut off in writing, and the last version of it that was whole."""

import dataclasses
import itertools
import json
from collections.abc import Iterator
from contextlib import suppress

import msgspec
from msgspec.structs import replace

from backup.store import DamagedStore, Kind, Store, StoredItem
from backup.store.git import GitError
from restore.entry import Entry, Origin

_MAX_SIZE = 256 << 20  # a document is parsed in memory
_MAX_VERSIONS = 50  # a file that has not been JSON for this long is of some other format


def last_whole(entry: Entry) -> Entry | None:
    """The same entry in its last whole version, or None unless it is a torn document that has one."""
    origin, stored = entry.origin, entry.stored
    if not origin or not stored or stored.item.kind != Kind.HISTORY or not stored.item.path.endswith(".json"):
        return None
    has_past = stored.item.generation > 1 or len(stored.chunks) > 1
    if not has_past or stored.item.size > _MAX_SIZE or _is_json(origin.store, stored):
        return None
    for version in itertools.islice(_earlier_versions(origin, stored), _MAX_VERSIONS):
        with suppress(DamagedStore):
            if version.item.size <= _MAX_SIZE and _is_json(origin.store, version):
                was = version.item
                item = replace(entry.item, size=was.size, generation=was.generation, earlier=was.earlier)
                return dataclasses.replace(entry, item=item, stored=version)
    return None


def _earlier_versions(origin: Origin, stored: StoredItem) -> Iterator[StoredItem]:
    """Newest first. Most versions of a file that is rewritten all the time are only in earlier snapshots."""
    with suppress(DamagedStore, GitError):
        versions = origin.store.versions(origin.snapshot.commit, stored.folder)
        yield from (version for _, version in versions if version.chunks_of() != stored.chunks_of())


def _is_json(store: Store, stored: StoredItem) -> bool:
    data = store.read(stored)
    try:
        msgspec.json.decode(data, type=msgspec.Raw)
    except (msgspec.DecodeError, RecursionError):
        # That is the faster, but it refuses a byte-order mark and other things that agents can read.
        try:
            json.loads(data.decode("utf-8-sig", "replace"))
        except (ValueError, RecursionError):
            return False
    return True
