"""Questions and search by meaning at 100,000 exchanges, with random vectors in place of real ones."""

import random
from collections.abc import Iterator
from functools import partial
from unittest import mock

from bench import search, steps, tools
from bench.corpus.material import Text
from bench.harness import Bench
from bench.results import Cost, Measurement, Result, Target
from fixtures import embedding_model
from fixtures.home import Home

SLOW = True
_TURNS = 20
_START_UP = "start-up, as of `snapshots --limit 1`"
QUESTIONS = (
    "why does the context manager swallow my exception",
    "how did we make the generator yield a dictionary of attributes",
    "is the object a class or a function or a module",
)


def run(bench: Bench) -> Iterator[Result]:
    bench.clear()
    home, hansard, conversations = bench.home, tools.Hansard(bench), max(round(bench.size * 10), 1)
    for number in range(conversations):
        write_conversation(home, number)
    hansard.run("import")
    # With an option, a search loads the option parser, as the command that it is compared with does.
    commands = {_START_UP: ("snapshots", "--limit", "1")} | {one: ("search", "--limit=20", one) for one in QUESTIONS}
    commands |= {f"without options: {one}": ("search", one) for one in QUESTIONS}
    if embedding_model.is_installed():
        fill_with_random_vectors(home, store=str(hansard.store))
        commands |= {f"--meaning {one}": ("search", "--meaning", one) for one in QUESTIONS}
    costs = steps.in_turns({name: partial(hansard.run, *words) for name, words in commands.items()}, 5)
    yield from (Measurement(name, "hansard", cost) for name, cost in costs.items())
    slowest = max(costs[one].wall for one in QUESTIONS)
    yield Target("slowest question, over start-up", (slowest - costs[_START_UP].wall) * 1000, 100, " ms")
    by_meaning: list[Cost] = [cost for name, cost in costs.items() if name.startswith("--meaning")]
    slowest_by_meaning = max((cost.wall for cost in by_meaning), default=None)
    yield Target(f"slowest search by meaning, of {conversations * _TURNS:,} exchanges", slowest_by_meaning, 1, " s")


def write_conversation(home: Home, number: int) -> None:
    text = Text(number)
    id, records, parent = text.uuid(), [], None
    for role, length in [("user", 20), ("assistant", 70)] * _TURNS:
        message = {"role": role, "content": [{"type": "text", "text": text.prose(length)}]}
        record = {"type": role, "uuid": text.uuid(), "parentUuid": parent, "sessionId": id, "message": message}
        records.append(record | {"cwd": "/work/app", "timestamp": "2026-01-05T09:00:00Z"})
        parent = record["uuid"]
    home.write_jsonl(f".claude/projects/-work-app/{id}.jsonl", records)


def fill_with_random_vectors(home: Home, store: str) -> None:
    """Embedding this much would take many minutes, and a search takes as long whatever the vectors are."""
    import numpy as np

    meaning = search.meaning_in(home, store)
    vectors = np.random.default_rng(0).normal(size=(1_000, 384)).astype(np.float32)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    choose = random.Random(0).choice
    with mock.patch("memory.meaning.model.EmbeddingModel.embed", lambda self, text: choose(vectors)):
        meaning.catch_up(lambda done, total: None)
