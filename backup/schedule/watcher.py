"""Turning file events into runs."""

import os
import time
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, suppress
from typing import NamedTuple

import watchfiles

from backup.context import Context
from backup.errors import HansardError, reason_of
from backup.schedule.job import MINUTE, WATCH_EVERY
from backup.schedule.watched import Watched, roots_now

PUSH_EVERY = 5 * MINUTE
_LONGEST_WAIT = 6  # times the debounce, when changes never pause
_TICK_MS = 200


class DueRun(NamedTuple):
    push: bool
    folders: int
    left_out: int


class RunTimer:
    """When to run. It goes by the wall clock, since the monotonic one stands still in sleep."""

    def __init__(self, debounce: float) -> None:
        self._debounce = debounce
        self._first_change: float | None = None
        self._last_change = self._ran = self._pushed = 0.0

    def changed(self) -> None:
        self._last_change = time.time()
        self._first_change = self._first_change or self._last_change

    def is_due(self) -> bool:
        if self._first_change:
            return _since(self._last_change) >= self._debounce or (
                _since(self._first_change) >= self._debounce * _LONGEST_WAIT
            )
        owes_push = self._pushed != self._ran and _since(self._pushed) >= PUSH_EVERY
        return owes_push or _since(self._ran) >= WATCH_EVERY

    def start(self) -> bool:
        """Note that a run begins. Returns whether it should push."""
        self._first_change, self._ran = None, time.time()
        if _since(self._pushed) >= PUSH_EVERY:
            self._pushed = self._ran
        return self._pushed == self._ran


def runs(load: Callable[[], Context], debounce: float, stopping: Callable[[], bool]) -> Iterator[DueRun]:
    """Yield at once, whenever a run is due, and a last time on `stopping`. `load` reads the configuration."""
    timer, context = RunTimer(debounce), load()
    watched, looked = Watched(context), 0.0
    while True:
        with closing(_events(watched)) as events:
            for changes in events:
                if stopping():
                    yield DueRun(True, len(watched.folders), watched.left_out)
                    return
                if sum(watched.matters(path) for _, path in changes):
                    timer.changed()
                if any(change == watchfiles.Change.deleted and path in watched.folders for change, path in changes):
                    timer.changed()
                    break  # its watch has ended, even if a folder of that name is back already
                # A new root is looked for, since its parent may be missing too, or be too busy to watch.
                if _since(looked) >= debounce:
                    looked = time.time()
                    with suppress(HansardError):  # a run reports a broken configuration
                        context = load()
                        if roots_now(context) != watched.roots:
                            timer.changed()
                            break
                if timer.is_due():
                    # New folders are watched before the run, so that nothing falls between the two.
                    before, watched = watched, _rescan(context, watched)
                    if watched.folders != before.folders:
                        break
                    yield DueRun(timer.start(), len(watched.folders), watched.left_out)
                    if _rescan(context, watched).folders != watched.folders:  # it found new projects
                        timer.changed()
                        break
            else:  # a folder went before it could be watched
                timer.changed()
        watched = _rescan(context, watched)


def _rescan(context: Context, fallback: Watched) -> Watched:
    try:
        return Watched(context)
    except HansardError:
        return fallback


def _events(watched: Watched) -> Generator[set[tuple[watchfiles.Change, str]], None, None]:
    """What changed, or nothing, a few times a second."""
    try:
        yield from watchfiles.watch(
            *watched.folders,
            watch_filter=None,
            recursive=False,
            debounce=_TICK_MS,
            rust_timeout=_TICK_MS,
            yield_on_timeout=True,
            ignore_permission_denied=True,
            poll_delay_ms=2000,
        )
    except (OSError, RuntimeError) as error:
        if all(map(os.path.isdir, watched.folders)):
            hint = "Raise fs.inotify.max_user_watches, or set" if "watch limit" in str(error) else "Set"
            hint += " WATCHFILES_FORCE_POLLING=1, which needs no help from the system."
            raise HansardError(f"could not watch for changes: {reason_of(error)}", hint) from None


def _since(moment: float) -> float:
    return abs(time.time() - moment)
