"""Making a new item's git objects without the store, so that any process can do it. `SnapshotWriter` adds them."""

from collections.abc import Iterable, Sequence
from itertools import islice

from msgspec import Struct
from msgspec.structs import replace

from backup.files import to_json
from backup.store import layout
from backup.store.chunks import compress_all, digest_of, level_for
from backup.store.pack_writer import PackEntry, pack_entry
from backup.store.records import Chunk, Item
from backup.store.tree_writer import file_entry

Content = tuple[Item, list[bytes]]  # an item, and its bytes cut into chunks, which give it its size


class PackedItem(Struct, frozen=True, gc=False):
    item: Item
    folder: str
    chunks: list[PackEntry]
    description: PackEntry
    tree: PackEntry
    stored_bytes: int


def packed_items(contents: Sequence[Content]) -> list[PackedItem]:
    """Each step is done for all before the next, which suits the processor's caches."""
    pieces = [data for _, own in contents for data in own]
    frames = compress_all(pieces, list(map(level_for, pieces)))
    digests, entries = list(map(digest_of, pieces)), [pack_entry(b"blob", frame) for frame in frames]
    chunks = zip(map(len, pieces), map(len, frames), digests, entries, strict=True)
    return [_packed(item, islice(chunks, len(own))) for item, own in contents]


def _packed(item: Item, chunks: Iterable[tuple[int, int, str, PackEntry]]) -> PackedItem:
    entries, files, offset, stored_bytes = [], [], 0, 0
    for size, stored_size, digest, entry in chunks:
        name = layout.chunk_name(Chunk(item.generation, offset, size, digest, ""))
        entries.append(entry)
        files.append(file_entry(name.encode(), entry[0]))
        offset, stored_bytes = offset + size, stored_bytes + stored_size
    record = to_json(item := replace(item, size=offset))
    description = pack_entry(b"blob", record)
    files.append(file_entry(layout.ITEM_FILE.encode(), description[0]))  # last, as git sorts digits before letters
    tree = pack_entry(b"tree", b"".join(files))
    return PackedItem(item, layout.folder_of(item), entries, description, tree, stored_bytes + len(record))
