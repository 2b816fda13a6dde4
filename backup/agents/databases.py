"""Opening an agent's database as a guest, for a backup and for a restore."""

import os
import sqlite3
from enum import StrEnum
from operator import methodcaller

from backup.files import open_regular
from backup.paths import database_uri

BUSY_SECONDS = 2.0


class OpenMode(StrEnum):
    """Each value is the query of SQLite's URI."""

    UNLOCKED = "mode=ro&immutable=1"  # the file may change unseen
    READ_WITHOUT_WRITING_SHM = "mode=ro&readonly_shm=1"
    READ = "mode=ro"
    WRITE = "mode=rw"


def traceless_mode(path: str) -> OpenMode:
    """A plain read would leave a `-wal` and a `-shm` beside a cleanly closed database, or write to the `-shm`."""
    if is_wal(path) and not os.path.exists(f"{path}-wal"):
        return OpenMode.UNLOCKED
    return OpenMode.READ_WITHOUT_WRITING_SHM if os.path.exists(f"{path}-shm") else OpenMode.READ


def is_wal(path: str) -> bool:
    """Whether its header says that it keeps a write-ahead log."""
    with open_regular(path) as file:
        return file.read(20)[18:] == b"\2\2"


def connect(path: str, mode: OpenMode) -> sqlite3.Connection:
    """Text that is not UTF-8 keeps its bytes."""
    uri = database_uri(path, mode)
    db = sqlite3.connect(uri, uri=True, timeout=BUSY_SECONDS, isolation_level=None, cached_statements=512)
    if sqlite3.sqlite_version_info < (3, 43):  # An agent brings a newer SQLite, and its constraints may call this.
        db.create_function("octet_length", 1, _octet_length, deterministic=True)
    db.text_factory = methodcaller("decode", "utf-8", "surrogateescape")
    return db


def quoted(name: str) -> str:
    """A table's or a column's name, for SQL."""
    return '"' + name.replace('"', '""') + '"'


def _octet_length(value: object) -> int | None:
    return None if value is None else len(value if isinstance(value, bytes) else str(value).encode())
