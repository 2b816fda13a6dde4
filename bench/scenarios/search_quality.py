"""How often a question, typed into search, puts the exchange with its answer first or in the top five."""

from collections.abc import Iterator
from contextlib import closing

from bench import recall, search, tools
from bench.harness import Bench
from bench.results import BenchError, Result, Target
from fixtures import embedding_model

_PARTS = {"history": ("tuning", "reworded", "paraphrased"), "held-out": ("held-out",)}
# The least percentages that must come first and in the top five, by part and by whether meaning is used.
_TARGETS = {("tuning", False): (88, 96), ("tuning", True): (93, 99), ("paraphrased", True): (0, 80)}


def run(bench: Bench) -> Iterator[Result]:
    bench.clear()
    hansard = tools.Hansard(bench)
    for history, parts in _PARTS.items():
        recall.write_history(bench.home, history)
        hansard.run("import")
        if meaning := search.meaning_in(bench.home, str(hansard.store)) if embedding_model.is_installed() else None:
            meaning.catch_up(lambda done, total: None)
        with closing(recall.index_of(bench.home)) as db:
            if any(search.shared_words(db, prompt) for prompt in search.answerable("paraphrased")):
                raise BenchError("a paraphrased prompt has a telling word in common with its answer")
            for part in parts:
                yield from _targets(part, False, search.score(db, part))
                yield from _targets(part, True, meaning and search.score(db, part, meaning))


def _targets(part: str, by_meaning: bool, score: search.SearchScore | None) -> Iterator[Target]:
    """A part without a target gets a limit of 100%."""
    name = f"{part} ({len(search.answerable(part))}), by {'meaning' if by_meaning else 'words'}"
    first, top_five = _TARGETS.get((part, by_meaning), (0, 0))
    yield Target(f"{name}: not first", score and 100 - score.first, 100 - first, "%")
    yield Target(f"{name}: not in the top five", score and 100 - score.top_five, 100 - top_five, "%")
