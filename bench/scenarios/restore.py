"""Restores of everything, and of files alone. Hansard merges rows, where the others write the database as a file."""

from collections.abc import Iterator
from functools import partial

from bench import corpus, steps, tools
from bench.harness import Bench
from bench.results import Result

_WITHOUT_ROWS = {"claude-code": ".claude", "codex": ".codex"}


def run(bench: Bench) -> Iterator[Result]:
    bench.start(corpus.text)
    everyone = tools.everyone(bench)
    steps.back_up_once(everyone)
    hansard = tools.Hansard(bench)
    ours = {
        "in place": partial(steps.restore_after_wipe, bench, hansard),
        "to a target": partial(steps.restore_to_target, bench, hansard),
    }
    yield from steps.restores("restore with rows", ours, steps.rivals_restores(bench, everyone), 1.25)
    ours = {"in place": partial(steps.restore_after_wipe, bench, hansard, _WITHOUT_ROWS)}
    rivals = steps.rivals_restores(bench, everyone, *_WITHOUT_ROWS.values())
    yield from steps.restores("restore of files alone", ours, rivals, 1)
