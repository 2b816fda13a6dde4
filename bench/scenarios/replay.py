"""Building the index, catching it up, and asking it."""

import sys
from collections.abc import Iterator
from functools import partial

from bench import corpus, steps, tools
from bench.harness import Bench
from bench.results import Cost, Measurement, Result, Target

_PARSE = """
import json, pathlib
for path in pathlib.Path.home().rglob("*.jsonl"):
    with path.open("rb") as file:
        for line in file:
            json.loads(line)
"""
_START_UP = "start-up, as of `snapshots --limit 1`"
_TIMES = 9
_QUERIES = ("the", "self", "context manager", "parseArgs", "os.path", '"raise ValueError"', "nosuchword")


def run(bench: Bench) -> Iterator[Result]:
    home = bench.start(corpus.text)
    hansard = tools.Hansard(bench)
    hansard.backup()

    def parse_all() -> Cost:
        steps.warm(home.path)
        return bench.measure(sys.executable, "-I", "-c", _PARSE)

    parse, full = steps.in_turns({"parse": parse_all, "replay": lambda: hansard.run("replay", "--rebuild")}).values()
    yield Measurement(f"parse every transcript, median of {steps.ROUNDS}", "json.loads", parse)
    yield Measurement(f"full replay, median of {steps.ROUNDS}", "hansard", full)
    yield Target("full replay, against json.loads", full.wall / parse.wall, 2.5)
    yield Target("full replay, memory", full.peak_mb, 400, " MB")

    caught_up = []
    for step in range(_TIMES):
        corpus.grow(home, step)
        hansard.backup()
        caught_up.append(hansard.run("replay"))
    yield Measurement("catch up on a growth step", "hansard", Cost.typical(caught_up))
    yield Target("catch up on a growth step", Cost.typical(caught_up).wall, max(full.wall / 100, 0.3), " s")

    # With an option, a search loads the option parser, as the command that it is compared with does.
    searches = {f"search {query}": ("search", "--limit=20", query) for query in _QUERIES}
    commands = {_START_UP: ("snapshots", "--limit", "1"), **searches}
    commands |= {name: (name,) for name in ("conversations", "usage")}
    costs = steps.in_turns({name: partial(hansard.run, *words) for name, words in commands.items()}, _TIMES)
    yield from (Measurement(name, "hansard", cost) for name, cost in costs.items())
    slowest = max(costs[name].wall for name in searches)
    yield Target("slowest search, over start-up", (slowest - costs[_START_UP].wall) * 1000, 100, " ms")
