"""What is known, by name alone, about the files and tables that no allowlist takes.

These names hold for every agent. A declaration adds its own, as `credentials` and `unwanted`.
"""

import re
from collections.abc import Iterable
from enum import Enum, auto
from fnmatch import fnmatchcase

from backup.agents.declaration import Database


class LeftOut(Enum):
    CREDENTIAL = auto()  # a login, or settings that can hold one: not even the user can add it
    UNWANTED = auto()  # a cache, a log, code, or a copy of what is stored
    UNKNOWN = auto()


# Texts, so that each is compiled only by a run that needs it.
_SECRET_FOLDER = r"\.?(auth|oauth|credentials|secrets) | \.(ssh|aws|azure|gnupg|kube|docker)"
_SETTINGS_FOLDER = r"settings | config | accounts | mcp([-_].*)? | shell[-_]snapshots | session-env | backups?"
_SETTINGS_FILE = r"""
    \.?(.*[-_.])?(settings|config|mcp|hooks|models|providers|accounts?|auth|profiles?|tokens?|keys?|cookies)(\.local)?
        \.(jsonc?|ya?ml|toml|xml|ini|pb)([-.].*)?
    | \.?(auth|credentials?|secrets?)\..* | .*[-_](credentials|token) | .*\.(key|kdbx|pwd|age) | cookies | config
"""
_DATABASE_FILE = r".*\.(db|sqlite3?|vscdb)([-.].*)? | .*-(wal|shm|journal)"
_UNWANTED_FOLDER = r"""
    \.?(caches?|logs?|debug|te?mp|locks?|telemetry|statsig|trash|venv|git) | .*[-_. ]cache | crash(es|pad|-reports)
    | plugins | marketplaces | extensions | skills | themes | hooks | bin | node_modules | __pycache__ | worktrees
"""
_UNWANTED_FILE = r".*\.(log|lock|tmp|bak|backup|pid|sock) | .*-(wal|shm|journal) | \.gitignore | \.ds_store"

_SECRET_TABLE = r"""
    (.*_)?(o?auth|accounts?|credentials?|secrets?|passwords?|cookies|providers?|settings|config|preferences)(_.*)?
    | (.*_)?(tokens?|api_?keys?)(_?v?\d+)? | itemtable.*
"""
_SECRET_COLUMN = r"""
    (.*_)?(secrets?|passwords?|credentials?|authorization|cookies?|(api|private)_?keys?)(_.*)?
    | (.*_)?(access|refresh|auth|bearer|id|api|session)_?token(_.*)? | token
"""
_UNWANTED_TABLE = r"sqlite_.* | .*migrations? | (.*_)?(fts\d?|cache|locks?|logs?)(_.*)? | search_index.*"


def is_named(name: str, pattern: str) -> bool:
    return re.fullmatch(pattern, name, re.VERBOSE | re.IGNORECASE | re.DOTALL) is not None


def is_secret_folder(name: str) -> bool:
    return is_named(name, _SECRET_FOLDER)


def is_settings_file(name: str) -> bool:
    return is_named(name, _SETTINGS_FILE)


def is_database_file(name: str) -> bool:
    """A database, its log or a copy of it. Taken as a file, it would bring every table along."""
    return is_named(name, _DATABASE_FILE)


def path_left_out_as(folders: list[str], name: str) -> LeftOut:
    """`name` is empty where the last of the folders is asked about."""
    if is_settings_file(name) or any(is_secret_folder(one) or is_named(one, _SETTINGS_FOLDER) for one in folders):
        return LeftOut.CREDENTIAL
    if is_named(name, _UNWANTED_FILE) or any(is_named(one, _UNWANTED_FOLDER) for one in folders):
        return LeftOut.UNWANTED
    return LeftOut.UNKNOWN


def table_left_out_as(database: Database, name: str, columns: Iterable[str] = ()) -> LeftOut:
    def is_among(patterns: tuple[str, ...]) -> bool:
        return any(fnmatchcase(name.lower(), pattern.lower()) for pattern in patterns)

    if is_among(database.credentials) or is_named(name, _SECRET_TABLE) or secret_column(columns):
        return LeftOut.CREDENTIAL
    return LeftOut.UNWANTED if is_among(database.unwanted) or is_named(name, _UNWANTED_TABLE) else LeftOut.UNKNOWN


def secret_column(columns: Iterable[str]) -> str | None:
    return next((name for name in columns if is_named(name, _SECRET_COLUMN)), None)
