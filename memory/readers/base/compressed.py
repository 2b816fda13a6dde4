"""Records that are held compressed. As Python's objects, a huge conversation's would take several times its size."""

import marshal
from collections.abc import Sequence
from typing import Any, overload

import zstandard

HUGE = 16 << 20  # bytes of stored files and rows, from which it is worth the time


class _CompressedRecord(dict[str, Any]):
    """Empty itself, so that it can stand wherever a record is only kept."""

    __slots__ = ("data",)
    data: bytes


def is_huge(size: int) -> bool:
    return size >= HUGE


def compressed(record: dict[str, Any]) -> dict[str, Any]:
    held = _CompressedRecord()
    # The library shrinks a worst-case buffer in place, which leaves gaps in the heap. A copy does not.
    held.data = bytes(memoryview(zstandard.compress(marshal.dumps(record), 1)))
    return held


def expanded(record: dict[str, Any]) -> dict[str, Any]:
    """A new copy of a compressed record, and any other as it is."""
    return marshal.loads(zstandard.decompress(record.data)) if isinstance(record, _CompressedRecord) else record


class ExpandingRecords(Sequence[dict[str, Any]]):
    """Expands each record when it is asked for."""

    def __init__(self, held: list[dict[str, Any]]) -> None:
        self._held = held

    def __len__(self) -> int:
        return len(self._held)

    @overload
    def __getitem__(self, at: int) -> dict[str, Any]: ...
    @overload
    def __getitem__(self, at: slice) -> "ExpandingRecords": ...
    def __getitem__(self, at: int | slice) -> "dict[str, Any] | ExpandingRecords":
        return ExpandingRecords(self._held[at]) if isinstance(at, slice) else expanded(self._held[at])
