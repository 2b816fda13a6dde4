"""The store and its index, as the pages share them. Both may change at any time, under another command."""

import sqlite3
import threading
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple, TypeVar

from backup.capture import BackupOptions, BackupReport, back_up
from backup.context import Context
from backup.errors import HansardError
from hansard.web.work import BackgroundJob, Memo
from memory.index.database import open_index
from memory.replay import ReplayReport, index_folder, is_damage, replay

T = TypeVar("T")

_WAIT_FOR_WRITER = 600.0


class Indexing(Exception):
    """There is no index yet, and this job is making one."""

    def __init__(self, job: BackgroundJob[ReplayReport]) -> None:
        self.job = job


class Flash(NamedTuple):
    """What became of a change, for the next page to say."""

    tone: str  # good, warn or bad
    text: str
    details: tuple[str, ...] = ()


class Archive:
    def __init__(self, store: Path | None) -> None:
        self.store_option = store
        self.memo = Memo()
        self.changing = threading.Lock()  # held to write the configuration or an agent's file
        self.flash: Flash | None = None
        self.backup: BackgroundJob[BackupReport] | None = None  # until a page has told how it went
        self.replay: BackgroundJob[ReplayReport] | None = None
        self._failure: Exception | None = None  # of the replay before this one
        self._starting = threading.Lock()

    def context(self) -> Context:
        return Context.load(self.store_option)

    def start_backup(self, context: Context) -> BackgroundJob[BackupReport]:
        with self._starting:
            if not (self.backup and self.backup.running):
                self.backup = BackgroundJob(
                    lambda progress: back_up(context, BackupOptions(wait=_WAIT_FOR_WRITER), progress)
                )
            return self.backup

    @contextmanager
    def index(self, context: Context) -> Iterator[tuple[sqlite3.Connection, bool]]:
        """The index, and whether it is current: one that takes long to catch up answers as it is."""
        if self.replay:
            self.replay.finishes_soon()  # it may have looked at the store before the latest backup
        job = self._start_replay(context)
        if is_current := job.finishes_soon():
            job.result()
        elif self._failure:  # or a replay that is slow to fail would seem to run for ever
            raise self._failure
        if (db := open_index(index_folder(context))) is None:
            raise Indexing(job)
        try:
            with closing(db):
                yield db, is_current
        except sqlite3.DatabaseError as error:
            if not is_damage(error):
                raise HansardError(f"could not read the index: {error}", "Try `hansard replay --rebuild`.") from None
            raise Indexing(self._start_replay(context, rebuild=True)) from None

    def of_index(self, db: sqlite3.Connection, name: str, key: object, compute: Callable[[], T]) -> T:
        """Remember an answer until the index has another file or other tips."""
        state = [db.execute(query).fetchall() for query in ("PRAGMA database_list", "SELECT * FROM machines")]
        return self.memo.get(name, (state, key), compute)

    def _start_replay(self, context: Context, *, rebuild: bool = False) -> BackgroundJob[ReplayReport]:
        with self._starting:
            if not (self.replay and self.replay.running):
                self._failure = self.replay.error if self.replay else None
                self.replay = BackgroundJob(lambda progress: replay(context, rebuild=rebuild, progress=progress))
            return self.replay
