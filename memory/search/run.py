"""One search, from the most exact answer to the loosest."""

import re
from sqlite3 import Connection
from typing import TYPE_CHECKING

from memory.index.conversations import find_conversations
from memory.index.filters import Filter
from memory.index.matches import Match, occurs
from memory.index.records import Fallback
from memory.index.search import Ranking
from memory.index.terms import expression_of, terms_of

if TYPE_CHECKING:
    from memory.search.fusion import Meaning

_SHORTEST_PASTE = 5  # words
_SHORTEST_ID = 8  # characters, which is what lists show of one


def ranked(
    db: Connection,
    query: str,
    only: Filter,
    per_conversation: int | None,
    places: tuple[str, ...],
    meaning: "Meaning | None",
) -> Ranking:
    ranking = Ranking(db, query, only, per_conversation, places)
    if "titles" in places and only.conversation is None:
        ranking.put_first(_by_id(db, query, only, may_be_short=not ranking))
    if not ranking and (looser := _loosened(db, query)):
        fewer = Ranking(db, looser, only, per_conversation, places, Fallback.FEWER_WORDS)
        ranking = fewer or ranking
    is_phrase = len(terms_of(query)) == 1 and query.count('"') > 1
    if is_phrase or not terms_of(query) or (ranking and not meaning):
        return ranking
    from memory.search.best_match import best_matches, is_question, telling_words

    by_words = best_matches(db, query, only, places) if is_question(query) else {}
    if meaning:
        from memory.search.fusion import fused

        ranking.add(fused(db, query, only, places, by_words, meaning), Fallback.MEANING, telling_words(query))
    else:
        ranking.add(list(by_words.values()), Fallback.BEST_MATCH, telling_words(query))
    return ranking


def _by_id(db: Connection, query: str, only: Filter, *, may_be_short: bool) -> list[Match]:
    """A short id, such as `3`, is more likely to be meant as a word, so it must be whole and found nowhere else."""
    id = query.strip().strip('"')
    if len(id.split()) != 1 or not (may_be_short or len(id) >= _SHORTEST_ID):
        return []
    return [
        Match(0, "title", one.number, one.number, (one.source, one.id), False, one.updated, False)
        for one in find_conversations(db, id, only)
        if len(id) >= _SHORTEST_ID or one.id == id
    ]


def _loosened(db: Connection, query: str) -> str | None:
    """A pasted error without what differs between its runs: numbers, and words that are nowhere in the index."""
    terms = terms_of(query)
    if len(terms) < _SHORTEST_PASTE:
        return None
    kept = [term for term in terms if not re.search(r"\d", term) and _is_known(db, term)]
    is_close = len(terms) / 2 <= len(kept) < len(terms)
    return " ".join(f'"{term}"' if " " in term else term for term in kept) if is_close else None


def _is_known(db: Connection, term: str) -> bool:
    return any(occurs(db, place, expression_of(f'"{term}"')) for place in ("messages", "tools"))
