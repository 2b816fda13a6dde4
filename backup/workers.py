"""Other processes of ours, which share long work out among the cores. They are spawned, as Windows and macOS need."""

import gc
import os
import signal
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any, TypeVar

if TYPE_CHECKING:
    from concurrent.futures import ThreadPoolExecutor

T = TypeVar("T")


class WorkerLost(Exception):
    """A worker has ended before it answered."""


class Worker:
    """A process that makes one call at a time, and can be stopped in the middle of one."""

    def __init__(self) -> None:
        from multiprocessing import get_context

        context = get_context("spawn")
        self._connection, theirs = context.Pipe()
        self._process = context.Process(target=_serve, args=(theirs,), daemon=True)
        with theirs, _projects_hidden():
            self._process.start()
        self._has_started = False

    def call(self, function: Callable[..., T], *arguments: object) -> T:
        try:
            self._await_start()
            self._connection.send((function, arguments))
            answer: T = self._connection.recv()
        except (OSError, EOFError):
            raise WorkerLost from None
        return answer

    def stop(self) -> None:
        self._process.kill()
        self._process.join()

    def _await_start(self) -> None:
        """On Windows its end of the pipe stays open here until it takes that over, which would hide an early death."""
        from multiprocessing.connection import wait

        if not self._has_started:
            if self._connection not in wait([self._connection, self._process.sentinel]):
                raise WorkerLost
            self._has_started = self._connection.recv()


class WorkerPool:
    """Its workers start with the first work, and stay until it is closed.

    `ProcessPoolExecutor` would wait for ever for a process that is killed halfway through sending its result.
    """

    def __init__(self, count: int) -> None:
        self._count = count
        self._threads: ThreadPoolExecutor | None = None
        self._workers: list[Worker] = []
        self._idle: deque[Worker] = deque()

    @property
    def is_running(self) -> bool:
        return self._threads is not None

    def close(self) -> None:
        for worker in self._workers:
            worker.stop()
        if self._threads:
            self._threads.shutdown(cancel_futures=True)

    def submit(self, function: Callable[..., T], *arguments: object) -> Callable[[], T | None]:
        """Returns a way to wait for the result, which is None if its worker was lost or none could be started."""
        self._threads = self._threads or self._start()
        return self._threads.submit(self._call, function, *arguments).result if self._workers else lambda: None

    def _start(self) -> "ThreadPoolExecutor":
        from concurrent.futures import ThreadPoolExecutor

        with suppress(OSError):
            for _ in range(self._count):
                self._workers.append(Worker())
        self._idle.extend(self._workers)
        return ThreadPoolExecutor(len(self._workers) or 1)

    def _call(self, function: Callable[..., T], *arguments: object) -> T | None:
        worker = self._idle.popleft()  # there are as many as threads
        try:
            return worker.call(function, *arguments)
        except WorkerLost:
            return None
        finally:
            self._idle.append(worker)


def batched(things: Iterable[T], cost_of: Callable[[T], int], limit: int) -> Iterator[list[T]]:
    """In order, and each batch within the limit, unless one thing alone is over it."""
    batch: list[T] = []
    total = 0
    for thing in things:
        cost = cost_of(thing)
        if batch and total + cost > limit:
            yield batch
            batch, total = [], 0
        batch.append(thing)
        total += cost
    if batch:
        yield batch


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextmanager
def _projects_hidden() -> Iterator[None]:
    """A new worker imports `signal` and more before it takes over our search path, and must not find a project's.

    The variables are put back for the programs that we start on the user's behalf.
    """
    hiding = {"PYTHONSAFEPATH": "1", "PYTHONPATH": ""}
    before = {name: os.environ[name] for name in hiding if name in os.environ}
    os.environ.update(hiding)
    try:
        yield
    finally:
        for name in hiding:
            os.environ.pop(name, None)
        os.environ.update(before)


def _begin_as_worker() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent decides
    if hasattr(os, "nice"):  # The parent's part cannot be shared out, so it should never wait for a core.
        os.nice(5)
    gc.set_threshold(50_000)  # parsed JSON has no cycles to find
    threading.Thread(target=_die_with_parent, daemon=True).start()


def _die_with_parent() -> None:
    from multiprocessing import parent_process

    if parent := parent_process():
        parent.join()
        os._exit(1)


def _serve(connection: Any) -> None:
    _begin_as_worker()
    # Either the parent has gone, or it will do the work itself and report the error that it meets there.
    with suppress(Exception):
        connection.send(True)
        while True:
            function, arguments = connection.recv()
            connection.send(function(*arguments))
