"""Storing many items that the store has never had, which is most of a first backup, in batches and on every core.

Workers only read, and this process writes the pack. An item that meets with any trouble is handed back, to be stored on
its own, which tries again or names the cause.
"""

from collections import deque
from collections.abc import Callable
from typing import Generic, Protocol, TypeVar

from backup.agents.roots import FoundRoot
from backup.capture.draft import SnapshotDraft
from backup.store.packed_items import Content, PackedItem, packed_items
from backup.workers import WorkerPool, batched, usable_cores

WORTH_WORKERS = 64 << 20  # bytes; less is done by the time that they have started
BATCH_BYTES = 4 << 20
_ITEM_COST = 16 << 10  # even an empty item takes as long as this many bytes
_LARGEST_RESULT = 16 << 20  # beyond this, the rest of a batch is handed back
_AHEAD = 16  # batches, which last the workers while this process commits a checkpoint
_MOST_WORKERS = 6  # more would wait for this process to take their results

# Runs in a worker, so it has to be a module's function or a `partial` of one. None hands the item back.
Read = Callable[[], Content | None]


class NewItem(Protocol):
    @property
    def found(self) -> FoundRoot: ...
    @property
    def signature(self) -> str: ...
    @property
    def size(self) -> int: ...
    def reader(self) -> Read: ...


New = TypeVar("New", bound=NewItem)


class BulkCapture(Generic[New]):
    """`on_saved` is told of each item that is saved. `check` raises if what has been read so far must not be."""

    def __init__(
        self,
        draft: SnapshotDraft,
        workers: WorkerPool,
        on_saved: Callable[[New], None],
        check: Callable[[], None] = lambda: None,
    ) -> None:
        self._draft, self._workers, self._on_saved, self._check = draft, workers, on_saved, check
        self._waiting: list[New] = []
        self._cost = 0
        self._sent: deque[tuple[list[New], Callable[[], list[PackedItem | None] | None]]] = deque()
        self._handed_back: list[New] = []

    def add(self, new: New) -> None:
        self._waiting.append(new)
        self._cost += _cost_of(new)
        if self._cost >= (BATCH_BYTES if self._workers.is_running else WORTH_WORKERS):
            self._send_waiting()

    def finish(self) -> list[New]:
        """Returns those that are not saved, which is all of them if they were too few."""
        if self._sent:
            self._send_waiting()
        while self._sent:
            self._save_oldest()
        left, self._handed_back, self._waiting, self._cost = self._handed_back + self._waiting, [], [], 0
        return left

    def _send_waiting(self) -> None:
        waiting, self._waiting, self._cost = self._waiting, [], 0
        for batch in batched(waiting, _cost_of, 2 * BATCH_BYTES):
            self._sent.append((batch, self._workers.submit(_read_all, [new.reader() for new in batch])))
            if len(self._sent) > _AHEAD:
                self._save_oldest()

    def _save_oldest(self) -> None:
        batch, results = self._sent.popleft()
        read = list(zip(batch, results() or [None] * len(batch), strict=True))
        self._check()
        self._draft.save_packed([(new.found, packed, new.signature) for new, packed in read if packed])
        for new, packed in read:
            (self._on_saved if packed else self._handed_back.append)(new)


def reading_workers(*, dry_run: bool) -> WorkerPool | None:
    return None if dry_run or usable_cores() == 1 else WorkerPool(min(usable_cores(), _MOST_WORKERS))


def _cost_of(new: NewItem) -> int:
    return new.size + _ITEM_COST


def _read_all(readers: list[Read]) -> list[PackedItem | None]:
    results: list[PackedItem | None] = [None] * len(readers)
    contents = ((place, content) for place, read in enumerate(readers) if (content := read()))
    # A batch's size is only an estimate where it holds rows, so it may turn out far larger.
    for some in batched(contents, lambda one: sum(map(len, one[1][1])), BATCH_BYTES):
        for (place, _), packed in zip(some, packed_items([content for _, content in some]), strict=True):
            results[place] = packed
        if sum(packed.stored_bytes for packed in results if packed) > _LARGEST_RESULT:
            break
    return results
