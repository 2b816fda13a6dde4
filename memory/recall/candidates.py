"""Proposes exchanges for a prompt by full-text search, and cuts each down to what would be quoted.

Only the quotation is judged later, so a long reply gains nothing by mentioning everything.
"""

import re
from typing import NamedTuple

from memory.index.schema import CONVERSATION_SHIFT
from memory.recall.exchanges import Exchange, exchange_at
from memory.recall.keywords import Keyword
from memory.recall.passages import Passage, passages
from memory.recall.scope import RecallScope

# These limits bound a hook's time on a large index.
_MAX_RANKED = 1_500
_MAX_CANDIDATES = 12
_SAME_PROJECT_BOOST = 1.5


class RecallCandidate(NamedTuple):
    exchange: Exchange
    asked: Passage
    answer: Passage
    same_project: bool
    matches: dict[str, float]  # The weight of each keyword that either passage contains.

    @property
    def text(self) -> str:
        return f"{self.asked.text} {self.answer.text}"


def candidates_for(scope: RecallScope, keywords: list[Keyword]) -> list[RecallCandidate]:
    found = _search(scope, keywords)
    candidates = []
    for exchange, asked, answer in passages(keywords, found):
        either = asked.matches | answer.matches
        matches = {word: max(weight, asked.matches.get(word, 0)) for word, weight in either.items()}
        if matches:
            candidates.append(RecallCandidate(exchange, asked, answer, found[exchange], matches))
    return candidates


def without_project(scope: RecallScope, prompt: str) -> tuple[str, str | None]:
    """Takes a phrase such as "the shop repo" out of the prompt, and returns that project as the place to search."""
    for match in re.finditer(r"(?i)(?<![\w.-])([\w.-]+) (?:repo|repository|project)\b", prompt):
        if scope.db.execute("SELECT 1 FROM project_paths WHERE folder = ?", [match[1].casefold()]).fetchone():
            return prompt.replace(match[0], ""), match[1]
    return prompt, None


def _search(scope: RecallScope, keywords: list[Keyword]) -> dict[Exchange, bool]:
    """Exchanges with the rarer words, and whether each is of this project."""
    known = sorted((one for one in keywords if one.messages), key=lambda one: -one.weight)[:10]
    rare, room = [], _MAX_RANKED
    for one in known:
        if one.messages <= room:
            rare.append(one.loose)
            room -= one.messages
    # Common words match too many messages to rank, so they are searched for together.
    common = [f"({one.loose})" for one in known[:3] if one.loose not in rare]
    expression = " OR ".join(rare + [f"({' AND '.join(common)})"] * (len(common) > 1 or not rare))
    (others, other_values), (here, here_values) = scope.others(), scope.here()
    rows = scope.db.execute(
        f"""SELECT text_words.rowid, {here}, bm25(text_words), m.role FROM text_words
            CROSS JOIN conversations AS c ON c.number = text_words.rowid >> {CONVERSATION_SHIFT}
            CROSS JOIN messages AS m ON m.number = text_words.rowid
            WHERE text_words MATCH ? AND {others} AND m.role IN ('prompt', 'reply') AND NOT m.copy AND NOT m.removed
            ORDER BY text_words.rowid DESC LIMIT {_MAX_RANKED}""",
        [*here_values, expression, *other_values],
    )
    found: dict[Exchange, bool] = {}
    # SQLite's BM25 is negative, and lower is better.
    ranked = sorted(rows, key=lambda row: row[2] * (_SAME_PROJECT_BOOST if row[1] else 1))
    for number, is_here, _, role in ranked[:_MAX_CANDIDATES]:
        exchange = exchange_at(scope.db, number, final=role == "prompt")
        if exchange and exchange.is_informative:
            found[exchange] = bool(is_here)
    return found
