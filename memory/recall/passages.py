"""Cuts exchanges down to the sentences that would be quoted, and finds a prompt's keywords in them."""

import sqlite3
from collections.abc import Collection, Iterator
from contextlib import closing
from typing import NamedTuple

from memory.index.terms import searchable
from memory.recall.exchanges import Exchange
from memory.recall.keywords import Keyword, sentences
from memory.recall.quoting import one_line

_PROMPT_LENGTH, _REPLY_LENGTH, _SENTENCE_LENGTH = 300, 700, 300
_MAX_SENTENCES = 60
_SYNONYM_SHARE = 0.8  # A synonym counts for this share of the keyword's weight.


class Passage(NamedTuple):
    text: str
    matches: dict[str, float]  # The weight of each keyword that the text contains.


def passages(keywords: list[Keyword], exchanges: Collection[Exchange]) -> Iterator[tuple[Exchange, Passage, Passage]]:
    """Each exchange, with the best-matching passage of its prompt and of its reply."""
    pieces = {
        text: [one_line(sentence, _SENTENCE_LENGTH) for sentence in sentences(text)[:_MAX_SENTENCES]]
        for exchange in exchanges
        for text in (exchange.prompt, exchange.reply)
    }
    matches = _matches(keywords, list({piece for split in pieces.values() for piece in split}))
    for one in exchanges:
        asked = _window(pieces[one.prompt], _PROMPT_LENGTH, matches)
        yield one, asked, _window(pieces[one.reply], _REPLY_LENGTH, matches)


def _matches(keywords: list[Keyword], pieces: list[str]) -> dict[str, dict[str, float]]:
    queries = [(one.word, one.loose, one.weight * _SYNONYM_SHARE) for one in keywords if one.loose != one.exact]
    queries += [(one.word, one.exact, one.weight) for one in keywords]
    matches: dict[str, dict[str, float]] = {piece: {} for piece in pieces}
    with closing(sqlite3.connect(":memory:")) as db:  # SQLite stems the words just as the index does.
        db.execute("CREATE VIRTUAL TABLE words USING fts5(text, tokenize='porter unicode61 remove_diacritics 2')")
        db.executemany("INSERT INTO words (rowid, text) VALUES (?, ?)", enumerate(map(searchable, pieces)))
        for word, query, weight in queries:
            for (place,) in db.execute("SELECT rowid FROM words WHERE words MATCH ?", [query]):
                matches[pieces[place]][word] = weight
    return matches


def _window(pieces: list[str], length: int, matches: dict[str, dict[str, float]]) -> Passage:
    """The run of sentences, within the length, whose keywords weigh most."""
    best = Passage("", {})
    for start in range(len(pieces)):
        if start and not matches[pieces[start]]:
            continue
        end, room, found = start, length, dict[str, float]()
        while end < len(pieces) and (room := room - len(pieces[end])) >= 0:
            found |= {word: weight for word, weight in matches[pieces[end]].items() if weight > found.get(word, 0)}
            end += 1
        if not start or sum(found.values()) > sum(best.matches.values()):
            best = Passage("… " * bool(start) + " ".join(pieces[start:end]) + " …" * (end < len(pieces)), found)
    return best
