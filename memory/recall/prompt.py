"""Recall for a prompt: the earlier exchange that answers it, or silence.

The prompt's `keywords` find `candidates`, and a weighted sum of each one's `features` decides whether it is quoted.
"""

from operator import mul

from memory.index.conversations import by_number
from memory.index.schema import CONVERSATION_SHIFT, position_of
from memory.recall.candidates import RecallCandidate
from memory.recall.features import MatchFeatures, featured_candidates
from memory.recall.quoting import Quote, Recalled, cited, one_line, within_budget
from memory.recall.scope import RecallScope

# `python -m bench.recall.fit` prints the weights and the threshold.
_WEIGHTS = MatchFeatures(
    distinctive=3.87,
    in_answer=1.86,
    same_question=2.15,
    rare_shared=1.14,
    long_shared=0.94,
    generic_shared=1.47,
    missing=-1.52,
    missing_but_known=-1.0,
    other_error=-0.66,
    other_cause=-1.22,
    same_trouble=0.91,
    same_project=3.39,
    looks_back=1.87,
    by_analogy=1.13,
    wants_new=-2.7,
    wants_fact=-2.57,
    yes_or_no=-1.28,
)
_THRESHOLD = 8.64
_TIE_MARGIN = 1.0


def recall_for(scope: RecallScope, prompt: str) -> Recalled | None:
    scored = [(sum(map(mul, features, _WEIGHTS)), one) for features, one in featured_candidates(scope, prompt)]
    # Known answers are dropped after choosing. Otherwise a repeated question would get the next-best answer.
    fresh = [one for one in chosen(scored, _THRESHOLD) if one.exchange.key not in scope.told]
    return within_budget("prompt", "", [_quote(scope, one) for one in fresh])


def chosen(scored: list[tuple[float, RecallCandidate]], threshold: float) -> list[RecallCandidate]:
    """Up to two candidates that score about the best. The latest is first, as it may have overruled the others."""
    cutoff = max([threshold, *(score - _TIE_MARGIN for score, _ in scored)])
    good = sorted((one for score, one in scored if score >= cutoff), key=lambda one: -(one.exchange.time or 0))
    return list({one.exchange.key: one for one in good}.values())[:2]


def _quote(scope: RecallScope, one: RecallCandidate) -> Quote:
    exchange = one.exchange
    conversation = by_number(scope.db, exchange.number >> CONVERSATION_SHIFT)
    project = conversation.project_here
    where = f" in {one_line(project, 100)}" if project and project != scope.project else ""
    heading = cited(conversation, exchange.time, position_of(exchange.number)) + where
    return Quote(f"{heading}\nAsked: {one.asked.text}\nAnswer: {one.answer.text}", (exchange.key,))
