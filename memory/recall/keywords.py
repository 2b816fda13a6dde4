"""Extracts a prompt's keywords, and weighs each by its kind and by how rare it is in the index."""

import re
from collections.abc import Iterator
from itertools import pairwise
from math import log
from sqlite3 import Connection
from typing import NamedTuple

from memory.index.filters import storable
from memory.index.terms import parted, spelled
from memory.recall import vocabulary

GENERIC_WEIGHT, _IDENTIFIER_WEIGHT, _CHARACTER_PAIR_WEIGHT = 0.25, 1.6, 0.7
# These limits bound a hook's time on a long prompt or a large index.
_MAX_LENGTH = 2_000
_MAX_KEYWORDS = 24
_MAX_COUNT = 5_000

_WORD = re.compile(r"[^\W_]+(?:_[^\W_]+){0,8}")
_SENTENCE_END = re.compile(r"(?<=[.?!])\s+|(?<=[\u3002\uff1f\uff01])|\n+")


class Keyword(NamedTuple):
    word: str
    exact: str  # A full-text query for the word.
    loose: str  # A full-text query for the word or any of its synonyms.
    weight: float
    messages: int  # How many messages match `loose`, counted up to a limit.
    is_rare: bool


def as_typed(prompt: str) -> str:
    """Drops the XML elements that agents and our own digest put before a prompt, and the middle of a long paste."""
    while (tag := re.match(r"\s*<([\w:-]{1,40})[ >]", prompt)) and (closing := f"</{tag[1]}>") in prompt[:50_000]:
        prompt = prompt[:50_000].partition(closing)[2]
    if len(prompt) > _MAX_LENGTH:
        prompt = f"{prompt[: _MAX_LENGTH // 2]}\n{prompt[-_MAX_LENGTH // 2 :]}"
    return storable(prompt).strip()


def sentences(text: str) -> list[str]:
    return [sentence for sentence in _SENTENCE_END.split(text) if sentence.strip()]


def content_words(text: str) -> Iterator[str]:
    """All but stop words, in lower case unless camelCase. A script without spaces yields each pair of characters."""
    for word in _WORD.findall(text if text.isascii() else re.sub(vocabulary.CJK_STOP_WORDS, " ", text)):
        for run in re.findall("[a-zA-Z0-9]+|[^a-zA-Z0-9]+", word) if " " in spelled(word) else [word]:
            if " " in spelled(run):
                yield from map("".join, pairwise(run))
            elif len(run) > 1 and run.lower() not in vocabulary.STOP_WORDS:
                yield run if parted(run) != run else run.lower()


def keywords_in(db: Connection, text: str) -> list[Keyword]:
    words = list(dict.fromkeys(content_words(text)))
    if len(words) > _MAX_KEYWORDS:
        words = words[: _MAX_KEYWORDS // 2] + words[-_MAX_KEYWORDS // 2 :]
    total = db.execute("SELECT coalesce(sum(prompts + replies), 0) FROM conversations").fetchone()[0]
    return [_keyword(db, word, total) for word in words]


def _keyword(db: Connection, word: str, total: int) -> Keyword:
    exact = " OR ".join(f'"{form}"' for form in dict.fromkeys((spelled(word), parted(word))))
    loose = " OR ".join([exact, *(f'"{other}"' for other in vocabulary.synonyms(word))])
    query = f"SELECT count(*) FROM (SELECT 1 FROM text_words WHERE text_words MATCH ? LIMIT {_MAX_COUNT})"
    messages = db.execute(query, [loose]).fetchone()[0]
    rarity = max(1 - log(max(messages, 1)) / log(total + 20), 0)
    # An unknown word with digits is an id, an address or a size, which differs each time.
    base = GENERIC_WEIGHT if not messages and any(map(str.isdigit, word)) else _base_weight(word)
    return Keyword(word, exact, loose, (0.4 + 0.6 * rarity) * base, messages, messages <= 2 + total // 2_000)


def _base_weight(word: str) -> float:
    if vocabulary.is_generic(word):
        return GENERIC_WEIGHT
    if " " in spelled(word):
        return _CHARACTER_PAIR_WEIGHT
    return _IDENTIFIER_WEIGHT if len(word) > 7 and (parted(word) != word or "_" in word) else 1
