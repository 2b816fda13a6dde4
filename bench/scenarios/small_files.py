"""A home of 50,000 small files."""

from collections.abc import Iterator

from bench import corpus, steps, tools
from bench.harness import Bench
from bench.results import Result

SLOW = True


def run(bench: Bench) -> Iterator[Result]:
    home = bench.start(corpus.small_files)
    everyone = tools.everyone(bench)
    yield from steps.first_backup(everyone, time_limit=1)
    yield from steps.idle(everyone)
    yield from steps.growth(everyone, 5, lambda step: corpus.grow(home, step))
    ours = {"in place": lambda: steps.restore_after_wipe(bench, tools.Hansard(bench))}
    yield from steps.restores("restore of files alone", ours, steps.rivals_restores(bench, everyone), 1)
