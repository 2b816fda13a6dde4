"""Measures how well each candidate matches a prompt.

A keyword that a quotation lacks counts against it, which tells a new question in familiar words from an old one.
"""

import re
from collections.abc import Iterator
from math import log1p
from typing import NamedTuple

from memory.index.terms import WORD
from memory.recall import vocabulary
from memory.recall.candidates import RecallCandidate, candidates_for, without_project
from memory.recall.intent import Intent, intent_of
from memory.recall.keywords import GENERIC_WEIGHT, Keyword, as_typed, content_words, keywords_in, sentences
from memory.recall.passages import Passage
from memory.recall.scope import RecallScope

_MIN_SHARED, _MIN_COVERAGE, _MIN_SHARE_OF_BEST = 0.8, 0.25, 0.8
_MIN_SENTENCE_WEIGHT, _SENTENCE_DISCOUNT = 1.6, 0.9
_LONG_WORD = 8
_SAME_SUBJECT_WORDS = 3
_ERROR_NAME = re.compile(r"\b(?:[A-Z]\w{1,60}(?:Error|Exception)|[A-Z]{2,}(?:_[A-Z]+)+)\b")


class MatchFeatures(NamedTuple):
    """Inputs to the linear model that scores whether an exchange answers a prompt. Sums are on a log scale."""

    distinctive: float  # The weight of the shared keywords, each divided among this project's candidates that have it.
    in_answer: float  # The weight of the keywords in the reply.
    same_question: float  # The share of the earlier prompt that this one repeats.
    rare_shared: float  # The weight of the shared keywords that hardly any other message has.
    long_shared: float  # The number of long shared keywords, which are more often technical terms.
    generic_shared: float  # The number of shared generic words.
    missing: float  # The number of specific keywords that the quotation lacks.
    missing_but_known: float  # The weight of the missing keywords that another candidate of this project has.
    other_error: float  # Whether the prompt names errors, and the quotation has none of them.
    other_cause: float  # Whether the prompt asks "why" with a keyword that the quotation lacks.
    same_trouble: float  # If the prompt reports a fault, the weight of the keywords in the earlier prompt.
    same_project: float
    looks_back: float
    by_analogy: float
    wants_new: float
    wants_fact: float
    yes_or_no: float


def featured_candidates(scope: RecallScope, prompt: str) -> Iterator[tuple[MatchFeatures, RecallCandidate]]:
    """Each candidate that shares enough with the prompt to be worth scoring."""
    prompt, named = without_project(scope, as_typed(prompt))
    keywords = keywords_in(scope.db, prompt)
    if sum(one.weight for one in keywords if one.messages) < 2 * GENERIC_WEIGHT:
        return
    candidates = candidates_for(scope._replace(project=named) if named else scope, keywords)
    local = [one for one in candidates if one.same_project]
    least = _MIN_SHARE_OF_BEST * max((sum(one.matches.values()) for one in local), default=0)
    intent, by_sentence = intent_of(prompt), [set(content_words(one)) for one in sentences(prompt)]
    specific = [one for one in keywords if not vocabulary.is_generic(one.word)]
    for candidate in candidates:
        shared = sum(candidate.matches.values())
        if shared < least:
            continue
        is_covered = shared >= _MIN_SHARED and _coverage(candidate, keywords, by_sentence) >= _MIN_COVERAGE
        if is_covered or _shares_a_phrase(prompt, candidate.text):
            others = [one for one in local if one is not candidate]
            yield _features(prompt, intent, specific, candidate, others), candidate


def _features(
    prompt: str, intent: Intent, specific: list[Keyword], candidate: RecallCandidate, others: list[RecallCandidate]
) -> MatchFeatures:
    matches = candidate.matches
    shared = {one.word for one in specific if one.word in matches}
    missing = [one for one in specific if one.word not in matches]
    # A subject that was discussed several times must not compete with itself.
    rivals = [one for one in others if len(shared) < _SAME_SUBJECT_WORDS or not shared <= one.matches.keys()]
    known = {word for one in others for word in one.matches}
    errors = _ERROR_NAME.findall(prompt)
    return MatchFeatures(
        distinctive=log1p(sum(matches[word] / (1 + sum(word in one.matches for one in rivals)) for word in matches)),
        in_answer=log1p(sum(candidate.answer.matches.values())),
        same_question=_repeated_share(candidate.asked),
        rare_shared=log1p(sum(matches.get(one.word, 0) for one in specific if one.is_rare)),
        long_shared=log1p(sum(len(word) >= _LONG_WORD for word in shared)),
        generic_shared=log1p(len(matches) - len(shared)),
        missing=log1p(len(missing)),
        missing_but_known=log1p(sum(one.weight for one in missing if one.word in known)),
        other_error=bool(errors) and not any(error in candidate.text for error in errors),
        other_cause=intent.wants_cause and bool(missing),
        same_trouble=intent.trouble * log1p(sum(candidate.asked.matches.values())),
        same_project=candidate.same_project,
        looks_back=intent.looks_back,
        by_analogy=intent.by_analogy,
        wants_new=intent.wants_new,
        wants_fact=intent.wants_fact,
        yes_or_no=intent.yes_or_no,
    )


def _coverage(candidate: RecallCandidate, keywords: list[Keyword], by_sentence: list[set[str]]) -> float:
    """The matched share of the prompt, or of its best sentence, since the rest may be a paste or another topic."""
    shares = [sum(candidate.matches.values()) / sum(one.weight for one in keywords)]
    for words in by_sentence:
        own = [one for one in keywords if one.word in words]
        if (shared := sum(candidate.matches.get(one.word, 0) for one in own)) >= _MIN_SENTENCE_WEIGHT:
            shares.append(_SENTENCE_DISCOUNT * shared / sum(one.weight for one in own))
    return max(shares)


def _shares_a_phrase(prompt: str, text: str) -> bool:
    """Whether both have the same four words in a row, as with a pasted error. At most two may be stop words."""
    shared = _four_word_runs(prompt) & _four_word_runs(text)
    return any(sum(word in vocabulary.STOP_WORDS for word in run) <= 2 for run in shared)


def _four_word_runs(text: str) -> set[tuple[str, ...]]:
    words = WORD.findall(text.lower())
    return set(zip(words, words[1:], words[2:], words[3:], strict=False))


def _repeated_share(asked: Passage) -> float:
    own = sum(GENERIC_WEIGHT if vocabulary.is_generic(word) else 1 for word in set(content_words(asked.text)))
    return min(sum(asked.matches.values()) / max(own, 1), 1)
