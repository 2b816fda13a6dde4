"""What is left of an item that has lost chunks for good."""

import json
from collections.abc import Mapping
from typing import NamedTuple

from msgspec.structs import replace

from backup.store.chunks import LEVEL, compress, decompress, digest_of
from backup.store.missing import blob_id
from backup.store.records import Chunk, DamagedStore, Generation, Item, StoredItem
from backup.store.store import Store


class Spliced(NamedTuple):
    item: Item
    chunks: list[Chunk]


class Splicer:
    """Reads each chunk about once, however many snapshots hold it."""

    def __init__(self, store: Store, substitutes: Mapping[str, str]) -> None:
        """`substitutes` has, for a lost blob, another that decompresses to the same bytes."""
        self._store, self._substitutes = store, substitutes
        self._ends_line: dict[tuple[str, int, str], bool | None] = {}
        self._trimmed: dict[tuple[str, bool], Chunk | None] = {}
        self.new_frames: dict[str, bytes] = {}  # by blob, for the caller to store

    def is_whole(self, stored: StoredItem) -> bool:
        if stored.text:
            text = self._store.objects.read(stored.text)
            if text is None or len(text) != stored.item.size:
                return False
        return all(self._ends_a_line(stored, chunk) is not None for chunk in stored.chunks)

    def spliced(self, stored: StoredItem) -> Spliced | None:
        """A log keeps its whole lines. Any other file is of use only whole, so it may give None."""
        if stored.text:
            return None
        item, is_log = stored.item, stored.item.part is not None or stored.item.path.endswith(".jsonl")
        chunks: list[Chunk] = []
        kept: list[Generation] = []
        for generation in item.generations:
            old = [c._replace(blob=self._substitutes.get(c.blob, c.blob)) for c in stored.chunks_of(generation.number)]
            is_whole = all(self._ends_a_line(stored, chunk) is not None for chunk in old)
            rest = old if is_whole else self._whole_lines(stored, old) if is_log else []
            if is_whole or rest:
                size = 0
                for chunk in rest:
                    chunks.append(chunk._replace(generation=generation.number, offset=size))
                    size += chunk.size
                kept.append(Generation(generation.number, size))
        if not kept or kept[-1].number != item.generation:
            return None
        lost = item.lost_bytes + item.size - kept[-1].size
        return Spliced(replace(item, size=kept[-1].size, earlier=tuple(kept[:-1]), lost_bytes=lost), chunks)

    def _whole_lines(self, stored: StoredItem, chunks: list[Chunk]) -> list[Chunk]:
        """The readable chunks, without the pieces of lines that reach into a lost one."""
        kept: list[Chunk] = []
        after_gap = False
        for chunk in chunks:
            if self._ends_a_line(stored, chunk) is None:
                while kept and not self._ends_a_line(stored, kept[-1]):
                    if start := self._trim(stored, kept.pop(), head=False):
                        kept.append(start)
                after_gap = True
            elif not after_gap:
                kept.append(chunk)
            elif rest := self._trim(stored, chunk, head=True):
                kept.append(rest)
                after_gap = False
            else:
                after_gap = not self._ends_a_line(stored, chunk)
        return kept

    def _trim(self, stored: StoredItem, chunk: Chunk, *, head: bool) -> Chunk | None:
        """A chunk without the piece of a line at its head, or else at its end. None if nothing is left."""
        key = (chunk.blob, head)
        if key not in self._trimmed:
            data = self._bytes(stored, chunk)
            first, line_end, others = data.partition(b"\n")
            if not head:
                data = data[: data.rfind(b"\n") + 1]
            elif not (line_end and _is_record(first)):
                data = others
            self._trimmed[key] = self._new_chunk(chunk, data) if data else None
        return self._trimmed[key]

    def _new_chunk(self, old: Chunk, data: bytes) -> Chunk:
        if len(data) == old.size:
            return old
        frame = compress(data, LEVEL)
        chunk = old._replace(size=len(data), digest=digest_of(data), blob=blob_id(frame))
        self.new_frames[chunk.blob] = frame
        self._ends_line[chunk.blob, chunk.size, chunk.digest] = data.endswith(b"\n")
        return chunk

    def _bytes(self, stored: StoredItem, chunk: Chunk) -> bytes:
        if frame := self.new_frames.get(chunk.blob):
            return decompress(frame, chunk.size, chunk.digest)
        return self._store.chunk(stored, chunk)

    def _ends_a_line(self, stored: StoredItem, chunk: Chunk) -> bool | None:
        """None for a chunk that cannot be read."""
        key = (chunk.blob, chunk.size, chunk.digest)
        if key not in self._ends_line:
            try:
                self._ends_line[key] = self._store.chunk(stored, chunk).endswith(b"\n")
            except DamagedStore:
                self._ends_line[key] = None
        return self._ends_line[key]


def _is_record(line: bytes) -> bool:
    """The end of a line that began in a lost chunk is not a JSON object, as it closes more than it opens."""
    try:
        return isinstance(json.loads(line), dict)
    except (ValueError, RecursionError):
        return False
