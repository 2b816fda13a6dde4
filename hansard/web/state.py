"""What the pages share between requests. The store and its index may change at any time, under another command."""

import sqlite3
import threading
from collections import defaultdict
from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, NamedTuple, TypeVar, cast

from backup.capture import BackupOptions, BackupReport, back_up
from backup.context import Context
from backup.errors import HansardError
from backup.remotes.pull import pull
from backup.remotes.settings import list_remotes
from memory.archive import BackgroundJob, BackgroundReplay, current_index
from memory.meaning.service import BackgroundMeaning

T = TypeVar("T")

_WAIT_FOR_WRITER = 600.0
# A page waits until slow work is this many seconds old, and then says that it is under way.
_PATIENCE = 2.0


class Flash(NamedTuple):
    """What became of a change, for the next page to say."""

    tone: str  # good, warn or bad
    text: str
    details: tuple[str, ...] = ()


class AppState:
    def __init__(self, store: Path | None) -> None:
        self.store_option = store
        self.changing = threading.Lock()  # held to write the configuration or an agent's file
        self.flash: Flash | None = None
        self.backup: BackgroundJob[BackupReport] | None = None  # until a page has told how it went
        self.pull: BackgroundJob[int] | None = None  # likewise; its result is the number of snapshots fetched
        self.replay = BackgroundReplay(_PATIENCE)
        self.meaning = BackgroundMeaning(_PATIENCE)
        self._starting = threading.Lock()
        self._cache: dict[str, tuple[object, Any]] = {}
        self._computing: defaultdict[str, threading.Lock] = defaultdict(threading.Lock)

    def context(self) -> Context:
        return Context.load(self.store_option)

    def start_backup(self, context: Context) -> BackgroundJob[BackupReport]:
        with self._starting:
            if not (self.backup and self.backup.running):
                options = BackupOptions(wait=_WAIT_FOR_WRITER)
                self.backup = BackgroundJob(lambda progress: back_up(context, options, progress), _PATIENCE)
            return self.backup

    def start_pull(self, context: Context) -> BackgroundJob[int]:
        with self._starting:
            if not (self.pull and self.pull.running):
                self.pull = BackgroundJob(lambda progress: _pull_all(context), _PATIENCE)
            return self.pull

    def index(self, context: Context) -> AbstractContextManager[tuple[sqlite3.Connection, bool]]:
        return current_index(context, self.replay.catch_up)

    def cached(self, name: str, key: object, compute: Callable[[], T]) -> T:
        """One value for each name, kept while its key stays the same."""
        with self._computing[name]:
            if name not in self._cache or self._cache[name][0] != key:
                self._cache[name] = key, compute()
            return cast(T, self._cache[name][1])

    def of_index(self, db: sqlite3.Connection, name: str, key: object, compute: Callable[[], T]) -> T:
        """Cache an answer until the index has another file or other snapshots."""
        version = [db.execute(query).fetchall() for query in ("PRAGMA database_list", "SELECT * FROM machines")]
        return self.cached(name, (version, key), compute)


def _pull_all(context: Context) -> int:
    """This never agrees to remove anything. It fails only if every remote does."""
    fetched: list[int] = []
    errors: list[HansardError] = []
    for remote in list_remotes(context):
        try:
            fetched.append(pull(context, remote, agrees=lambda loss: False, discard_copies=lambda: None).snapshots)
        except HansardError as error:
            errors.append(error)
    if errors and not fetched:
        raise errors[0]
    return sum(fetched)
