"""`python -m bench.recall.fit`: the weights and threshold for memory/recall/prompt.py, from the tuning part alone."""

import math
import subprocess
import sys
import tempfile
from contextlib import closing
from operator import mul
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from bench.recall import Prompt, index_of, prompts, scope_of, write_history
from fixtures.home import Home
from memory.recall.candidates import RecallCandidate
from memory.recall.features import MatchFeatures, featured_candidates
from memory.recall.prompt import chosen

RIDGE = 0.5
FOLDS = 7
# This is a little above the goal of 95%, since the patterns and word lists have seen the tuning part and so flatter it.
SILENCE = 0.955

ScoredPrompts = list[tuple[Prompt, list[tuple[float, RecallCandidate]]]]


class FeaturedPrompt(NamedTuple):
    prompt: Prompt
    candidates: list[tuple[MatchFeatures, RecallCandidate]]


def is_answer(prompt: Prompt, candidate: RecallCandidate) -> bool:
    return bool(prompt.answer and candidate.exchange.reply.startswith(prompt.answer))


def fitted(examples: list[FeaturedPrompt]) -> list[float]:
    """Logistic regression by Newton's method, one weight at a time. The first weight is the intercept."""
    labels = [is_answer(one.prompt, candidate) for one in examples for _, candidate in one.candidates]
    columns = list(zip(*(features for one in examples for features, _ in one.candidates), strict=True))
    # Centred columns hardly pull on the intercept, so the rounds converge much sooner.
    means = [fmean(column) for column in columns]
    centred = [[value - mean for value in column] for column, mean in zip(columns, means, strict=True)]
    weights, sums = [0.0] * (1 + len(columns)), [0.0] * len(labels)
    for _ in range(60):
        for n, column in enumerate([[1.0] * len(labels), *centred]):
            chances = [1 / (1 + math.exp(-total)) for total in sums]
            rows = list(zip(column, chances, labels, strict=True))
            ridge = RIDGE if n else 0
            slope = sum(value * (label - chance) for value, chance, label in rows) - ridge * weights[n]
            step = slope / (sum(value * value * chance * (1 - chance) for value, chance, _ in rows) + ridge)
            weights[n] += step
            sums = [total + step * value for total, value in zip(sums, column, strict=True)]
    return [weights[0] - sum(map(mul, weights[1:], means)), *weights[1:]]


def cross_validated(examples: list[FeaturedPrompt]) -> ScoredPrompts:
    """Scores each project's prompts with weights that were fitted on other projects."""
    projects = sorted({one.prompt.project for one in examples})
    scored = []
    for fold in range(FOLDS):
        left_out = projects[fold::FOLDS]
        intercept, *weights = fitted([one for one in examples if one.prompt.project not in left_out])
        for prompt, candidates in examples:
            if prompt.project in left_out:
                scores = [(intercept + sum(map(mul, features, weights)), one) for features, one in candidates]
                scored.append((prompt, scores))
    return scored


def found_and_silent(scored: ScoredPrompts, threshold: float) -> tuple[float, float]:
    quoted = [(prompt, chosen(scores, threshold)) for prompt, scores in scored]
    found = fmean(any(is_answer(prompt, one) for one in quotes) for prompt, quotes in quoted if prompt.answer)
    return found, fmean(not quotes for prompt, quotes in quoted if not prompt.answer)


def main(home: Home) -> None:
    write_history(home)
    subprocess.run([sys.executable, "-m", "hansard", "import"], env=home.env(), check=True, capture_output=True)
    with closing(index_of(home)) as db:
        examples = [
            FeaturedPrompt(prompt, list(featured_candidates(scope_of(db, home, prompt), prompt.text)))
            for prompt in (*prompts("tuning"), *prompts("tuning-elsewhere"))
        ]
    scored = cross_validated(examples)
    rates = {tenths / 10: found_and_silent(scored, tenths / 10) for tenths in range(-10, 31)}
    threshold = min(one for one, (_, silent) in rates.items() if silent >= SILENCE)
    for one, (found, silent) in rates.items():
        if abs(one - threshold) <= 1:
            print(f"cross-validated at log odds {one:4}: {found:.1%} found, {silent:.1%} silent")
    intercept, *weights = fitted(examples)
    print("_WEIGHTS =", MatchFeatures(*(round(weight, 2) for weight in weights)))
    print("_THRESHOLD =", round(threshold - intercept, 2))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Home(Path(scratch).resolve() / "ada"))
