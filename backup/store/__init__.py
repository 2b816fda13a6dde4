"""The store. Nothing outside this package knows git or the format, which docs/store-format.md describes.

Content is cut into `chunks`, described by `records`, and committed by `writer` to its machine's branch. `store` reads
it back. `bundles` and `network` move branches, `verify` and `repair` deal with damage, and `rewrite` forgets.
"""

from backup.store.records import (
    FORMAT,
    ROWS,
    SCHEMA,
    SHARED,
    Chunk,
    Damage,
    DamagedStore,
    Generation,
    Gone,
    Header,
    Item,
    Kind,
    Lineage,
    Project,
    Shrunk,
    Snapshot,
    StoredItem,
    StoredRoot,
    Summary,
)
from backup.store.rows import Row, Value
from backup.store.store import NoStore, Store

__all__ = [
    "FORMAT",
    "ROWS",
    "SCHEMA",
    "SHARED",
    "Chunk",
    "Damage",
    "DamagedStore",
    "Generation",
    "Gone",
    "Header",
    "Item",
    "Kind",
    "Lineage",
    "NoStore",
    "Project",
    "Row",
    "Shrunk",
    "Snapshot",
    "Store",
    "StoredItem",
    "StoredRoot",
    "Summary",
    "Value",
]
