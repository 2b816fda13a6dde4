"""Reading a file into chunks, storing only those that the store does not have."""

import os
from collections.abc import Callable, Iterator, Sequence
from typing import BinaryIO

from backup.agents.declaration import Files
from backup.store import Chunk, Item
from backup.store.chunks import MAX_CHUNK, cut, digest_of
from backup.store.writer import SnapshotWriter

_BLOCK = MAX_CHUNK // 2
# A document that is rewritten whole mostly changes in its first and last bytes. As chunks of their own they
# leave the rest to be shared.
_HEAD, _TAIL, _WORTH_CUTTING = 1 << 10, 4 << 10, 32 << 10


class FileChanged(OSError):
    def __init__(self) -> None:
        super().__init__("kept changing while it was read")


def find_again(file: BinaryIO, size: int, old: Sequence[Chunk]) -> list[Chunk]:
    """Those of the old chunks that the file still holds, each at its offset now. Never assumes an append."""
    kept: list[Chunk] = []
    end = shift = 0
    growth = size - sum(chunk.size for chunk in old)
    missed_at: int | None = None
    for chunk in old:
        shifts = [shift]
        if missed_at is not None:
            # What changed may have been one line, or the only change in the file.
            file.seek(missed_at)
            shifts += [missed_at + len(file.readline(MAX_CHUNK)) - chunk.offset, growth]
        for candidate in dict.fromkeys(shifts):
            offset = chunk.offset + candidate
            if end <= offset <= size - chunk.size and holds(file, offset, chunk):
                kept.append(chunk._replace(offset=offset))
                end, shift, missed_at = offset + chunk.size, candidate, None
                break
        else:
            missed_at = end
    return kept


def fill_gaps(
    writer: SnapshotWriter,
    file: BinaryIO,
    size: int,
    kept: Sequence[Chunk],
    rule: Files,
    reached: Callable[[int], None],
) -> list[Chunk]:
    """All of the file's chunks: the kept ones, and new ones for the bytes between."""
    edges = set()
    if rule.first_line_moves and not (kept and kept[0].offset == 0):
        file.seek(0)
        edges.add(len(file.readline(MAX_CHUNK)))
    if rule.rewritten and size >= _WORTH_CUTTING:
        edges |= {_HEAD, size - _TAIL}
    chunks: list[Chunk] = []
    position = 0
    for following in (*kept, None):
        stop = following.offset if following else size
        for edge in sorted(edge for edge in {*edges, stop} if position < edge <= stop):
            chunks += writer.add_chunks(cut(_blocks(file, position, edge, reached), rule.lines_that_move), 0, position)
            position = edge
        if following:
            chunks.append(following)
            position += following.size
    return chunks


def has_moved(file: BinaryIO, item: Item) -> bool:
    status = os.fstat(file.fileno())
    return (status.st_size, status.st_mtime_ns) != (item.size, item.mtime_ns)


def holds(file: BinaryIO, offset: int, chunk: Chunk) -> bool:
    file.seek(offset)
    return digest_of(file.read(chunk.size)) == chunk.digest


def _blocks(file: BinaryIO, start: int, stop: int, reached: Callable[[int], None]) -> Iterator[bytes]:
    file.seek(start)
    while start < stop:
        if not (block := file.read(min(_BLOCK, stop - start))):
            raise FileChanged
        reached(start)
        start += len(block)
        yield block
