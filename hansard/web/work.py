"""Keeping slow work out of the pages' way: doing it in the background, and doing it once."""

import threading
import time
from collections import defaultdict
from collections.abc import Callable
from typing import Any, Generic, TypeVar, cast

T = TypeVar("T")
Progress = Callable[[int, int], None]

# A page waits until the work is this old, and then says that it is under way.
PATIENCE = 2.0


class BackgroundJob(Generic[T]):
    """Work in a thread that may be cut off at exit, which a backup and a replay both survive."""

    def __init__(self, work: Callable[[Progress], T]) -> None:
        self.done = self.total = 0
        self._started = time.monotonic()
        self.error: Exception | None = None
        self._thread = threading.Thread(target=self._run, args=(work,), daemon=True)
        self._thread.start()

    @property
    def running(self) -> bool:
        return self._thread.is_alive()

    def finishes_soon(self) -> bool:
        self._thread.join(max(self._started + PATIENCE - time.monotonic(), 0))
        return not self.running

    def result(self) -> T:
        self._thread.join()
        if self.error:
            raise self.error
        return self._result

    def _run(self, work: Callable[[Progress], T]) -> None:
        try:
            self._result = work(self._advance)
        except Exception as error:
            self.error = error

    def _advance(self, done: int, total: int) -> None:
        self.done, self.total = done, total


class Memo:
    """One value for each name, kept while its key stays the same."""

    def __init__(self) -> None:
        self._values: dict[str, tuple[object, Any]] = {}
        self._locks: defaultdict[str, threading.Lock] = defaultdict(threading.Lock)

    def get(self, name: str, key: object, compute: Callable[[], T]) -> T:
        with self._locks[name]:
            if name not in self._values or self._values[name][0] != key:
                self._values[name] = key, compute()
            return cast(T, self._values[name][1])
