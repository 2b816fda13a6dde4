"""Telling, without reading them, whether a database or one conversation's rows have changed."""

import os
from collections import defaultdict
from contextlib import suppress
from datetime import datetime
from typing import Self

import msgspec

from backup.capture.catalog import CatalogEntry
from backup.capture.listing import signature_of
from backup.capture.live_database import LiveDatabase
from backup.store import Value
from backup.store.chunks import digest_of
from backup.times import read_time

# Up to this size every run hashes every row. Above it, one run a day does.
SMALL_DATABASE = 8 << 20
_DAY = 86_400


class Fingerprint(msgspec.Struct, frozen=True, gc=False):
    """How a conversation's rows looked when last read."""

    quick: str = ""
    thorough: str = ""
    warm: str = ""  # set if it had changed: it may still have been updating rows in place, so read it once more

    @classmethod
    def of(cls, entry: CatalogEntry | None) -> Self:
        return cls(*entry.signature.split("|")) if entry else cls()

    def is_like(self, was: Self) -> bool:
        return was.thorough == self.thorough if self.thorough else was.quick == self.quick and not was.warm

    def text(self, *, warm: bool = False) -> str:
        return f"{self.quick}|{self.thorough}|{'1' if warm else ''}"


class ScanDepth:
    """How far one run must look into a database. The schema's entry remembers how far the last one did."""

    def __init__(self, path: str, choices: str, schema: CatalogEntry | None, now: datetime, *, full: bool) -> None:
        """`choices` stands for what decides which rows are taken: a change there is a change too."""
        files, size = _files_signature(path)
        self._files, self._now = files and f"{files} {choices}", int(now.timestamp())
        # The files when last read, the files when every row was last looked at, and when that was.
        was_files, self._thoroughly, at = ((schema and schema.signature) or "||0").split("|")
        self._at = int(at)
        overdue = bool(schema) and (self._thoroughly != self._files or not files) and abs(self._now - self._at) >= _DAY
        self.needed = not files or self._files != was_files or overdue or full
        self.thorough = overdue or full or size <= SMALL_DATABASE
        self._sees_all = self.thorough or not schema

    def signature(self, *, complete: bool) -> str:
        thoroughly, at = (self._files, self._now) if self._sees_all else (self._thoroughly, self._at)
        return f"{self._files}|{thoroughly}|{at}" if complete else f"||{at}"


def fingerprints_of(
    database: LiveDatabase, *, thorough: bool
) -> tuple[dict[str | None, Fingerprint], dict[str | None, float]]:
    """Each conversation's fingerprint, and when it was last updated."""
    quick: defaultdict[str | None, str] = defaultdict(str)
    hashed: defaultdict[str | None, str] = defaultdict(str)
    updated: dict[str | None, float] = {}
    for table in database.tables:
        for group in table.groups(database.ask_each):
            quick[group.label] += table.declared.name + group.fingerprint
            if group.updated is not None:
                updated[group.label] = max(updated.get(group.label, 0), _seconds(group.updated))
        for label, digest in table.digests().items() if thorough else ():
            hashed[label] += digest
    database.check_steady()
    fingerprints = {
        label: Fingerprint(digest_of(text.encode()), digest_of(hashed[label].encode()) if thorough else "")
        for label, text in quick.items()
    }
    return fingerprints, updated


def _files_signature(path: str) -> tuple[str, int]:
    """Of the database and its log together. The `-shm` file changes even when it is only read."""
    statuses = [os.stat(path)]
    with suppress(FileNotFoundError):
        statuses.append(os.stat(f"{path}-wal"))
    signatures = list(map(signature_of, statuses))
    return " ".join(signatures) if all(signatures) else "", sum(status.st_size for status in statuses)


def _seconds(updated: Value) -> float:
    """A time in whatever unit the agent keeps it. One that cannot be read counts as recent."""
    if isinstance(updated, int | float):
        return updated / (1 if updated < 1e11 else 1e3 if updated < 1e14 else 1e6 if updated < 1e17 else 1e9)
    try:
        # Every known database that leaves out the zone means UTC.
        return read_time(updated, utc=True).timestamp() if isinstance(updated, str) else 0
    except (ValueError, OverflowError, OSError):
        return float("inf")
