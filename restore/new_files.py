"""Writing stored bytes where nothing is yet, which is most of a large restore, in batches and on every core.

Workers only write drafts. This process checks their places, journals them and renames them. A file that meets with any
trouble is handed back, to be written on its own, which names the cause.
"""

import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, suppress
from functools import cache
from typing import NamedTuple, Self

from backup.store import Store
from backup.store.objects import Objects
from backup.system import replace_file
from backup.workers import Worker, WorkerLost, batched, usable_cores
from restore.entry import StoredContent, grouped
from restore.files.decide import FileTask
from restore.files.drafts import Copy, Signature, Tick, discard, write_copies, write_copies_as_worker
from restore.fixes import fixes_of
from restore.guard import ConversationGuard
from restore.paths.destinations import Folders, Way
from restore.records import ITEM_ERRORS, Cause, Refused
from restore.undo.journal import Journal

BATCH_BYTES = 16 << 20
_FILE_COST = 32 << 10  # even an empty file takes as long as this many bytes
_LARGE_FILE = 4 * _FILE_COST
_BATCHES_FOR_A_WORKER = 3  # this process writes as many while a worker starts
_MOST_WORKERS = 4  # more would wait for the disk, or for this process to publish their drafts


class _Drafts(NamedTuple):
    tasks: list[FileTask]
    copies: list[Copy]
    written: list[Signature]  # of the first so many


def is_new_file(task: FileTask) -> bool:
    """Whether it is history that replaces nothing, lies behind no link, and is written as it is stored."""
    is_as_stored = isinstance(task.content, StoredContent) and not task.content.stored.item.kind.is_text
    return is_as_stored and not task.seen and not task.leftovers and task.place == task.entry.location


class NewFiles:
    """Workers begin on entry, so that this process can merge rows meanwhile. It joins in with `finish`."""

    def __init__(
        self, tasks: Sequence[FileTask], journal: Journal, guard: ConversationGuard, tick: Tick, *, beside_rows: bool
    ) -> None:
        self._journal, self._guard, self._tick = journal, guard, tick
        # Large files leave the interpreter nearly idle, so threads will do, and those start at once.
        are_large = sum(task.entry.item.size for task in tasks) > len(tasks) * _LARGE_FILE
        self._needs_processes = beside_rows or not are_large
        self._batches = deque(batch for own in grouped(tasks, _store_of) for batch in _batches(own))
        self._drafted: deque[_Drafts] = deque()  # by workers
        self._handed_back: list[FileTask] = []
        self._feeders: list[Future[None]] = []
        self._has_ended = False
        self._stack = ExitStack()

    def __enter__(self) -> Self:
        if count := min(usable_cores() - 1, _MOST_WORKERS, len(self._batches) // _BATCHES_FOR_A_WORKER):
            threads = self._stack.enter_context(ThreadPoolExecutor(count))
            with suppress(OSError):  # this process can do it all
                for _ in range(count):
                    if self._needs_processes:
                        self._stack.callback((worker := Worker()).stop)
                        self._feeders.append(threads.submit(self._feed, worker))
                    else:
                        self._feeders.append(threads.submit(self._write_in_thread))
        return self

    def __exit__(self, *_: object) -> None:
        self._has_ended = True
        self._batches.clear()
        self._stack.close()

    def publish_ready(self) -> None:
        while self._drafted:
            drafts = self._drafted.popleft()
            self._publish(drafts)
            self._tick(sum(size for size, _ in drafts.written))

    def finish(self) -> list[FileTask]:
        """Returns the files that are handed back."""
        for batch in _taken(self._batches.pop):
            tasks, copies = self._described(batch)
            self._publish(_Drafts(tasks, copies, write_copies(_store_of(batch[0]), copies, self._tick)))
            self.publish_ready()
        for feeder in self._feeders:
            feeder.result()
        self.publish_ready()
        return self._handed_back

    def _feed(self, worker: Worker) -> None:
        for batch in _taken(self._batches.popleft):
            tasks, copies = self._described(batch)
            try:
                written = worker.call(write_copies_as_worker, _store_of(batch[0]).path, copies)
            except WorkerLost:
                self._drafted.append(_Drafts(tasks, copies, []))
                return
            self._drafted.append(_Drafts(tasks, copies, written))
        with suppress(WorkerLost):
            worker.call(Objects.release_packs)  # or its git might hold a store that is about to be deleted

    def _write_in_thread(self) -> None:
        def stop_if_ended(size: int) -> None:
            if self._has_ended:
                raise InterruptedError

        with ExitStack() as stack:
            own_store = cache(lambda path: stack.enter_context(Store(path)))  # with a git of its own
            for batch in _taken(self._batches.popleft):
                tasks, copies = self._described(batch)
                written = write_copies(own_store(_store_of(batch[0]).path), copies, stop_if_ended)
                self._drafted.append(_Drafts(tasks, copies, written))

    def _described(self, batch: list[FileTask]) -> tuple[list[FileTask], list[Copy]]:
        """The tasks that can go ahead, each with its draft, whose folder exists from now on."""
        tasks, copies, folders = [], [], Folders()
        for task in batch:
            try:
                copies.append(self._copy(task, folders))
                tasks.append(task)
            except ITEM_ERRORS:
                self._handed_back.append(task)
        return tasks, copies

    def _copy(self, task: FileTask, folders: Folders) -> Copy:
        entry, content = task.entry, task.content
        assert isinstance(content, StoredContent)
        if folders.way_to(entry) is Way.LINKED:
            raise Refused(cause=Cause.LINK)
        chunks, ending = content.stored.chunks_of(content.generation), fixes_of(entry).ending(entry, content)
        return Copy(self._journal.draft_for(task.place), chunks, ending, entry.item.mode, task.mtime_ns)

    def _publish(self, drafts: _Drafts) -> None:
        folders, ready = Folders(), {}
        for task, written in zip(drafts.tasks, drafts.written, strict=False):
            with suppress(*ITEM_ERRORS):
                self._guard.check(task)
                if folders.way_to(task.entry) is Way.PLAIN and not os.path.lexists(task.place):
                    ready[task] = written
        try:
            self._journal.add_new_files((task.entry, task.place, written) for task, written in ready.items())
        except OSError:
            ready = {}
        for task, copy in zip(drafts.tasks, drafts.copies, strict=True):
            if task not in ready or not _took_empty_place(copy.draft, task.place):
                discard(copy.draft)
                self._handed_back.append(task)


def _took_empty_place(draft: str, place: str) -> bool:
    """The place is looked at once more, since an agent may have made the file while the others were renamed."""
    try:
        if os.path.lexists(place):
            return False
        replace_file(draft, place)
    except OSError:
        return False
    return True


def _batches(tasks: Sequence[FileTask]) -> Iterator[list[FileTask]]:
    """Large files first, each alone, so that none is left for the end. Neighbours tend to lie together in the store."""
    in_order = sorted(tasks, key=lambda task: (task.entry.item.size < BATCH_BYTES, task.place))
    return batched(in_order, lambda task: task.entry.item.size + _FILE_COST, BATCH_BYTES)


def _taken(take: Callable[[], list[FileTask]]) -> Iterator[list[FileTask]]:
    """Batches from one end of the queue, which other threads take from too."""
    with suppress(IndexError):
        while True:
            yield take()


def _store_of(task: FileTask) -> Store:
    assert isinstance(task.content, StoredContent)
    return task.content.store
