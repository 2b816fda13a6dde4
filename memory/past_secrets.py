"""Credentials that were edited out of a memory. The store still has them, and the index has only the latest text."""

from collections.abc import Iterator
from sqlite3 import Connection

from backup.store import Kind, Store, StoredItem
from memory.index.filters import Filter, storable
from memory.index.memories import list_memories
from memory.index.records import Secret
from memory.redaction import redact
from memory.versions import text_of


def past_secrets(store: Store, db: Connection, only: Filter) -> Iterator[Secret]:
    """Each with the last version that had it."""
    listed = list_memories(db, only._replace(until=None))
    chosen = {(one.machine, one.root, one.path): one.project_here for one in listed}
    for machine, tip in store.tips().items():
        for stored in store.items(tip, kinds=(Kind.MEMORY, Kind.INSTRUCTIONS)):
            key = machine, storable(stored.item.root), storable(stored.item.path)
            if stored.item.generation > 1 and key in chosen:
                for secret in _edited_out(store, machine, tip, stored, chosen[key]):
                    if (only.since or 0) <= (secret.time or 0) < (only.until or float("inf")):
                        yield secret


def _edited_out(store: Store, machine: str, tip: str, latest: StoredItem, project: str | None) -> Iterator[Secret]:
    seen = set()
    for _, stored in store.versions(tip, latest.folder):
        item = stored.item
        for finding in redact(text_of(store.read(stored)))[1]:
            if finding.fingerprint not in seen and item.generation < latest.item.generation:
                yield Secret(
                    *(finding.kind, finding.masked, finding.fingerprint, item.source, (machine,), None, None),
                    *(item.path, item.project, item.mtime_ns / 1e9, item.root, item.generation, project),
                )
            seen.add(finding.fingerprint)
