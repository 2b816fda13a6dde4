"""An idle sync, and one that takes a growth step to another machine, against backups."""

from collections.abc import Iterator

from bench.harness import Bench
from bench.pair import Pair
from bench.results import Result


def run(bench: Bench) -> Iterator[Result]:
    yield from Pair(bench, bench.size).measure()
