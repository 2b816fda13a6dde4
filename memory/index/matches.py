"""Finds and scores the rows that a full-text expression matches."""

from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import closing
from itertools import islice
from sqlite3 import Connection, Cursor
from typing import Any, NamedTuple

from memory.index.filters import Filter, conversations_where, memories_where, time_where
from memory.index.schema import CALL_BITS, CONVERSATION_SHIFT, MAX_CALLS, number_of, span_of

WORD_TABLES = {"messages": "text_words", "tools": "call_words", "titles": "title_words", "memories": "memory_words"}
# Scoring costs time for each match, so of a very common word only this many are ranked: the last to be indexed.
MAX_RANKED = 2_000
# What a conversation takes of those beyond this share is made up for, so a long one cannot hide the others.
_FAIR_SHARE = 0.4
MAX_CROWDED_OUT = 20  # the matches that are then listed of each older conversation
# What people and models said outranks what a tool happened to print.
_WEIGHTS = {
    "messages": "CASE m.role WHEN 'prompt' THEN 1.2 WHEN 'reply' THEN 1 WHEN 'summary' THEN 0.8 ELSE 0.6 END",
    "tools": "0.5",
    "titles": "1",
    "memories": "1",
}
_LAST_ROW = 2**63 - 1


class Match(NamedTuple):
    score: float
    role: str  # a message's, or tool, title or memory
    number: int  # of its row
    conversation: int | None
    identity: object  # shared by copies
    copy: bool
    time: float | None
    removed: bool
    approximate: bool = False


class Matches(NamedTuple):
    found: list[Match]
    is_partial: bool = False  # whether there may be more
    cut_short: frozenset[int] = frozenset()  # the conversations among `found` that may have more


def exact_matches(db: Connection, place: str, expression: str, only: Filter) -> Matches:
    # BM25 scores a word that is in half of the rows as about 0. Adding 1 lets the weights still order its matches.
    score = f"(1 - bm25({WORD_TABLES[place]})) * {_WEIGHTS[place]}"
    found = list(scored_rows(db, place, expression, only, score, MAX_RANKED))
    if len(found) == MAX_RANKED and place in ("messages", "tools"):
        return with_crowded_out(db, place, expression, only, found)
    return Matches(found, is_partial=len(found) == MAX_RANKED)


def occurs(db: Connection, place: str, expression: str) -> bool:
    words = WORD_TABLES[place]
    query = f"SELECT 1 FROM {words} WHERE {words} MATCH ? LIMIT 1"
    return bool(expression and db.execute(query, [expression]).fetchone())


def scored_rows(
    db: Connection,
    place: str,
    expression: str,
    only: Filter,
    score: str,
    limit: int,
    among: Iterable[int] | None = None,
) -> Iterator[Match]:
    """The last `limit` rows to be indexed, scored by an SQL expression. `among` names the only rows to consider."""
    words = WORD_TABLES[place]
    # The plus keeps SQLite from running the full-text query once for each number.
    chosen = "1" if among is None else f"+{words}.rowid IN ({','.join(map(str, among))})"
    if place in ("messages", "tools"):
        rows = _message_rows(db, words, expression, only, score, chosen, limit=limit)
        return (_message_match(place, row) for row in rows)
    is_title = place == "titles"
    where, values = conversations_where(only) if is_title else memories_where(only)
    table, columns = ("conversations", "c.id") if is_title else ("memories", "c.gone, c.path, c.text")
    rows = db.execute(
        f"""SELECT {score}, c.number, c.updated, c.source, {columns}
            FROM {words} CROSS JOIN {table} AS c ON c.number = {words}.rowid
            WHERE {words} MATCH ? AND {chosen} AND {where} ORDER BY {words}.rowid DESC LIMIT {limit}""",
        [expression, *values],
    )
    return map(_title_match if is_title else _memory_match, rows)


def message_matches(db: Connection, numbers: Iterable[int], only: Filter) -> list[Match]:
    """Those of these messages that the filter allows, without a score."""
    (where, values), (during, times) = conversations_where(only), time_where("m.time", only)
    rows = db.execute(
        f"""SELECT 0, m.number, m.role, m.key, m.copy, coalesce(m.time, c.updated), m.removed
            FROM messages AS m CROSS JOIN conversations AS c ON c.number = m.number >> {CONVERSATION_SHIFT}
            WHERE m.number IN ({",".join(map(str, numbers))}) AND m.role <> 'charge' AND {where} AND {during}""",
        [*values, *times],
    )
    return [_message_match("messages", row) for row in rows]


def memory_matches(db: Connection, numbers: Iterable[int]) -> list[Match]:
    """These memories, without a score."""
    columns = "0, number, updated, source, gone, path, text"
    rows = db.execute(f"SELECT {columns} FROM memories WHERE number IN ({','.join(map(str, numbers))})")
    return list(map(_memory_match, rows))


def with_crowded_out(db: Connection, place: str, expression: str, only: Filter, found: list[Match]) -> Matches:
    """Goes on from where a limit stopped `found`, for as many matches as long conversations took beyond their share.

    These get the lowest score so far, since BM25 would count all the word's rows anew after each leap.
    """
    counts = Counter(match.conversation for match in found)
    room = sum(max(count - int(len(found) * _FAIR_SHARE), 0) for count in counts.values())
    lowest, full = min(match.score for match in found), found[-1].number >> CONVERSATION_SHIFT
    cut_short, found = {full}, list(found)
    while room > 0:
        rows = _message_rows(db, WORD_TABLES[place], expression, only, repr(lowest), last=number_of(full) - 1)
        with closing(rows):
            for row in islice(rows, room):
                found.append(match := _message_match(place, row))
                counts[match.conversation] += 1
                room -= 1
                if counts[match.conversation] == MAX_CROWDED_OUT or not room:
                    cut_short.add(full := match.number >> CONVERSATION_SHIFT)
                    break
            else:
                break
    return Matches(found, room <= 0 or only.conversation is not None, frozenset(cut_short))


def _message_rows(
    db: Connection,
    words: str,
    expression: str,
    only: Filter,
    score: str,
    chosen: str = "1",
    *,
    limit: int = -1,
    last: int = _LAST_ROW,
) -> Cursor:
    where, values = conversations_where(only)
    during, times = time_where("m.time", only)
    first, end = (0, _LAST_ROW) if only.conversation is None else span_of(only.conversation)
    return db.execute(
        f"""SELECT {score}, {words}.rowid, m.role, m.key, m.copy, coalesce(m.time, c.updated), m.removed
            FROM {words}
            CROSS JOIN conversations AS c ON c.number = {words}.rowid >> {CONVERSATION_SHIFT}
            CROSS JOIN messages AS m ON m.number = {words}.rowid >> {CALL_BITS} << {CALL_BITS}
            WHERE {words} MATCH ? AND {words}.rowid BETWEEN ? AND ? AND {chosen} AND {where} AND {during}
            ORDER BY {words}.rowid DESC LIMIT {limit}""",
        [expression, first, min(end, last), *values, *times],
    )


def _message_match(place: str, row: Any) -> Match:
    score, number, role, key, copy, time, removed = row
    role, identity = ("tool", (key, number % MAX_CALLS)) if place == "tools" else (role, key)
    return Match(score, role, number, number >> CONVERSATION_SHIFT, identity, copy, time, bool(removed))


def _title_match(row: Any) -> Match:
    score, number, time, source, id = row
    return Match(score, "title", number, number, (source, id), False, time, False)


def _memory_match(row: Any) -> Match:
    score, number, time, source, gone, path, text = row
    return Match(score, "memory", number, None, hash((source, path, text)), gone, time, False)
