"""One replay: catch the index up in a single transaction, or build a new one beside it."""

import contextlib
import os
import sqlite3
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import NamedTuple

from backup.config import mistake
from backup.context import Context
from backup.errors import HansardError, Problem, Remedy, disk_advice, reason_of
from backup.repair.damage import note_damage, stale_index_marker
from backup.status import evidence
from backup.status.findings import Finding, FindingKind
from backup.store import Damage, Store
from backup.store.lock import locked
from memory.index.database import SUFFIX, connect, current_file
from memory.index.schema import TABLES
from memory.readers import reader_for

Progress = Callable[[int, int], None]  # bytes done, and in all
_LOCK = "replay.lock"
_PATIENCE = 3600.0
_OLDEST_SQLITE = (3, 27)  # for the tokenizer's options
_OTHER_PYTHON = "Backup and restore still work. To search, install Hansard with another Python."


class ReplayReport(NamedTuple):
    rebuilt: bool = False
    new: int = 0  # conversations
    changed: int = 0
    read_bytes: int = 0
    problems: tuple[Problem, ...] = ()  # in what this replay read
    damage: tuple[Damage, ...] = ()  # those of the problems that lie in the store


def index_folder(context: Context) -> Path:
    return context.cache_dir / "index"


def replay(
    context: Context, *, rebuild: bool = False, wait: float = _PATIENCE, progress: Progress | None = None
) -> ReplayReport:
    """Raises StoreBusy if there is work to do and another replay is still at it after `wait` seconds."""
    if sqlite3.sqlite_version_info < _OLDEST_SQLITE:
        needed = ".".join(map(str, _OLDEST_SQLITE))
        message = f"this Python's SQLite is {sqlite3.sqlite_version}, and the index needs {needed}"
        raise HansardError(message, _OTHER_PYTHON)
    folder, predates_repair = index_folder(context), stale_index_marker(context)
    try:
        with Store.open(context.store_path) as store:
            run = _Run(context, store, progress)
            if not (rebuild or predates_repair.exists()) and run.is_current():
                note_failure(context, None)
                return ReplayReport()
            folder.mkdir(parents=True, exist_ok=True, mode=0o700)
            with locked(folder / _LOCK, "replay", wait):
                is_stale = predates_repair.exists()
                report = (None if rebuild or is_stale else run.catch_up()) or run.build()
                if is_stale:
                    predates_repair.unlink(missing_ok=True)
            note_damage(context, report.damage)
            note_failure(context, None)
            return report
    except (OSError, sqlite3.OperationalError) as error:
        if "fts5" in str(error):
            raise HansardError("this Python's SQLite has no FTS5", _OTHER_PYTHON) from None
        hint = f"The store is unharmed. {disk_advice(error)}".rstrip()
        message = f"could not write the index in {folder}: {reason_of(error)}"
        raise HansardError(message, hint, remedy=Remedy.REPLAY) from None


def note_failure(context: Context, reason: str | None) -> None:
    """Nobody watches an unattended replay, so health tells why it failed, until a replay has gone well."""
    findings = [Finding(FindingKind.INDEX_UNREADABLE, facts={"reason": reason})] if reason else []
    evidence.record(context, "index-failure", findings)


def discard_index(context: Context) -> None:
    """Delete the index, after any replay that is running."""
    if (folder := index_folder(context)).is_dir():
        with locked(folder / _LOCK, "replay", _PATIENCE):
            for name in set(os.listdir(folder)) - {_LOCK}:
                (folder / name).unlink(missing_ok=True)


def is_damage(error: sqlite3.DatabaseError) -> bool:
    """Whether the file is at fault, rather than the disk or another process."""
    code = getattr(error, "sqlite_errorcode", sqlite3.SQLITE_CORRUPT) & 0xFF  # none for undecodable text
    return code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR, sqlite3.SQLITE_CONSTRAINT)


def reader_families(context: Context) -> dict[str, str]:
    if not context.config.custom:
        return {}
    from backup.agents.custom import SLOT
    from backup.sources import agent_sources

    families = {one.id: one.reads_like for one in agent_sources(context).values() if one.reads_like and one.root(SLOT)}
    for source, family in families.items():
        if reader_for(family) is None:
            raise mistake(context.config_file, ("custom", source, "reader"), "is not the id of a searchable source")
    return families


class _Run:
    def __init__(self, context: Context, store: Store, progress: Progress | None) -> None:
        self._context, self._store, self._progress = context, store, progress
        self._folder, self._families = index_folder(context), reader_families(context)

    def is_current(self) -> bool:
        try:
            if (db := self._open("ro")) is None:
                return False
            with contextlib.closing(db):
                readers = db.execute("SELECT source, version FROM readers").fetchall()
                unchanged = _snapshots(db) == self._store.tips()
                return unchanged and all(self._version_of(source) == version for source, version in readers)
        except sqlite3.DatabaseError:
            return False

    def catch_up(self) -> ReplayReport | None:
        """None means that there is no index to go on from."""
        try:
            if (db := self._open("rw")) is None:
                return None
            with contextlib.closing(db):
                tips, seen = self._store.tips(), _snapshots(db)
                if not all(machine in tips and self._store.has(commit) for machine, commit in seen.items()):
                    return None  # history was rewritten, as `forget` does
                db.execute("PRAGMA synchronous = NORMAL")
                return self._apply(db, tips)
        except sqlite3.DatabaseError as error:
            if is_damage(error):
                return None
            raise

    def build(self) -> ReplayReport:
        draft, previous = self._folder / "draft", current_file(self._folder)
        self._sweep(keep=os.path.basename(previous or _LOCK))
        draft.touch(0o600)
        try:
            with contextlib.closing(sqlite3.connect(draft, isolation_level=None)) as db:
                db.executescript(f"PRAGMA page_size = 16384; PRAGMA journal_mode = OFF; {TABLES}")
                report = self._apply(db, self._store.tips())
                db.execute("PRAGMA journal_mode = WAL")
            # The name is the time, raised if the clock went back, so that it always sorts after the old file's.
            last = os.path.basename(previous or "").removesuffix(SUFFIX)
            name = f"{max(time.time_ns(), int(last) + 1 if last.isdecimal() else 0):020d}{SUFFIX}"
            draft.replace(self._folder / name)
        except BaseException:
            draft.unlink(missing_ok=True)
            raise
        self._sweep(keep=name)
        return report._replace(rebuilt=True)

    def _apply(self, db: sqlite3.Connection, tips: Mapping[str, str]) -> ReplayReport:
        # Most commands find the index current, and start faster without these.
        from backup.identity.known import KnownProjects
        from memory.replay.apply import apply
        from memory.replay.projects import update_projects

        db.execute("PRAGMA cache_size = -24000")  # KiB
        db.execute("BEGIN IMMEDIATE")
        report = apply(db, self._store, tips, self._families, self._version_of, self._progress)
        update_projects(db, KnownProjects.load(self._context, self._store))
        db.execute("COMMIT")
        return ReplayReport(False, *report)

    def _open(self, mode: str) -> sqlite3.Connection | None:
        path = current_file(self._folder)
        return connect(path, mode) if path else None

    def _version_of(self, source: str) -> str:
        family = self._families.get(source, source)
        reader = reader_for(family)
        return f"{family} {reader.full_version}" if reader else ""

    def _sweep(self, keep: str) -> None:
        for name in os.listdir(self._folder):
            if name != _LOCK and not name.startswith(keep):
                with contextlib.suppress(OSError):  # Windows refuses while it is being read; the next build retries
                    os.unlink(self._folder / name)


def _snapshots(db: sqlite3.Connection) -> dict[str, str]:
    return dict(db.execute("SELECT id, snapshot FROM machines"))
