"""Guessing whether a file or a table that nothing declares holds conversations or memories.

A guess only ever raises a notice. Names decide wherever they can, and what is read of a file is never kept or shown.
"""

import re
import sqlite3
from collections.abc import Sequence

from msgspec.structs import replace

from backup.agents.declaration import Database, Table
from backup.agents.left_out import is_named
from backup.files import open_regular

SAMPLE_BYTES = 64 << 10

_HISTORY_WORD = r"session|chat|conversation|transcript|thread|histor|message|rollout|dialog|memor(y|ies)"
_JSON_LINES = r".*\.(jsonl|ndjson)"
_COMPRESSED = r".*\.(jsonl?|ndjson)\.(zstd?|gz|xz|br)"
_OPAQUE = r".*\.(md|pb|chat|msgpack|cbor)"
_SPEAKER = rb'"(?:role|type|kind|speaker|sender|author|from)"\s*:\s*"(?:%s)(?:[-_.]?message)?"'
_REPLY = rb"assistant|model|gemini|ai"
_MESSAGE = _SPEAKER % (rb"user|human|" + _REPLY)
_TEXT_FIELD = rb'"(?:prompt|messages|content|text|body|parts)"\s*:'

_HISTORY_TABLE = rf"{_HISTORY_WORD}|(^|_)(part|turn|prompt)s?(_|\d|$)"
_TEXT_COLUMN = r"(.*_)?(data|content|text|body|message|prompt|payload|json|value|summary|title|blob)s?"
_CONVERSATION_LIST = r"(.*_)?(session|conversation|thread|chat)s?(_?v?\d+)?"
_CONVERSATION_COLUMN = r"(session|conversation|thread|chat)_?id"
_UPDATED_COLUMN = r"time_updated | updated_?at(_ms)?"


def has_history_word(path: str) -> bool:
    return re.search(_HISTORY_WORD, path, re.IGNORECASE) is not None


def could_be_history(path: str) -> bool:
    """Whether a file's path makes it worth a closer look."""
    name = path.rpartition("/")[2]
    if is_named(name, rf"{_JSON_LINES} | {_COMPRESSED} | .*\.json"):
        return True
    return is_named(name, _OPAQUE) and has_history_word(path) and name.lower() != "readme.md"


def looks_like_history(location: str, path: str) -> bool:
    """For a file that `could_be_history`, whose `path` starts at its root. Raises OSError."""
    name = path.rpartition("/")[2]
    is_lines = is_named(name, _JSON_LINES)
    if not name.lower().endswith(".json") and (not is_lines or has_history_word(path)):
        return True
    with open_regular(location) as file:
        sample = file.read(SAMPLE_BYTES)
    return holds_message(sample) or (is_lines and re.search(_TEXT_FIELD, sample) is not None)


def holds_message(sample: bytes) -> bool:
    """Whether some JSON names a person or a model as its speaker."""
    return re.search(_MESSAGE, sample, re.IGNORECASE) is not None


def could_be_message(record: bytes) -> bool:
    """A weaker sign, for a record in a transcript: a speaker under any key, or a text of several words."""
    return re.search(rb':\s*"(user|human|assistant)"|%s\s*"[^" ]+ ' % _TEXT_FIELD, record) is not None


def holds_reply(sample: bytes) -> bool:
    return re.search(_SPEAKER % _REPLY, sample, re.IGNORECASE) is not None


def table_looks_like_history(name: str, columns: Sequence[str]) -> bool:
    is_of_conversations = re.search(_HISTORY_TABLE, name, re.IGNORECASE) or conversation_column(name, columns)
    return bool(is_of_conversations) and any(is_named(column, _TEXT_COLUMN) for column in columns)


def conversation_column(table: str, columns: Sequence[str]) -> str | None:
    own_id = "id" if "id" in columns and is_named(table, _CONVERSATION_LIST) else None
    return next((name for name in columns if is_named(name, _CONVERSATION_COLUMN)), own_id)


def columns_of(db: sqlite3.Connection, table: str) -> list[str]:
    return [name for (name,) in db.execute("SELECT name FROM pragma_table_info(?)", (table,))]


def with_guessed_columns(db: sqlite3.Connection, database: Database, table: Table) -> Table:
    """An added table is known only by its name, so the meaning of its columns is read from theirs."""
    if not table.added:
        return table
    columns = columns_of(db, table.name)
    conversation = None if database.conversation else conversation_column(table.name, columns)
    updated = next((name for name in columns if is_named(name, _UPDATED_COLUMN)), None)
    return replace(table, conversation=conversation, updated=updated)
