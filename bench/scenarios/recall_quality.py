"""How often prompt recall finds the answer, and how often it speaks when there is none."""

from collections.abc import Iterator
from contextlib import closing

from bench import recall, tools
from bench.harness import Bench
from bench.results import Result, Target


def run(bench: Bench) -> Iterator[Result]:
    bench.clear()
    for history, parts in recall.PARTS.items():
        recall.write_history(bench.home, history)
        tools.Hansard(bench).run("import")
        with closing(recall.index_of(bench.home)) as db:
            for part in parts:
                answerable, others, missed, noisy = recall.score(db, bench.home, part)
                yield Target(f"{part}: answers missed, of {answerable}", 100 * len(missed) / answerable, 15, "%")
                yield Target(f"{part}: others not met with silence, of {others}", 100 * len(noisy) / others, 5, "%")
