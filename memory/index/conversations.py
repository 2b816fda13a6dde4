"""Lists conversations, and reads one."""

import json
import re
import sys
from sqlite3 import Connection
from typing import Any

from memory.index.filters import EVERYTHING, Filter, conversations_where, storable
from memory.index.records import (
    ConversationCounts,
    IndexedCall,
    IndexedConversation,
    IndexedEdit,
    IndexedMessage,
    Tokens,
)
from memory.index.schema import CALL_BITS, number_of, position_of

_COLUMNS = """c.number, c.source, c.id, c.project, c.title, c.parent, c.relation, c.started, c.updated, c.gone,
    c.scheduled, c.machines, c.model, c.prompts, c.replies, c.tool_calls, c.messages,
    c.input, c.output, c.cache_read, c.cache_write, c.reasoning_tokens, c.cost, c.path,
    c.project_stored, c.project_here, c.parent_source, c.forked_at, c.not_understood"""
_COUNTS = """count(nullif(c.relation IS 'subagent', 1)), count(nullif(c.relation IS 'subagent', 0)),
    count(nullif(c.gone AND c.relation IS NOT 'subagent', 0))"""

ORDERS = {
    "newest": "c.updated DESC",
    "oldest": "c.started IS NULL, c.started",
    "longest": "c.messages DESC",
    "tokens": "c.input + c.output + c.cache_read + c.cache_write DESC",
    "title": "c.title COLLATE NOCASE",
}


def list_conversations(
    db: Connection, only: Filter = EVERYTHING, *, order: str = "newest", limit: int | None = None, offset: int = 0
) -> list[IndexedConversation]:
    where, values = conversations_where(only)
    sorting = f"ORDER BY {ORDERS[order]}, c.id, c.source"
    # Sorting numbers rather than whole rows keeps a late page quick.
    page = f"c.number IN (SELECT c.number FROM conversations AS c WHERE {where} {sorting} LIMIT ? OFFSET ?) {sorting}"
    return _select(db, page, [*values, -1 if limit is None else min(limit, sys.maxsize), min(offset, sys.maxsize)])


def count_conversations(db: Connection, only: Filter = EVERYTHING) -> ConversationCounts:
    where, values = conversations_where(only)
    return ConversationCounts(*db.execute(f"SELECT {_COUNTS} FROM conversations AS c WHERE {where}", values).fetchone())


def count_by_source(db: Connection, only: Filter) -> dict[str, ConversationCounts]:
    where, values = conversations_where(only)
    rows = db.execute(f"SELECT c.source, {_COUNTS} FROM conversations AS c WHERE {where} GROUP BY 1", values)
    return {source: ConversationCounts(*counts) for source, *counts in rows}


def facet(db: Connection, name: str, only: Filter = EVERYTHING) -> list[tuple[str, int]]:
    """Each `source`, `project` or `machine` id with its count, most first, whatever the filter chose for it."""
    column, others = {
        "source": ("source", only._replace(sources=())),
        "project": ("project_main", only._replace(project=None)),
        "machine": ("machines", only._replace(machine=None)),
    }[name]
    where, values = conversations_where(others)
    counts: dict[str, int] = {}
    query = f"SELECT +c.{column}, count(*) FROM conversations AS c WHERE {where} AND +c.{column} > '' GROUP BY 1"
    for value, count in db.execute(query, values):
        for one in value.split() if name == "machine" else [value]:
            counts[one] = counts.get(one, 0) + count
    return sorted(counts.items(), key=lambda pair: (-pair[1], pair[0]))


def machine_labels(db: Connection) -> dict[str, str]:
    return dict(db.execute("SELECT id, label FROM machines"))


def find_conversations(
    db: Connection, id: str, only: Filter = EVERYTHING, *, limit: int = 20
) -> list[IndexedConversation]:
    """Those with exactly this id, or else those whose id starts with it, in its own letter case or else in any."""
    where, values = conversations_where(only)
    id = storable(id.strip())
    for condition in (
        "c.id = ?1",
        "c.id > ?1 AND c.id < ?1 || char(1114111)",
        "substr(c.id, 1, length(?1)) = ?1 COLLATE NOCASE",
    ):
        query = f"{condition} AND {where} ORDER BY c.updated DESC LIMIT ?"
        if found := id and _select(db, query, [id, *values, limit]):
            return found
    return []


def own_ids(db: Connection) -> dict[tuple[str, str], str]:
    """The agent's own id for each one whose id collides with another's, by its source and id."""
    rows = db.execute("SELECT source, id, own_id FROM conversations WHERE id <> own_id AND NOT hidden")
    return {(source, id): own_id for source, id, own_id in rows}


def short_id(db: Connection, id: str) -> str:
    """A start of the id that no other conversation's has."""
    neighbours = "SELECT (SELECT max(id) FROM conversations WHERE id < ?1), min(id) FROM conversations WHERE id > ?1"
    label = re.match(r"[a-z]{0,7}[g-z][-_]", id)  # such as `ses_`
    length = 8 + (label.end() if label else 0)
    for other in db.execute(neighbours, [id]).fetchone():
        while other and length < len(id) and other.startswith(id[:length]):
            length += 5  # a whole group of a UUID
    return id[:length]


def by_number(db: Connection, number: int) -> IndexedConversation:
    return _select(db, "c.number = ?", [number])[0]


def parent_of(db: Connection, child: IndexedConversation) -> IndexedConversation | None:
    found = _select(db, "c.id = ? AND c.source = ? AND NOT c.hidden", [child.parent, child.parent_source])
    return found[0] if found else None


def children_of(db: Connection, parent: IndexedConversation) -> list[IndexedConversation]:
    condition = "c.parent = ? AND c.parent_source = ? AND NOT c.hidden ORDER BY c.started"
    return _select(db, condition, [parent.id, parent.source])


def metadata_of(db: Connection, conversation: IndexedConversation) -> dict[str, Any]:
    """What the agent records about it, under the agent's own names."""
    row = db.execute("SELECT json FROM metadata WHERE conversation = ?", [conversation.number]).fetchone()
    return dict(json.loads(row[0])) if row else {}


def messages_of(
    db: Connection, conversation: IndexedConversation, start: int = 0, limit: int | None = None
) -> list[IndexedMessage]:
    """The messages from position `start` on. A message keeps its position as the conversation grows."""
    start = min(max(start, 0), conversation.messages)
    end = conversation.messages if limit is None else min(start + limit, conversation.messages)
    span = number_of(conversation.number, start), number_of(conversation.number, end) - 1
    edits: dict[int, list[IndexedEdit]] = {}
    for call, path, diff in db.execute(
        "SELECT call, path, diff FROM files WHERE call BETWEEN ? AND ? AND action = 'edit' ORDER BY call, rowid", span
    ):
        edits.setdefault(call, []).append(IndexedEdit(path, diff))
    calls: dict[int, list[IndexedCall]] = {}
    query = "SELECT number, name, id, failed, child, command, arguments, result FROM calls WHERE number BETWEEN ? AND ?"
    for number, name, id, failed, child, command, arguments, result in db.execute(query, span):
        call = IndexedCall(name, id, bool(failed), child, command, arguments, result, tuple(edits.get(number, ())))
        calls.setdefault(number >> CALL_BITS, []).append(call)
    rows = db.execute(
        """SELECT number, role, id, time, coalesce(text, ''), coalesce(reasoning, ''), model,
                  input, output, cache_read, cache_write, reasoning_tokens, cost, removed, copy, images, sequence
           FROM messages LEFT JOIN texts USING (number) WHERE messages.number BETWEEN ? AND ? ORDER BY 1""",
        span,
    )
    return [_message(row, tuple(calls.get(row[0] >> CALL_BITS, ()))) for row in rows]


def _message(row: Any, calls: tuple[IndexedCall, ...]) -> IndexedMessage:
    tokens = None if row[7] is None else Tokens._make(row[7:12])
    rest = row[12], bool(row[13]), bool(row[14]), calls, *row[15:]
    return IndexedMessage._make((position_of(row[0]), *row[1:7], tokens, *rest))


def _select(db: Connection, condition: str, values: list[Any]) -> list[IndexedConversation]:
    return [
        IndexedConversation._make(
            (*row[:9], bool(row[9]), bool(row[10]), tuple(row[11].split()), *row[12:17], Tokens(*row[17:22]), *row[22:])
        )
        for row in db.execute(f"SELECT {_COLUMNS} FROM conversations AS c WHERE {condition}", values)
    ]
