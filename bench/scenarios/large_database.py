"""An opencode database of 1 GB, in which one conversation changes."""

from collections.abc import Iterator

from bench import corpus, steps, tools
from bench.harness import Bench
from bench.results import Result

SLOW = True


def run(bench: Bench) -> Iterator[Result]:
    home = bench.start(corpus.opencode_database, bench.size * 2)
    everyone = tools.everyone(bench)
    yield from steps.first_backup(everyone, time_limit=1)
    yield from steps.idle(everyone)
    yield from steps.growth(everyone, 5, lambda step: corpus.opencode_conversation(home, 0, turns=45 + 5 * step))
