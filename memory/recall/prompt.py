"""Recall for a prompt: the earlier exchange that answers it, or silence.

Full-text search proposes exchanges. Each is cut down to what would be quoted, and only that is judged, so a long reply
gains nothing by mentioning everything. A word that it lacks counts against it, which is what tells a new question in
familiar words from an old one.
"""

import re
from collections.abc import Iterator
from math import log
from operator import mul
from typing import NamedTuple

from memory.index.conversations import by_number
from memory.index.schema import CONVERSATION_SHIFT, position_of
from memory.index.terms import WORD
from memory.recall import vocabulary
from memory.recall.exchanges import Exchange, exchange_at
from memory.recall.keywords import GENERIC_WEIGHT, Keyword, as_typed, content_words, keywords_in, sentences
from memory.recall.passages import Passage, passages
from memory.recall.quoting import Quote, Recalled, cited, one_line, within_budget
from memory.recall.scope import Scope


class MatchFeatures(NamedTuple):
    """Inputs to the linear model that scores whether an exchange answers a prompt. Sums are on a log scale."""

    shared: float  # The weight of the keywords that the quotation contains.
    in_answer: float  # The weight of those in the reply.
    same_question: float  # The share of the earlier prompt that this one repeats.
    rare_shared: float  # The weight of the shared keywords that hardly any other message has.
    rare_in_answer: float  # The weight of the rare keywords that only the reply has.
    generic_shared: float  # The number of shared generic words.
    missing: float  # The number of specific keywords that the quotation lacks.
    missing_but_known: float  # The weight of the missing keywords that another exchange of this project has.
    verbatim: float  # Whether both have the same run of words, as with a pasted error.
    is_best_match: float  # Whether no other exchange of this project matches much better.
    same_project: float
    looks_back: float
    by_analogy: float
    trouble: float
    wants_new: float
    wants_fact: float
    other_cause: float  # Whether the prompt asks "why" with a keyword that the quotation lacks.


# `python -m bench.recall.fit` gives these weights, except `same_project`, where it would rule out other projects.
# The threshold is a little over even odds, since noise costs more than a miss, which a search can make good.
_WEIGHTS = MatchFeatures(
    shared=1.7,
    in_answer=1.8,
    same_question=2.2,
    rare_shared=1.1,
    rare_in_answer=0.9,
    generic_shared=1.2,
    missing=-1.2,
    missing_but_known=-1.1,
    verbatim=0.6,
    is_best_match=2.5,
    same_project=3.0,
    looks_back=1.5,
    by_analogy=0.6,
    trouble=0.7,
    wants_new=-2.3,
    wants_fact=-2.5,
    other_cause=-1.7,
)
_THRESHOLD, _TIE_MARGIN = 8.1, 1.0
_MIN_SHARED, _MIN_COVERAGE = 0.8, 0.25
_MIN_SENTENCE_WEIGHT, _SENTENCE_DISCOUNT, _NEAR_BEST = 1.6, 0.9, 0.95

# These limits bound a hook's time on a large index.
_MAX_RANKED = 1_500
_MAX_CANDIDATES = 12


class _Scored(NamedTuple):
    score: float
    exchange: Exchange
    asked: str
    answer: str


def recall_for(scope: Scope, prompt: str) -> Recalled | None:
    scored = [
        _Scored(score, exchange, asked, answer)
        for features, exchange, asked, answer in featured_candidates(scope, prompt)
        if (score := sum(map(mul, features, _WEIGHTS))) >= _THRESHOLD
    ]
    cutoff = max((one.score for one in scored), default=0) - _TIE_MARGIN
    # Of answers that are about as good, the latest may have overruled the others.
    scored.sort(key=lambda one: -(one.exchange.time or 0))
    best = {one.exchange.key: one for one in scored if one.score >= cutoff}
    # Known answers are dropped after ranking. Otherwise a repeated question would get the next-best answer.
    return within_budget("prompt", "", [_quote(scope, best[key]) for key in list(best)[:2] if key not in scope.told])


def featured_candidates(scope: Scope, prompt: str) -> Iterator[tuple[MatchFeatures, Exchange, str, str]]:
    """Each plausible exchange, with its features and what would be quoted of its prompt and of its reply."""
    prompt, named = _without_projects(scope, as_typed(prompt))
    terms = keywords_in(scope.db, prompt)
    if sum(term.weight for term in terms if term.messages) < 2 * GENERIC_WEIGHT:
        return
    intent, parts = vocabulary.intent_of(prompt), [set(content_words(sentence)) for sentence in sentences(prompt)]
    candidates = _candidates(scope._replace(project=named) if named else scope, terms)
    quotable = list(passages(terms, candidates))
    all_matches = [
        {term: max(asked.matches.get(term.word, 0), answer.matches.get(term.word, 0)) for term in terms}
        for _, asked, answer in quotable
    ]
    here = [matches for (exchange, *_), matches in zip(quotable, all_matches, strict=True) if candidates[exchange]]
    most = max((sum(matches.values()) for matches in here), default=0)
    specific = [term for term in terms if not vocabulary.is_generic(term.word)]
    rare = [term for term in specific if term.is_rare]
    for (exchange, asked, answer), matches in zip(quotable, all_matches, strict=True):
        shared = sum(matches.values())
        coverage, verbatim = _coverage(matches, parts), _verbatim(prompt, f"{asked.text} {answer.text}")
        if not shared or (not verbatim and (shared < _MIN_SHARED or coverage < _MIN_COVERAGE)):
            continue
        missing = [term for term in specific if not matches[term]]
        features = MatchFeatures(
            shared=log(shared),
            in_answer=log(1 + sum(answer.matches.values())),
            same_question=_repeated(asked),
            rare_shared=log(1 + sum(matches[term] for term in rare)),
            rare_in_answer=log(1 + sum(matches[term] for term in rare if term.word not in asked.matches)),
            generic_shared=log(1 + sum(bool(matches[term]) for term in terms if term not in specific)),
            missing=log(1 + len(missing)),
            missing_but_known=log(1 + sum(term.weight for term in missing if any(other[term] for other in here))),
            verbatim=verbatim,
            is_best_match=shared >= _NEAR_BEST * most,
            same_project=candidates[exchange],
            looks_back=intent.looks_back,
            by_analogy=intent.by_analogy,
            trouble=intent.trouble,
            wants_new=intent.wants_new,
            wants_fact=intent.wants_fact,
            other_cause=intent.wants_cause and bool(missing),
        )
        yield features, exchange, asked.text, answer.text


def _coverage(matches: dict[Keyword, float], parts: list[set[str]]) -> float:
    """The matched share of the prompt, or of its best sentence, since the rest may be a paste or another topic."""
    shares = [sum(matches.values()) / sum(term.weight for term in matches)]
    for words in parts:
        own = [term for term in matches if term.word in words]
        if (shared := sum(matches[term] for term in own)) >= _MIN_SENTENCE_WEIGHT:
            shares.append(_SENTENCE_DISCOUNT * shared / sum(term.weight for term in own))
    return max(shares)


def _verbatim(prompt: str, text: str) -> float:
    """1 if five words in a row are shared, and 0.5 for four. At least two of them must not be stop words."""
    ours, theirs = (WORD.findall(one.lower()) for one in (prompt, text))
    for length in (5, 4):
        runs = [set(zip(*(words[n:] for n in range(length)), strict=False)) for words in (ours, theirs)]
        if any(sum(word not in vocabulary.STOP_WORDS for word in run) > 1 for run in runs[0] & runs[1]):
            return (length - 3) / 2
    return 0


def _repeated(asked: Passage) -> float:
    own = sum(GENERIC_WEIGHT if vocabulary.is_generic(word) else 1 for word in set(content_words(asked.text)))
    return min(sum(asked.matches.values()) / max(own, 1), 1)


def _without_projects(scope: Scope, prompt: str) -> tuple[str, str | None]:
    """Takes a phrase such as "the shop repo" out of the prompt, and returns that project as the place to search."""
    for match in re.finditer(r"(?i)(?<![\w.-])([\w.-]+) (?:repo|repository|project)\b", prompt):
        if scope.db.execute("SELECT 1 FROM conversations WHERE folder = ?", [match[1].casefold()]).fetchone():
            return prompt.replace(match[0], ""), match[1]
    return prompt, None


def _candidates(scope: Scope, terms: list[Keyword]) -> dict[Exchange, bool]:
    """Exchanges with the rarer words, and whether each is of this project."""
    known = sorted((term for term in terms if term.messages), key=lambda term: -term.weight)[:10]
    rare, room = [], _MAX_RANKED
    for term in known:
        if term.messages <= room:
            rare.append(term.loose)
            room -= term.messages
    # Common words match too many messages to rank, so they are searched for together.
    common = [f"({term.loose})" for term in known[:3] if term.loose not in rare]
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
    for number, is_here, _, role in sorted(rows, key=lambda row: row[2] * (1.5 if row[1] else 1))[:_MAX_CANDIDATES]:
        exchange = exchange_at(scope.db, number, final=role == "prompt")
        if exchange and exchange.is_informative:
            found[exchange] = bool(is_here)
    return found


def _quote(scope: Scope, one: _Scored) -> Quote:
    exchange = one.exchange
    conversation = by_number(scope.db, exchange.number >> CONVERSATION_SHIFT)
    where = "" if conversation.project in (None, scope.project) else f" in {one_line(conversation.project or '', 100)}"
    heading = cited(conversation, exchange.time, position_of(exchange.number)) + where
    return Quote(f"{heading}\nAsked: {one.asked}\nAnswer: {one.answer}", (exchange.key,))
