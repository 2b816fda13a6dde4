"""What is embedded: exchanges and memories, read from the index and so without their credentials."""

import json
import zlib
from collections.abc import Iterator
from sqlite3 import Connection
from typing import NamedTuple

from memory.index.schema import CALL_BITS, CONVERSATION_SHIFT, span_of

# The model reads about 1,000 characters, so a long prompt must leave room for its answer.
_PROMPT_CHARACTERS, _REPLY_CHARACTERS, _PASSAGE_CHARACTERS = 500, 1_500, 800
_MAX_PASSAGES = 100


class Document(NamedTuple):
    """A conversation or a memory, whose texts are embedded together."""

    name: str
    family: str  # survives a rebuild of the index, and is shared by those that may hold the same texts, such as forks
    number: int  # a conversation's in the index, or the negative of a memory's
    stamp: str  # changes when its texts may have
    size: int  # about how many texts it has


def index_name(db: Connection) -> str:
    """Tells one build of the index from another, in which rows have other numbers."""
    return str(db.execute("PRAGMA database_list").fetchone()[2])


def index_state(db: Connection) -> str:
    """Changes whenever the index's content does."""
    tables = [db.execute(f"SELECT * FROM {table} ORDER BY 1").fetchall() for table in ("machines", "readers")]
    return json.dumps([index_name(db), tables])


def documents_of(db: Connection) -> Iterator[Document]:
    """The memories, and then the conversations from the newest, as those are the likeliest to be wanted soon."""
    for number, path, text in db.execute("SELECT number, path, text FROM memories"):
        stamp = f"{zlib.crc32(text.encode())}"
        size = min(len(text) // _PASSAGE_CHARACTERS + 1, _MAX_PASSAGES)
        yield Document(f"memory {number}", f"memory {path}", -number, stamp, size)
    rows = db.execute(
        f"""SELECT c.source || ' ' || c.id, c.source || ' ' || CASE c.relation WHEN 'fork' THEN c.parent ELSE c.id END,
                   c.number, printf('%d %d %s %d %s', c.number, c.messages, c.updated, m.digest, r.version),
                   max(c.prompts, 1)
            FROM conversations AS c LEFT JOIN readers AS r USING (source) CROSS JOIN messages AS m
                ON m.number = (c.number << {CONVERSATION_SHIFT}) + ((c.messages - 1) << {CALL_BITS})
            WHERE NOT c.hidden AND c.messages > 0 ORDER BY c.updated DESC"""
    )
    yield from map(Document._make, rows)


def texts_of(db: Connection, document: Document) -> list[tuple[int, str]]:
    """Each after the row number of its exchange's prompt, or the negative of its memory's."""
    if document.number > 0:
        return _exchanges(db, document.number)
    (text,) = db.execute("SELECT text FROM memories WHERE number = ?", [-document.number]).fetchone()
    return [(document.number, passage) for passage in _passages(text)[:_MAX_PASSAGES]]


def _exchanges(db: Connection, conversation: int) -> list[tuple[int, str]]:
    """A prompt with the last reply of its turn, which is where agents say what they found and did."""
    start, last = span_of(conversation)
    rows = db.execute(
        f"""SELECT m.number, m.role, coalesce(substr(t.text, 1, {_REPLY_CHARACTERS}), '')
            FROM messages AS m LEFT JOIN texts AS t USING (number)
            WHERE m.number BETWEEN ? AND ? AND m.role IN ('prompt', 'reply') ORDER BY m.number""",
        [start, last],
    )
    turns = {start: ["", ""]}
    for number, role, text in rows:
        if role == "prompt":
            turns[start := number] = [text[:_PROMPT_CHARACTERS], ""]
        elif text:
            turns[start][1] = text
    return [(number, "\n".join(turn)) for number, turn in turns.items() if any(map(str.strip, turn))]


def _passages(text: str) -> list[str]:
    """Whole lines where they fit, and a new passage at each heading."""
    passages = [""]
    for line in text.splitlines(keepends=True):
        for start in range(0, len(line), _PASSAGE_CHARACTERS):
            piece = line[start : start + _PASSAGE_CHARACTERS]
            is_full = len(passages[-1]) + len(piece) > _PASSAGE_CHARACTERS
            if is_full or (piece.startswith("#") and len(passages[-1]) > _PASSAGE_CHARACTERS // 4):
                passages.append("")
            passages[-1] += piece
    return [passage for passage in passages if passage.strip()]
