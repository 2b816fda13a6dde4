"""`python -m bench.recall.fit`: the weights for memory/recall/prompt.py, from the tuning part alone."""

import math
import os
import tempfile
from pathlib import Path

from backup.capture import BackupOptions, back_up
from backup.context import Context
from bench.recall import prompts, write_history
from fixtures.home import Home
from memory.index.database import open_index
from memory.recall.prompt import MatchFeatures, featured_candidates
from memory.recall.scope import Scope
from memory.replay import index_folder, replay

RIDGE = 0.5


def fitted(samples: list[tuple[list[float], bool]]) -> list[float]:
    """Logistic regression, one coordinate at a time. The first weight is the intercept."""
    weights, sums = [0.0] * len(samples[0][0]), [0.0] * len(samples)
    for _ in range(3000):
        for n, weight in enumerate(weights):
            chances = [1 / (1 + math.exp(-total)) for total in sums]
            slope = sum((label - chance) * row[n] for (row, label), chance in zip(samples, chances, strict=True))
            step = (slope - RIDGE * weight * bool(n)) / (sum(row[n] ** 2 for row, _ in samples) / 4 + RIDGE)
            weights[n] += step
            sums = [total + step * row[n] for total, (row, _) in zip(sums, samples, strict=True)]
    return weights


def main(home: Home) -> None:
    write_history(home)
    environment = home.env()
    os.environ.clear()
    os.environ.update(environment)
    context = Context.load()
    back_up(context, BackupOptions())
    replay(context)
    db = open_index(index_folder(context))
    samples = [
        ([1, *features], bool(prompt.answer and exchange.reply.startswith(prompt.answer)))
        for prompt in prompts("tuning")
        for features, exchange, *_ in featured_candidates(
            Scope(db, str(home.path / "work" / prompt.project), "new"), prompt.text
        )
    ]
    db.close()
    intercept, *weights = (round(weight, 1) for weight in fitted(samples))
    print(MatchFeatures(*weights), "even odds at", -intercept)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Home(Path(scratch).resolve() / "ada"))
