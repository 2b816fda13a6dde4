"""Reading a file into chunks, storing only those that the store does not have."""

import os
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from typing import BinaryIO, NamedTuple, Self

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


class Cutting(NamedTuple):
    """What a declaration says about where a file's chunks should end."""

    first_line_moves: bool
    rewritten: bool
    lines_that_move: tuple[bytes, ...]

    @classmethod
    def of(cls, rule: Files) -> Self:
        return cls(rule.first_line_moves, rule.rewritten, rule.lines_that_move)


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
    edges.update(_edges_of_document(size) if rule.rewritten else ())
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


def cut_whole(data: bytes, cutting: Cutting) -> Iterator[bytes]:
    """The chunks that `fill_gaps` would make of a new file that is no larger than one."""
    edges = {0, len(data), *(_edges_of_document(len(data)) if cutting.rewritten else ())}
    if cutting.first_line_moves:
        edges.add(data.find(b"\n") + 1)
    for start, stop in pairwise(sorted(edges)):
        yield from cut([data[start:stop]], cutting.lines_that_move)


def _edges_of_document(size: int) -> tuple[int, ...]:
    return (_HEAD, size - _TAIL) if size >= _WORTH_CUTTING else ()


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
