"""Scores search on the labelled prompts of `bench/recall/`, typed as they are and with no filter."""

import os
import sqlite3
from contextlib import closing
from typing import NamedTuple
from unittest import mock

from backup.context import Context
from bench.recall import Prompt, prompts
from fixtures import embedding_model
from fixtures.home import Home
from memory import archive
from memory.index.records import Hit
from memory.index.schema import number_of
from memory.index.terms import searchable
from memory.meaning.service import MeaningSearch
from memory.recall.exchanges import exchange_at
from memory.recall.keywords import content_words
from memory.search.fusion import Meaning


class SearchScore(NamedTuple):
    """In percent of the answerable prompts."""

    prompts: int
    first: float
    top_five: float


def answerable(part: str) -> list[Prompt]:
    return [prompt for prompt in prompts(part) if prompt.answer]


def meaning_in(home: Home, store: str = "") -> MeaningSearch:
    """Names the model's folder in that home's configuration, and loads it."""
    with mock.patch.dict(os.environ, home.env() | {"HANSARD_STORE": store}, clear=True):
        home.write(Context.load().config_file, embedding_model.configuration())
        return MeaningSearch(Context.load())


def score(db: sqlite3.Connection, part: str, meaning: Meaning | None = None) -> SearchScore:
    """A hit is right only if it lies in the very exchange that has the answer, not elsewhere in its conversation."""
    ranks = []
    for prompt in answerable(part):
        hits = archive.search(db, prompt.text, meaning=meaning).hits(0, 5)
        ranks.append(next((rank for rank, hit in enumerate(hits) if _is_right(db, hit, prompt)), None))
    return SearchScore(len(ranks), 100 * ranks.count(0) / len(ranks), 100 - 100 * ranks.count(None) / len(ranks))


def shared_words(db: sqlite3.Connection, prompt: Prompt) -> list[str]:
    """The prompt's words, other than stop words, that its exchange has too, by the index's own stemming."""
    (number,) = db.execute("SELECT number FROM texts WHERE instr(text, ?) = 1", [prompt.answer]).fetchone()
    exchange = exchange_at(db, number)
    with closing(sqlite3.connect(":memory:")) as scratch:
        scratch.execute("CREATE VIRTUAL TABLE words USING fts5(text, tokenize='porter unicode61 remove_diacritics 2')")
        scratch.execute("INSERT INTO words VALUES (?)", [searchable(f"{exchange.prompt}\n{exchange.reply}")])
        query = "SELECT 1 FROM words WHERE words MATCH ?"
        return [word for word in content_words(prompt.text) if scratch.execute(query, [f'"{word}"']).fetchone()]


def _is_right(db: sqlite3.Connection, hit: Hit, prompt: Prompt) -> bool:
    if not hit.conversation or hit.role == "title":
        return False
    exchange = exchange_at(db, number_of(hit.conversation.number, hit.position))
    return bool(exchange and exchange.reply.startswith(prompt.answer))
