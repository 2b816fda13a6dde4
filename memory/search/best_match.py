"""Ranks exchanges by the words that they share with a question, for when no message has them all.

This is BM25 with a prompt and one message or call of its turn as the text. Taking the whole turn would favour the
longest ones, which mention everything.
"""

import re
from collections import defaultdict
from collections.abc import Iterable
from math import log
from sqlite3 import Connection
from typing import NamedTuple

from memory.index.filters import Filter
from memory.index.matches import WORD_TABLES, Match, scored_rows, with_crowded_out
from memory.index.schema import CONVERSATION_SHIFT
from memory.index.terms import UNSPACED, WORD, expression_of, terms_of
from memory.recall import vocabulary
from memory.recall.keywords import content_words

# These limits bound the time on a large index. The rarest words come first, so little is lost.
_MAX_WORDS = 12
_MAX_ROWS = {"messages": 1_500, "tools": 600, "titles": 300, "memories": 300}
_MAX_RESCORED = 300
_MAX_COUNT = 20_000
# Scoring a word reads all its rows, however few are wanted. A word in this many messages says too little for that.
_MAX_RESCORED_COUNT = {"messages": _MAX_COUNT, "tools": 500, "titles": _MAX_COUNT, "memories": _MAX_COUNT}

_WEIGHTS = {"prompt": 1.0, "reply": 1.0, "summary": 0.7, "note": 0.6, "tool": 0.4, "title": 0.7, "memory": 1.0}
_GENERIC_WEIGHT, _SYNONYM_WEIGHT = 0.6, 0.5
_REPEAT_WEIGHT = 0.4  # of a word that is in both the prompt and the reply
_SHORTEST_UNSPACED_QUESTION = 5  # characters


class ExchangeKey(NamedTuple):
    """Names an exchange by the row of its prompt, or a memory or title by its own."""

    place: str  # messages, titles or memories
    number: int


class _Word(NamedTuple):
    text: str
    expression: str
    weight: float
    messages: int  # how many have it, counted up to a limit


def is_question(query: str) -> bool:
    """Whether it has several words to weigh. A lone word or a quoted phrase is either there or not."""
    if len(terms_of(query)) > 1:
        return True
    return '"' not in query and len(re.findall(f"[{UNSPACED}]", query)) >= _SHORTEST_UNSPACED_QUESTION


def telling_words(query: str) -> list[str]:
    """Its words without the stop words, and its phrases, such as a path. Failing those, all its words."""
    terms = terms_of(query)
    words = [word for term in terms if " " not in term for word in content_words(term)]
    phrases = [term for term in terms if " " in term or (len(WORD.findall(term)) > 1 and not re.search("['’]", term))]
    return list(dict.fromkeys(words + [one for one in phrases if one.lower() not in words] or terms))


def best_matches(db: Connection, query: str, only: Filter, places: Iterable[str]) -> dict[ExchangeKey, Match]:
    """The best row of each exchange. A score of about 1 means that the exchange has all the words."""
    words, whole = _weighed(db, query)
    rows: dict[tuple[str, int], Match] = {}
    scores: dict[tuple[str, int], dict[str, float]] = defaultdict(dict)  # by place and row, then by word
    for place in places:
        for word, match in _rows_with(db, place, words, only):
            rows[place, match.number] = match
            own = scores[place, match.number]
            own[word.text] = max(own.get(word.text, 0), match.score * word.weight * _WEIGHTS[match.role])
    prompts = _prompts_of(db, {number for place, number in rows if place in ("messages", "tools")})
    best: dict[ExchangeKey, Match] = {}
    for (place, number), match in rows.items():
        own, key = scores[place, number], ExchangeKey(place, number)
        score = sum(own.values())
        if place in ("messages", "tools"):
            key = ExchangeKey("messages", prompts[number])
            if match.role != "prompt" and (place, number) != key and (asked := scores.get(key)):
                match = rows[key] if sum(asked.values()) > score else match
                score = _together(asked, own)
        if key not in best or score / whole > best[key].score:
            best[key] = match._replace(score=score / whole)
    return best


def _weighed(db: Connection, query: str) -> tuple[list[_Word], float]:
    """The words with their synonyms, rarest first, and the score of a text that has each word once."""
    total = db.execute("SELECT total(prompts + replies) FROM conversations").fetchone()[0]
    counting = f"SELECT count(*) FROM (SELECT 1 FROM text_words WHERE text_words MATCH ? LIMIT {_MAX_COUNT})"

    def weighed(text: str, expression: str, weight: float) -> _Word:
        (count,) = db.execute(counting, [expression]).fetchone()
        rarity = log(1 + (max(total - count, 0) + 0.5) / (count + 0.5))
        return _Word(text, expression, weight * rarity, count)

    words = [
        weighed(text, expression, _GENERIC_WEIGHT if vocabulary.is_generic(text) else 1)
        for text in telling_words(query)
        if (expression := expression_of(f'"{text.replace(chr(34), " ")}"'))
    ]
    whole = sum(word.weight for word in words)
    # A word that no message has may still be in a tool's output or a memory, but it must not displace one that does.
    known = sorted((word for word in words if word.messages), key=lambda word: -word.weight)[:_MAX_WORDS]
    words = known + [word for word in words if not word.messages][:_MAX_WORDS]
    for word in list(words):
        if others := vocabulary.synonyms(word.text):
            words.append(
                weighed(word.text, " OR ".join([word.expression, *map('"{}"'.format, others)]), _SYNONYM_WEIGHT)
            )
    return sorted(words, key=lambda word: word.messages), whole or 1


def _rows_with(db: Connection, place: str, words: list[_Word], only: Filter) -> list[tuple[_Word, Match]]:
    """Rare words propose rows. One that is in too many to list only adds to the scores of the best so far."""
    table, room = WORD_TABLES[place], _MAX_ROWS[place]
    # With a huge column weight, BM25 is 2.2 times the word's rarity in that table. Dividing by it leaves the part
    # that depends on the row, so that a small table, such as the memories, is scored like the others.
    score = f"2.2 * bm25({table}) / bm25({table}, 1e9)"
    found: list[tuple[_Word, Match]] = []
    totals: dict[int, float] = defaultdict(float)
    for word in words:
        limit = room // 2
        matches = list(scored_rows(db, place, word.expression, only, score, limit)) if limit else []
        room = room - len(matches) if len(matches) < limit else 0
        if matches and not room and place == "messages":
            matches = with_crowded_out(db, place, word.expression, only, matches).found
        if not room and totals and word.messages < _MAX_RESCORED_COUNT[place]:
            leaders = sorted(totals, key=totals.__getitem__)[-_MAX_RESCORED:]
            among = {*leaders, *_prompts_of(db, leaders).values()} if place == "messages" else set(leaders)
            among -= {match.number for match in matches}
            matches += scored_rows(db, place, word.expression, only, score, len(among), among)
        for match in matches:
            found.append((word, match))
            totals[match.number] += match.score * word.weight
    return found


def _prompts_of(db: Connection, numbers: Iterable[int]) -> dict[int, int]:
    """For each row, that of the prompt which began its turn. What comes before any prompt gets the first row."""
    first = f"value >> {CONVERSATION_SHIFT} << {CONVERSATION_SHIFT}"
    query = f"""SELECT value, coalesce((
                    SELECT number FROM messages INDEXED BY prompts WHERE role = 'prompt'
                        AND number BETWEEN {first} AND value ORDER BY number DESC LIMIT 1), {first})
                FROM json_each(?)"""
    return dict(db.execute(query, [str(list(numbers))]))


def _together(asked: dict[str, float], answered: dict[str, float]) -> float:
    pairs = ((asked.get(word, 0), answered.get(word, 0)) for word in asked | answered)
    return sum(max(pair) + _REPEAT_WEIGHT * min(pair) for pair in pairs)
