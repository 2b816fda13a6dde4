"""Joins the ranking by words with the one by meaning. It needs none of the model's libraries itself."""

from collections.abc import Collection
from sqlite3 import Connection
from typing import Protocol

from memory.index.filters import Filter
from memory.index.matches import Match, memory_matches, message_matches
from memory.search.best_match import ExchangeKey, is_question

# Something is always the nearest. Below these similarities it is unrelated, and is shown only if it shares words.
_RELATED, _RELATED_TO_ONE_WORD = 0.2, 0.35
_WORDS_WEIGHT = 0.5


class Meaning(Protocol):
    def similarities(
        self, db: Connection, query: str, only: Filter, places: Collection[str], also: Collection[ExchangeKey]
    ) -> dict[ExchangeKey, float]:
        """The cosine similarity of the nearest exchanges and memories, and of those in `also`."""


def fused(
    db: Connection,
    query: str,
    only: Filter,
    places: Collection[str],
    by_words: dict[ExchangeKey, Match],
    meaning: Meaning,
) -> list[Match]:
    """Scores are added, not ranks, so that a chance word in common does not count as much as a whole phrase."""
    similarities = meaning.similarities(db, query, only, places, by_words)
    least = _RELATED if is_question(query) else _RELATED_TO_ONE_WORD
    near = [key for key, similarity in similarities.items() if similarity >= least and key not in by_words]
    messages = message_matches(db, (key.number for key in near if key.place == "messages"), only)
    memories = memory_matches(db, (key.number for key in near if key.place == "memories"))
    matches = {ExchangeKey("messages", match.number): match for match in messages}
    matches |= {ExchangeKey("memories", match.number): match for match in memories}
    return [
        match._replace(score=similarities.get(key, 0) + _WORDS_WEIGHT * match.score)
        for key, match in (matches | by_words).items()
    ]
