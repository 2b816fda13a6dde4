"""The same as `sync` after 2,000 syncs, with homes of a tenth of the size."""

from collections.abc import Iterator

from bench.harness import Bench
from bench.pair import Pair
from bench.results import Result

SLOW = True


def run(bench: Bench) -> Iterator[Result]:
    # A small home makes the backups that are compared with quicker, so whatever age costs weighs more.
    pair, syncs = Pair(bench, bench.size / 10), max(30, round(bench.size * 4))
    pair.age(syncs)
    yield from pair.measure(f", after {syncs} syncs")
