"""Bytes as a stream of blocks: comparing, editing and merging them without holding a whole file or line."""

import hashlib
import json
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from enum import Enum, auto
from itertools import chain

from backup.files import open_regular

Content = Callable[[], Iterator[bytes]]
"""Gives the same bytes each time it is called."""

BLOCK = 1 << 20
# Only this much of a line is looked into. Agents put paths before a message, which may hold a whole video.
LINE_HEAD = 4 << 20


class Comparison(Enum):
    SAME = auto()
    BEHIND = auto()  # the first is the start of the second
    AHEAD = auto()
    DIFFERENT = auto()


def of_file(path: str) -> Content:
    def blocks() -> Iterator[bytes]:
        with open_regular(path) as file:
            while block := file.read(BLOCK):
                yield block

    return blocks


def of_bytes(data: bytes) -> Content:
    return lambda: iter((data,))


def compare(first: Content, second: Content) -> tuple[Comparison, int]:
    """How the first stands to the second, and for how many bytes they agree."""
    ones, others = filter(None, first()), filter(None, second())
    one = other = b""
    at_one = at_other = agreed = 0
    while True:
        if at_one == len(one):
            one, at_one = next(ones, b""), 0
        if at_other == len(other):
            other, at_other = next(others, b""), 0
        if not one or not other:
            return Comparison.AHEAD if one else Comparison.BEHIND if other else Comparison.SAME, agreed
        size = min(len(one) - at_one, len(other) - at_other)
        part = memoryview(other)[at_other : at_other + size]
        if not one.startswith(part, at_one):
            return Comparison.DIFFERENT, agreed + _agreeing(one, at_one, part)
        at_one, at_other, agreed = at_one + size, at_other + size, agreed + size


def _agreeing(data: bytes, start: int, other: memoryview) -> int:
    low, high = 0, len(other)
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if data.startswith(other[low:middle], start + low) else (low, middle)
    return low


def edit_lines(blocks: Iterable[bytes], edit: Callable[[bytes], bytes], marks: Sequence[bytes] = ()) -> Iterator[bytes]:
    """Pass the first line, and each that holds one of `marks`, through `edit`."""
    blocks, first = iter(blocks), True
    for data, starts_line in _at_line_ends(blocks):
        spans = {span for mark in marks for span in _lines_with(data, mark)} if starts_line else set()
        if first:
            spans.add((0, data.find(b"\n") + 1 or len(data)))
        copied, first = 0, False
        for start, end in sorted(spans):
            line = data[start:end]
            if (new := edit(line)) != line:
                yield from (data[copied:start], new)
                copied = end
        yield data[copied:]


def line_heads(blocks: Iterable[bytes], size: int = LINE_HEAD) -> Iterator[tuple[bytes, int]]:
    """The start of each line, with the offset at which the line ends."""
    head, offset = b"", 0
    for block in blocks:
        start = 0
        while end := block.find(b"\n", start) + 1:
            yield head + block[start : min(end, start + size - len(head))], offset + end
            head, start = b"", end
        head += block[start : start + size - len(head)]
        offset += len(block)
    if head:
        yield head, offset


def whole_size(content: Content) -> int | None:
    """The size without a torn last line, or None if there is none. A line that is JSON is not torn."""
    last, start, end = b"\n", 0, 0
    for head, offset in line_heads(content(), LINE_HEAD):
        last, start, end = head, end, offset
    if end - start > len(last):
        return None if b"".join(sliced(content(), end - 1)) == b"\n" else start
    return None if last.endswith(b"\n") or _is_json(last) else start


def sliced(blocks: Iterable[bytes], start: int, stop: int | None = None) -> Iterator[bytes]:
    offset = 0
    for block in blocks:
        if stop is not None and offset >= stop:
            return
        yield block[max(start - offset, 0) : None if stop is None else stop - offset]
        offset += len(block)


def union(logs: Sequence[Content], *, of_json: bool) -> Content:
    """Every line of the logs, in order of first appearance, and as often as any one log has it."""

    def blocks() -> Iterator[bytes]:
        written: Counter[bytes] = Counter()
        unended = b""
        for number, log in enumerate(logs, 1):
            seen: Counter[bytes] = Counter()
            for line in lines_in(log()):
                if of_json and number < len(logs) and not line.endswith(b"\n") and not _is_json(line):
                    continue  # torn, and it would spoil the line after it
                seen[key := line_key(line)] += 1
                if seen[key] > written[key]:
                    written[key] += 1
                    yield unended + line
                    unended = b"" if line.endswith(b"\n") else b"\n"

    return blocks


def has_lines_of(log: Content, other: Content) -> bool:
    return Counter(map(line_key, lines_in(other()))) <= Counter(map(line_key, lines_in(log())))


def line_key(line: bytes) -> bytes:
    return hashlib.blake2b(line.rstrip(b"\r\n").removeprefix(b"\xef\xbb\xbf"), digest_size=12).digest()


def lines_in(blocks: Iterable[bytes]) -> Iterator[bytes]:
    pending: list[bytes] = []
    for block in blocks:
        *ended, rest = block.split(b"\n")
        for piece in ended:
            yield b"".join([*pending, piece, b"\n"])
            pending = []
        pending.append(rest)
    if last := b"".join(pending):
        yield last


def _at_line_ends(blocks: Iterable[bytes]) -> Iterator[tuple[bytes, bool]]:
    """The same bytes, cut so that no line's head is split, each piece with whether it starts a line."""
    pending: list[bytes] = []
    size, inside = 0, False
    for block in chain(blocks, [None]):
        if block is None or (size >= LINE_HEAD and not inside):
            if size:
                yield b"".join(pending), True
            pending, size, inside = [], 0, True
        if not block:
            continue
        start, end = block.find(b"\n") + 1, block.rfind(b"\n") + 1
        if not end and inside:
            yield block, False
        elif not end:
            pending.append(block)
            size += len(block)
        else:
            if inside or size:
                yield b"".join([*pending, block[:start]]), not inside
            if whole := block[start if inside or size else 0 : end]:
                yield whole, True
            pending, size, inside = [block[end:]], len(block) - end, False


def _lines_with(data: bytes, mark: bytes) -> Iterator[tuple[int, int]]:
    end = 0
    while (found := data.find(mark, end)) >= 0:
        end = data.find(b"\n", found) + 1 or len(data)
        yield data.rfind(b"\n", 0, found) + 1, end


def _is_json(line: bytes) -> bool:
    try:
        json.loads(line)
    except (ValueError, RecursionError):
        return False
    return True
