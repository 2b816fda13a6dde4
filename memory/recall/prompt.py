"""Recall for a prompt: the earlier exchange that answers it, or silence.

Full-text search proposes exchanges. Each is cut down to what would be quoted, and only that is judged, so a long reply
gains nothing by mentioning everything. A word that it lacks counts against it, which is what tells a new question in
familiar words from an old one.
"""

import re
from collections.abc import Iterator
from math import log
from typing import NamedTuple

from memory.index.conversations import by_number
from memory.index.schema import CONVERSATION_SHIFT, position_of
from memory.index.terms import WORD
from memory.recall import vocabulary
from memory.recall.exchanges import Exchange, exchange_at
from memory.recall.passages import Passage, passages
from memory.recall.quoting import Quote, Recalled, cited, one_line, within_budget
from memory.recall.scope import Scope
from memory.recall.subject import WEAK, Term, as_typed, sentences, subject_words, terms_in


class MatchFeatures(NamedTuple):
    """That an exchange answers a prompt."""

    shared: float  # the logarithm of the weight of the words that both have
    in_answer: float  # as `shared`, for the reply alone
    same_question: float  # the share of the earlier prompt that this one repeats
    telling: float  # as `shared`, for words that hardly any other message has
    news: float  # as `telling`, for those that came up only in the reply
    general: float  # the logarithm of how many general words both have
    lacking: float  # the same, of the prompt's other words that the exchange lacks
    other_subject: float  # as `shared`, for those of them that another exchange of this project has
    verbatim: float  # how long a run of words both have, as of a pasted error
    leads: float  # no other exchange of this project shares much more
    same_project: float
    looks_back: float
    by_analogy: float
    trouble: float
    wants_new: float
    wants_fact: float
    other_cause: float  # it asks why something is so, in a word that the exchange lacks


# From `python -m bench.recall.fit`, except `same_project`: its set has so few answers in other projects that it would
# rule them out. Enough is a little over even odds, since noise costs more than a miss, which a search can make good.
_WORTH = MatchFeatures(
    shared=1.7,
    in_answer=1.8,
    same_question=2.2,
    telling=1.1,
    news=0.9,
    general=1.2,
    lacking=-1.2,
    other_subject=-1.1,
    verbatim=0.6,
    leads=2.5,
    same_project=3.0,
    looks_back=1.5,
    by_analogy=0.6,
    trouble=0.7,
    wants_new=-2.3,
    wants_fact=-2.5,
    other_cause=-1.7,
)
_ENOUGH = 8.1
_NEARLY_AS_GOOD = 1.0
_LEAST_SHARED, _LEAST_COVERED = 0.8, 0.25
_WEIGHTY, _ONE_SENTENCE, _CLOSE = 1.6, 0.9, 0.95

# These bound the time that it takes.
_MOST_RANKED = 1_500
_CANDIDATES = 12


class _Verdict(NamedTuple):
    score: float
    exchange: Exchange
    asked: str
    answer: str


def recall_for(scope: Scope, prompt: str) -> Recalled | None:
    verdicts = [
        _Verdict(score, exchange, asked, answer)
        for signs, exchange, asked, answer in weighed(scope, prompt)
        if (score := sum(sign * worth for sign, worth in zip(signs, _WORTH, strict=True))) >= _ENOUGH
    ]
    top = max((verdict.score for verdict in verdicts), default=0)
    # Of answers that are about as good, the latest may have overruled the others.
    verdicts.sort(key=lambda verdict: -(verdict.exchange.time or 0))
    best = {verdict.exchange.key: verdict for verdict in verdicts if verdict.score >= top - _NEARLY_AS_GOOD}
    # What was told is dropped only now, or asking again would bring up a worse answer.
    entries = [_entry(scope, verdict) for key, verdict in list(best.items())[:2] if key not in scope.told]
    return within_budget("prompt", "", entries)


def weighed(scope: Scope, prompt: str) -> Iterator[tuple[MatchFeatures, Exchange, str, str]]:
    """Each exchange that has a chance, with what would be quoted of its prompt and of its reply."""
    prompt, named = _without_projects(scope, as_typed(prompt))
    terms = terms_in(scope.db, prompt)
    if sum(term.weight for term in terms if term.messages) < 2 * WEAK:
        return
    form, parts = vocabulary.form_of(prompt), [set(subject_words(sentence)) for sentence in sentences(prompt)]
    candidates = _candidates(scope._replace(project=named) if named else scope, terms)
    quotable = list(passages(terms, candidates))
    earnings = [
        {term: max(asked.earned.get(term.word, 0), answer.earned.get(term.word, 0)) for term in terms}
        for _, asked, answer in quotable
    ]
    here = [earned for (exchange, *_), earned in zip(quotable, earnings, strict=True) if candidates[exchange]]
    most = max((sum(earned.values()) for earned in here), default=0)
    strong = [term for term in terms if not vocabulary.is_weak(term.word)]
    rare = [term for term in strong if term.is_rare]
    for (exchange, asked, answer), earned in zip(quotable, earnings, strict=True):
        shared = sum(earned.values())
        covered, verbatim = _covered(earned, parts), _verbatim(prompt, f"{asked.text} {answer.text}")
        if not shared or (not verbatim and (shared < _LEAST_SHARED or covered < _LEAST_COVERED)):
            continue
        lacking = [term for term in strong if not earned[term]]
        signs = MatchFeatures(
            shared=log(shared),
            in_answer=log(1 + sum(answer.earned.values())),
            same_question=_repeated(asked),
            telling=log(1 + sum(earned[term] for term in rare)),
            news=log(1 + sum(earned[term] for term in rare if term.word not in asked.earned)),
            general=log(1 + sum(bool(earned[term]) for term in terms if term not in strong)),
            lacking=log(1 + len(lacking)),
            other_subject=log(1 + sum(term.weight for term in lacking if any(other[term] for other in here))),
            verbatim=verbatim,
            leads=shared >= _CLOSE * most,
            same_project=candidates[exchange],
            looks_back=form.looks_back,
            by_analogy=form.by_analogy,
            trouble=form.trouble,
            wants_new=form.wants_new,
            wants_fact=form.wants_fact,
            other_cause=form.wants_cause and bool(lacking),
        )
        yield signs, exchange, asked.text, answer.text


def _covered(earned: dict[Term, float], parts: list[set[str]]) -> float:
    """The share of the prompt, or of one weighty sentence of it: the rest may be a paste, or another matter."""
    shares = [sum(earned.values()) / sum(term.weight for term in earned)]
    for words in parts:
        own = [term for term in earned if term.word in words]
        if (shared := sum(earned[term] for term in own)) >= _WEIGHTY:
            shares.append(_ONE_SENTENCE * shared / sum(term.weight for term in own))
    return max(shares)


def _verbatim(prompt: str, text: str) -> float:
    """Half for a run of four words and 1 for five, of which two must say something."""
    ours, theirs = (WORD.findall(one.lower()) for one in (prompt, text))
    for length in (5, 4):
        runs = [set(zip(*(words[n:] for n in range(length)), strict=False)) for words in (ours, theirs)]
        if any(sum(word not in vocabulary.EMPTY for word in run) > 1 for run in runs[0] & runs[1]):
            return (length - 3) / 2
    return 0


def _repeated(asked: Passage) -> float:
    own = sum(WEAK if vocabulary.is_weak(word) else 1 for word in set(subject_words(asked.text)))
    return min(sum(asked.earned.values()) / max(own, 1), 1)


def _without_projects(scope: Scope, prompt: str) -> tuple[str, str | None]:
    """A project that is named says where to look, not what for."""
    for match in re.finditer(r"(?i)(?<![\w.-])([\w.-]+) (?:repo|repository|project)\b", prompt):
        if scope.db.execute("SELECT 1 FROM conversations WHERE folder = ?", [match[1].casefold()]).fetchone():
            return prompt.replace(match[0], ""), match[1]
    return prompt, None


def _candidates(scope: Scope, terms: list[Term]) -> dict[Exchange, bool]:
    """Exchanges with the rarer words, and whether each is of this project."""
    known = sorted((term for term in terms if term.messages), key=lambda term: -term.weight)[:10]
    rare, room = [], _MOST_RANKED
    for term in known:
        if term.messages <= room:
            rare.append(term.loose)
            room -= term.messages
    # Where words are common, their coming together is not.
    common = [f"({term.loose})" for term in known[:3] if term.loose not in rare]
    expression = " OR ".join(rare + [f"({' AND '.join(common)})"] * (len(common) > 1 or not rare))
    (others, other_values), (here, here_values) = scope.others(), scope.here()
    rows = scope.db.execute(
        f"""SELECT text_words.rowid, {here}, bm25(text_words), m.role FROM text_words
            CROSS JOIN conversations AS c ON c.number = text_words.rowid >> {CONVERSATION_SHIFT}
            CROSS JOIN messages AS m ON m.number = text_words.rowid
            WHERE text_words MATCH ? AND {others} AND m.role IN ('prompt', 'reply') AND NOT m.copy AND NOT m.removed
            ORDER BY text_words.rowid DESC LIMIT {_MOST_RANKED}""",
        [*here_values, expression, *other_values],
    )
    found: dict[Exchange, bool] = {}
    for number, is_here, _, role in sorted(rows, key=lambda row: row[2] * (1.5 if row[1] else 1))[:_CANDIDATES]:
        exchange = exchange_at(scope.db, number, final=role == "prompt")
        if exchange and exchange.says_something:
            found[exchange] = bool(is_here)
    return found


def _entry(scope: Scope, verdict: _Verdict) -> Quote:
    exchange = verdict.exchange
    conversation = by_number(scope.db, exchange.number >> CONVERSATION_SHIFT)
    where = "" if conversation.project in (None, scope.project) else f" in {one_line(conversation.project or '', 100)}"
    heading = cited(conversation, exchange.time, position_of(exchange.number)) + where
    return Quote(f"{heading}\nAsked: {verdict.asked}\nAnswer: {verdict.answer}", (exchange.key,))
