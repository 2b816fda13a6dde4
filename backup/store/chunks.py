"""Cutting bytes into chunks, and turning a chunk into a zstd frame and back."""

import hashlib
import threading
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from zstandard import ZstdCompressor

MAX_CHUNK = 8 << 20
# A run this long without a `"` is an inline image. Agents repeat those, and as a chunk of its own git stores it once.
MIN_RUN = 32 << 10

LEVEL = 1
SMALL_CHUNK, SMALL_CHUNK_LEVEL = 64 << 10, 3  # a wide window gains these nothing
# What an hourly run adds is small, so it can afford to press harder.
SMALL_RUN, SMALL_RUN_LEVEL = 1 << 20, 9
LEVELS = (SMALL_RUN_LEVEL, SMALL_CHUNK_LEVEL, LEVEL)

_local = threading.local()  # a zstd context must not be shared between threads


def digest_of(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]


def cut(blocks: Iterable[bytes], lines_apart: tuple[bytes, ...] = ()) -> Iterator[bytes]:
    """The same bytes as chunks. A line that holds one of `lines_apart` is a chunk of its own."""
    pending: list[bytes] = []
    size = 0
    for block in blocks:
        pending.append(block)
        size += len(block)
        if size > MAX_CHUNK:
            data, start = b"".join(pending), 0
            pending.clear()
            while len(data) - start > MAX_CHUNK:
                # Stop after a quote, so that no run is split only because the window ended.
                stop = data.rfind(b'"', start, start + MAX_CHUNK) + 1 or start + MAX_CHUNK
                yield from _pieces(data, start, stop, lines_apart)
                start = stop
            pending.append(data[start:])
            size = len(data) - start
    yield from _pieces(b"".join(pending), 0, size, lines_apart)


def _pieces(data: bytes, start: int, stop: int, lines_apart: tuple[bytes, ...]) -> Iterator[bytes]:
    edges = {stop, *_run_edges(data, start, stop)}
    for mark in lines_apart:
        edges.update(_line_edges(data, start, stop, mark))
    for edge in sorted(edges):
        if edge > start:
            yield data[start:edge]
            start = edge


def _run_edges(data: bytes, start: int, stop: int) -> Iterator[int]:
    probe = start + MIN_RUN - 1
    while probe < stop:
        first = data.rfind(b'"', start, probe) + 1 or start
        end = data.find(b'"', probe, stop)
        end = stop if end < 0 else end
        if end - first >= MIN_RUN:
            # One image appears bare, in a data URL, and in JSON within JSON. Leave the wrapping out.
            if data.startswith(b"data:", first):
                first = data.find(b",", first, first + 100) + 1 or first
            yield first
            yield end - (data[end - 1] == ord("\\"))
        probe = end + MIN_RUN


def _line_edges(data: bytes, start: int, stop: int, mark: bytes) -> Iterator[int]:
    while (found := data.find(mark, start, stop)) >= 0:
        yield data.rfind(b"\n", start, found) + 1 or start
        start = data.find(b"\n", found, stop) + 1 or stop
        yield start


def level_for(data: bytes, added_bytes: int = SMALL_RUN) -> int:
    """How hard to compress a chunk, in a run that has added so much before it."""
    # An image always gets the same level, or git could not tell that it has the frame already.
    if added_bytes + len(data) < SMALL_RUN and (len(data) < MIN_RUN - 100 or b'"' in data):
        return SMALL_RUN_LEVEL
    return SMALL_CHUNK_LEVEL if len(data) < SMALL_CHUNK else LEVEL


def compress(data: bytes, level: int) -> bytes:
    return _compressor(level).compress(data)


def compress_all(pieces: Sequence[bytes], levels: Sequence[int | None]) -> list[bytes]:
    """The frames that `compress` gives, without waiting for the interpreter's lock after each.

    A piece without a level stays as it is.
    """
    frames = list(pieces)
    for level in filter(None, set(levels)):
        places = [place for place, wanted in enumerate(levels) if wanted == level]
        for place, frame in zip(places, _frames([pieces[place] for place in places], level), strict=True):
            frames[place] = frame
    return frames


def _frames(pieces: list[bytes], level: int) -> list[bytes]:
    import zstandard

    if len(pieces) < 2 or "multi_compress_to_buffer" not in zstandard.backend_features:
        return [compress(data, level) for data in pieces]
    frames = _compressor(level).multi_compress_to_buffer([*pieces])
    return [frames[number].tobytes() for number in range(len(pieces))]


def _compressor(level: int) -> "ZstdCompressor":
    compressors: dict[int, ZstdCompressor] = _local.__dict__.setdefault("compressors", {})
    if level not in compressors:
        import zstandard

        # Transcripts repeat themselves from far back. With a window as large as a chunk, level 1 comes within
        # 2% of level 3 on them, in three quarters of the time.
        wide = {"window_log": 23, "hash_log": 17}
        parameters = zstandard.ZstdCompressionParameters.from_level(level, write_checksum=True, **wide)
        compressors[level] = zstandard.ZstdCompressor(compression_params=parameters)
    return compressors[level]


def decompress(frame: bytes, size: int, digest: str) -> bytes:
    """A chunk's bytes. Raises ValueError unless they are exactly what its name and place promise."""
    import zstandard

    if not hasattr(_local, "decompressor"):
        _local.decompressor = zstandard.ZstdDecompressor()
    try:
        # Checked first: zstandard allocates whatever the frame's header asks for.
        if zstandard.frame_content_size(frame) != size:
            raise ValueError("a chunk does not have its stated size")
        data: bytes = _local.decompressor.decompress(frame, allow_extra_data=False)
    except zstandard.ZstdError as error:
        raise ValueError(f"a chunk does not decompress ({error})") from None
    if digest_of(data) != digest:
        raise ValueError("a chunk does not match its hash")
    return data
