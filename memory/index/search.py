"""Ranked search of messages, tool calls, titles and memories."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from sqlite3 import Connection
from typing import Any, NamedTuple

from memory.index.conversations import ORDERS, by_number
from memory.index.filters import EVERYTHING, Filter, conversations_where, memories_where, time_where
from memory.index.memories import memory_by_number
from memory.index.records import PLACES, Fallback, Hit
from memory.index.schema import CALL_BITS, CONVERSATION_SHIFT, MAX_CALLS, position_of, span_of
from memory.index.snippets import Highlighter
from memory.index.terms import call_text, expression_of, terms_of

# Scoring costs time for each match, so of a very common word only this many are ranked: the last to be indexed.
MAX_RANKED = 2_000
# What people and models said outranks what a tool happened to print.
_WEIGHTS = {"prompt": 1.2, "reply": 1.0, "summary": 0.8, "note": 0.6, "tool": 0.5, "title": 1.0, "memory": 1.0}
_TITLE_BOOST = 1.3
_SHORTEST_PASTE = 5  # words


class _Match(NamedTuple):
    score: float
    role: str
    number: int  # of its row
    conversation: int | None
    identity: object  # shared by copies
    copy: bool
    time: float | None
    removed: bool


class Ranking:
    """A search's matches, to count and sort before any is made a hit, which is what takes time.

    Any text is a valid query, and "double quotes" make a phrase. If nothing has the words, they may be the starts of
    longer ones. A message that several conversations hold is one match, in the oldest of those that the filter allows.
    """

    def __init__(
        self,
        db: Connection,
        query: str,
        only: Filter = EVERYTHING,
        per_conversation: int | None = 1,
        places: tuple[str, ...] = PLACES,
        any_word: bool = False,
    ) -> None:
        for prefixes in (False,) if any_word else (False, True):
            expression = expression_of(query, any_word=any_word, prefixes=prefixes)
            found = [_matches(db, place, expression, only) for place in places] if expression else []
            if any(found):
                break
        matches = _titles_as_boosts([match for some in found for match in some])
        matches = _without_carried(db, matches)
        originals = {match.identity: match for match in sorted(matches, key=lambda one: (not one.copy, -one.number))}
        ranked = sorted(originals.values(), key=lambda match: (-match.score, -(match.time or 0), match.number))
        self._db, self._totals = db, Counter(match.conversation for match in ranked)
        self._matches = list(_spread(ranked, per_conversation))
        self.query = query
        self.fallback: Fallback | None = None
        self.highlighter = Highlighter(query, prefixes=prefixes)
        self.is_partial = any(len(some) == MAX_RANKED for some in found)

    def __len__(self) -> int:
        return len(self._matches)

    def positions(self, limit: int) -> list[int]:
        """Of the first matches, each in its conversation."""
        return [position_of(match.number) for match in self._matches[:limit] if match.role not in ("title", "memory")]

    def sort(self, order: str) -> None:
        """By their conversations, in one of the orders that lists have."""
        rows = self._db.execute(
            f"""SELECT c.number FROM conversations AS c WHERE c.number IN (SELECT value FROM json_each(?))
                ORDER BY {ORDERS[order]}, c.id, c.source""",
            [json.dumps(list(self._totals))],
        )
        places = {number: place for place, (number,) in enumerate(rows)}
        self._matches.sort(key=lambda match: places.get(match.conversation, len(places)))

    def hits(self, offset: int = 0, limit: int | None = 20, width: int = 160) -> list[Hit]:
        page = self._matches[offset : None if limit is None else offset + limit]
        return [_hit(self._db, match, self.highlighter, width, self._totals[match.conversation]) for match in page]


def loosened(db: Connection, query: str) -> str | None:
    """A pasted error without what differs between its runs: numbers, and words that are nowhere in the index."""
    terms = terms_of(query)
    if len(terms) < _SHORTEST_PASTE:
        return None
    kept = [term for term in terms if not re.search(r"\d", term) and _occurs(db, expression_of(f'"{term}"'))]
    is_close = len(terms) / 2 <= len(kept) < len(terms)
    return " ".join(f'"{term}"' if " " in term else term for term in kept) if is_close else None


def _occurs(db: Connection, expression: str) -> bool:
    queries = (f"SELECT 1 FROM {words} WHERE {words} MATCH ?" for words in ("text_words", "call_words"))
    return bool(expression) and any(db.execute(query, [expression]).fetchone() for query in queries)


def _without_carried(db: Connection, matches: list[_Match]) -> list[_Match]:
    """What a handoff carried has keys of its own, so it gives way here when the handoff's parent matches too."""
    if not any(match.copy for match in matches):
        return matches
    matched = {match.conversation for match in matches}
    handoffs = db.execute(
        """SELECT c.number, p.number FROM conversations AS c
           CROSS JOIN conversations AS p ON p.id = c.parent AND p.source = c.parent_source
           WHERE c.carried > 0 AND c.own_parent IS NOT NULL"""
    )
    repeating = {handoff for handoff, parent in handoffs if parent in matched}
    return [match for match in matches if not (match.copy and match.conversation in repeating)]


def _titles_as_boosts(matches: list[_Match]) -> list[_Match]:
    """A title that matches lifts its conversation's other hits, and is a hit itself only when there is none."""
    titled = {match.conversation for match in matches if match.role == "title"}
    others = {match.conversation for match in matches if match.role != "title"}
    return [
        match._replace(score=match.score * _TITLE_BOOST) if match.conversation in titled else match
        for match in matches
        if match.role != "title" or match.conversation not in others
    ]


def _spread(ranked: list[_Match], most: int | None) -> Iterator[_Match]:
    shown: Counter[int | None] = Counter()
    for match in ranked:
        shown[match.conversation] += 1
        if most is None or match.conversation is None or shown[match.conversation] <= most:
            yield match


def _matches(db: Connection, place: str, expression: str, only: Filter) -> list[_Match]:
    if place in ("messages", "tools"):
        return _in_messages(db, "text_words" if place == "messages" else "call_words", expression, only)
    if place == "titles":
        where, values = conversations_where(only)
        rows = _ranked(db, "title_words", "conversations", "c.updated, c.source, c.id", where, [expression, *values])
        return [_Match(score, "title", row, row, tuple(id), False, time, False) for score, row, time, *id in rows]
    where, values = memories_where(only)
    columns = "c.updated, c.gone, c.source, c.path, c.text"
    rows = _ranked(db, "memory_words", "memories", columns, where, [expression, *values])
    return [
        _Match(score, "memory", row, None, hash(tuple(same)), gone, time, False)
        for score, row, time, gone, *same in rows
    ]


def _ranked(db: Connection, words: str, table: str, columns: str, where: str, values: list[object]) -> Iterator[Any]:
    return db.execute(
        f"""SELECT {_score(words)}, c.number, {columns} FROM {words} CROSS JOIN {table} AS c ON c.number = {words}.rowid
            WHERE {words} MATCH ? AND {where} ORDER BY {words}.rowid DESC LIMIT {MAX_RANKED}""",
        values,
    )


def _in_messages(db: Connection, words: str, expression: str, only: Filter) -> list[_Match]:
    where, values = conversations_where(only)
    during, times = time_where("m.time", only)
    span = (0, 2**63 - 1) if only.conversation is None else span_of(only.conversation)
    rows = db.execute(
        f"""SELECT {_score(words)}, {words}.rowid, m.role, m.key, m.copy, coalesce(m.time, c.updated), m.removed
            FROM {words}
            CROSS JOIN conversations AS c ON c.number = {words}.rowid >> {CONVERSATION_SHIFT}
            CROSS JOIN messages AS m ON m.number = {words}.rowid >> {CALL_BITS} << {CALL_BITS}
            WHERE {words} MATCH ? AND {words}.rowid BETWEEN ? AND ? AND {where} AND {during}
            ORDER BY {words}.rowid DESC LIMIT {MAX_RANKED}""",
        [expression, *span, *values, *times],
    )
    matches = []
    for score, number, role, key, copy, time, removed in rows:
        role, identity = ("tool", (key, number % MAX_CALLS)) if words == "call_words" else (role, key)
        conversation = number >> CONVERSATION_SHIFT
        matches.append(_Match(score * _WEIGHTS[role], role, number, conversation, identity, copy, time, bool(removed)))
    return matches


def _score(words: str) -> str:
    # BM25 scores a word that is in half of the rows as about 0. Adding 1 lets the weights still order its matches.
    return f"1 - bm25({words})"


def _hit(db: Connection, match: _Match, highlighter: Highlighter, width: int, total: int) -> Hit:
    if match.conversation is None:
        memory = memory_by_number(db, match.number)
        return Hit(None, memory, 0, "memory", match.time, False, highlighter.snippet(memory.text, width), 1)
    conversation = by_number(db, match.conversation)
    if match.role == "title":
        position, text = 0, conversation.title
    elif match.role == "tool":
        row = db.execute("SELECT name, arguments, result FROM calls WHERE number = ?", [match.number]).fetchone()
        position, text = position_of(match.number), call_text(*row)
    else:
        row = db.execute("SELECT text, reasoning FROM texts WHERE number = ?", [match.number]).fetchone()
        position, text = position_of(match.number), row[0]
        if row[1] and not highlighter.ranges(text):
            text = row[1]
    snippet = highlighter.snippet(text, width)
    return Hit(conversation, None, position, match.role, match.time, match.removed, snippet, total)
