"""Taking forgotten lines out of a log that all conversations share, chunk by chunk."""

import io
import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import msgspec

from backup.store.chunks import digest_of
from backup.store.records import Chunk, Generation, Item, StoredItem
from backup.store.store import Store
from backup.store.tombstones import Tombstones


class Scrubbed(NamedTuple):
    item: Item
    chunks: list[Chunk]  # one without a blob is new: ask the scrubber for its content
    dropped: set[str]  # the blobs that held forgotten lines
    lines: int


class _KeptChunks(NamedTuple):
    """What is left of a run of chunks that ends where a line does."""

    pieces: list[tuple[int, str, str]]  # size, digest, blob
    lines: int


class Scrubber:
    """Reads each chunk about once, however many snapshots hold it."""

    def __init__(self, store: Store, tombstones: Tombstones) -> None:
        self._store, self._tombstones = store, tombstones
        self._ends_line: dict[str, bool] = {}
        self._rests: dict[tuple[str, ...], _KeptChunks] = {}
        self._contents: dict[str, bytes] = {}
        self._forgotten: set[bytes] = set()

    def content(self, digest: str) -> bytes:
        return self._contents[digest]

    def scrubbed(self, log: StoredItem) -> Scrubbed | None:
        """The log without its forgotten lines, or None if it has none."""
        chunks: list[Chunk] = []
        sizes, lines = [], 0
        for generation in log.item.generations:
            offset = 0
            for run in self._runs(log, log.chunks_of(generation.number)):
                key = (log.item.source, *(chunk.blob for chunk in run))
                if key not in self._rests:
                    self._rests[key] = self._rest(log, run)
                lines += self._rests[key].lines
                for size, digest, blob in self._rests[key].pieces:
                    chunks.append(Chunk(generation.number, offset, size, digest, blob))
                    offset += size
            sizes.append(Generation(generation.number, offset))
        if not lines:
            return None
        item = msgspec.structs.replace(log.item, size=sizes[-1].size, earlier=tuple(sizes[:-1]))
        return Scrubbed(item, chunks, {c.blob for c in log.chunks} - {c.blob for c in chunks}, lines)

    def _runs(self, log: StoredItem, chunks: Sequence[Chunk]) -> Iterator[Sequence[Chunk]]:
        start = 0
        for stop, chunk in enumerate(chunks, 1):
            if chunk.blob not in self._ends_line:
                self._ends_line[chunk.blob] = self._store.chunk(log, chunk).endswith(b"\n")
            if self._ends_line[chunk.blob] or stop == len(chunks):
                yield chunks[start:stop]
                start = stop

    def _rest(self, log: StoredItem, run: Sequence[Chunk]) -> _KeptChunks:
        data = b"".join(self._store.chunk(log, chunk) for chunk in run)
        kept, lines = bytearray(), 0  # for each byte, whether it stays
        for line in io.BytesIO(data):
            forgotten = self._is_forgotten(log.item.source, line)
            kept += (b"\0" if forgotten else b"\1") * len(line)
            lines += forgotten
        pieces = []
        for chunk in run:
            start = chunk.offset - run[0].offset
            stop = start + chunk.size
            if kept.find(0, start, stop) < 0:
                pieces.append((chunk.size, chunk.digest, chunk.blob))
            elif rest := bytes(itertools.compress(data[start:stop], kept[start:stop])):
                self._contents[digest := digest_of(rest)] = rest
                pieces.append((len(rest), digest, ""))
        return _KeptChunks(pieces, lines)

    def _is_forgotten(self, source: str, line: bytes) -> bool:
        if self._tombstones.cover_line(source, line):
            self._forgotten.add(line)
            return True
        # A torn line may end before the field that names its conversation.
        return not line.endswith(b"\n") and any(whole.startswith(line) for whole in self._forgotten)
