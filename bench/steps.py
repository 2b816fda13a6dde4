"""The measurements that several scenarios make, each with its targets."""

import hashlib
import os
import shutil
import sqlite3
import statistics
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path

from bench import corpus
from bench.harness import Bench
from bench.results import BenchError, Cost, Measurement, Result, Target
from bench.tools import Hansard, Rival, Tool
from fixtures.agents import minimax_code, opencode
from fixtures.home import Home

ROUNDS = 3
# In one process, since starting thousands would take most of the time and none of it is measured.
_AGEING = """
import sys
from bench import corpus
from fixtures.home import Home
from hansard.main import run
home, start, stop, remote = sys.argv[1:]
for step in range(int(start), int(stop)):
    corpus.grow(Home(home), step, size=1)
    assert run(["backup"]) == 0
    assert not remote or run(["push", remote]) == 0
"""


def against(other: str, what: str, figures: Mapping[str, float], limit: float) -> Target:
    """Hansard's figure as a multiple of another tool's."""
    return Target(f"{what} against {other}", figures["hansard"] / figures[other] if other in figures else None, limit)


def in_turns(runs: Mapping[str, Callable[[], Cost]], rounds: int = ROUNDS) -> dict[str, Cost]:
    """The typical cost of each. They take turns, so that noise hits them alike."""
    costs = [{name: run() for name, run in runs.items()} for _ in range(rounds)]
    return {name: Cost.typical(each[name] for each in costs) for name in runs}


def warm(folder: Path) -> None:
    """Read everything once, so that no tool pays for a cold cache that the next one finds warm."""
    for parent, _, names in os.walk(folder):
        for name in names:
            _read(Path(parent, name))


def _read(path: Path) -> None:
    with open(path, "rb", buffering=0) as file:
        while file.read(1 << 20):
            pass


def first_backup(tools: Sequence[Tool], *, time_limit: float = 0.8, size_limit: float = 1) -> Iterator[Result]:
    def afresh(tool: Tool) -> Cost:
        tool.start_over()
        os.sync()
        warm(tool.bench.home.path)
        return tool.backup()

    costs = in_turns({tool.name: partial(afresh, tool) for tool in tools})
    walls, sizes = {name: cost.wall for name, cost in costs.items()}, {one.name: one.stored_bytes() for one in tools}
    for name, cost in costs.items():
        yield Measurement(f"first backup, median of {ROUNDS}", name, cost, sizes[name])
    yield against("restic", "first backup, time", walls, time_limit)
    yield against("restic", "first backup, size", sizes, size_limit)
    if "tar" in walls:
        yield against("tar", "first backup, time", walls, 2)


def back_up_once(tools: Sequence[Tool]) -> None:
    for tool in tools:
        tool.backup()
    os.sync()


def repeat(
    what: str, tools: Sequence[Tool], times: int, change: Callable[[int], object]
) -> tuple[dict[str, list[Cost]], list[Measurement]]:
    """Change the home and back it up, again and again. The tools take turns, so that noise hits them alike."""
    before = {tool.name: tool.stored_bytes() for tool in tools}
    costs: dict[str, list[Cost]] = {tool.name: [] for tool in tools}
    databases = [tools[0].bench.home.path / agent.DATABASE for agent in (minimax_code, opencode)]
    for step in range(times):
        change(step)
        for tool in tools:
            for database in filter(Path.exists, databases):  # borg drops from the cache what it has read
                _read(database)
            costs[tool.name].append(tool.backup())
    label = f"{what}, median of {times}"
    added = {tool.name: tool.stored_bytes() - before[tool.name] for tool in tools}
    return costs, [Measurement(label, name, Cost.typical(costs[name]), added[name]) for name in costs]


def idle(tools: Sequence[Tool]) -> Iterator[Result]:
    _, measured = repeat("idle run", tools, 5, lambda step: None)
    yield from measured
    yield against("restic", "idle run, time", {each.tool: each.cost.wall for each in measured}, 0.5)
    yield Target("idle run, stored", measured[0].stored_bytes, 0, " bytes")


def growth(tools: Sequence[Tool], times: int, change: Callable[[int], object]) -> Iterator[Result]:
    costs, measured = repeat("growth step", tools, times, change)
    yield from measured
    ratios = [ours.wall / theirs.wall for ours, theirs in zip(costs["hansard"], costs.get("restic", []), strict=False)]
    yield Target("median step, time against restic", statistics.median(ratios) if ratios else None, 0.6)
    yield Target("worst step, time against restic", max(ratios, default=None), 0.6)
    yield against("restic", "store growth", {each.tool: each.stored_bytes or 0 for each in measured}, 1 / 8)


def age(bench: Bench, hansard: Hansard, numbers: range, push_to: str = "") -> None:
    """Take a small snapshot for each of these steps."""
    env = {"HANSARD_STORE": str(hansard.store), "PYTHONPATH": str(Path(__file__).parents[1])}
    bench.measure(
        sys.executable, "-c", _AGEING, bench.home.path, str(numbers.start), str(numbers.stop), push_to, env=env
    )


def restores(
    what: str, ours: Mapping[str, Callable[[], Cost]], rivals: Mapping[str, Callable[[], Cost]], limit: float
) -> Iterator[Result]:
    """Each of Hansard's ways to restore something, by name, against restic's one."""
    costs = in_turns({**ours, **rivals})
    theirs = {name: costs[name].wall for name in rivals}
    yield from (Measurement(f"{what}, median of {ROUNDS}", name, costs[name]) for name in rivals)
    for way in ours:
        yield Measurement(f"{what} {way}, median of {ROUNDS}", "hansard", costs[way])
        yield against("restic", f"{what} {way}, time", {**theirs, "hansard": costs[way].wall}, limit)


def restore_after_wipe(bench: Bench, hansard: Hansard, sources: Mapping[str, str] = {}) -> Cost:
    """Wipe the agents' folders and restore them, or only those of `sources`, which gives each one's folder."""
    home = bench.home
    before = _fingerprint(home)
    home.wipe(*sources.values() or corpus.AGENT_FOLDERS)
    if not sources:
        minimax_code.first_start(home)  # its rows merge only into a database that it has made itself
    os.sync()
    warm(hansard.store)
    cost = hansard.run("restore", "--yes", *(f"--source={source}" for source in sources))
    _check_restored(before, home)
    return cost


def restore_to_target(bench: Bench, hansard: Hansard) -> Cost:
    target = bench.work / "restored"
    os.sync()
    warm(hansard.store)
    cost = hansard.run("restore", "--yes", "--target", target)
    _check_restored(_fingerprint(bench.home), Home(target))
    shutil.rmtree(target)
    return cost


def rivals_restores(bench: Bench, tools: Sequence[Tool], *folders: str) -> dict[str, Callable[[], Cost]]:
    """For each other tool, a restore of these of the home's folders, or of all."""

    def restore(rival: Rival) -> Cost:
        target = bench.work / "restored"
        target.mkdir()
        os.sync()
        warm(rival.store)
        cost = rival.restore(target, *folders)
        if missing := [folder for folder in folders if not (target / folder).exists()]:
            raise BenchError(f"{rival.name} did not restore {missing[0]}")
        shutil.rmtree(target)
        return cost

    return {tool.name: partial(restore, tool) for tool in tools if isinstance(tool, Rival)}


def _check_restored(before: Mapping[str, object], home: Home) -> None:
    after = _fingerprint(home)
    if wrong := sorted(name for name in before if before[name] != after.get(name)):
        raise BenchError(f"the restore lost or changed {len(wrong)} of {len(before)} things, such as {wrong[0]}")


def _fingerprint(home: Home) -> dict[str, object]:
    found: dict[str, object] = {}
    for folder in corpus.AGENT_FOLDERS:
        for path in (home.path / folder).rglob("*"):
            if path.suffix in {".jsonl", ".json", ".md"}:
                with path.open("rb") as file:
                    found[home.relative(path)] = hashlib.file_digest(file, "sha256").digest()
    with closing(sqlite3.connect(home.path / minimax_code.DATABASE)) as db:
        totals = "SELECT session_id, count(*), sum(length(data_json)) FROM local_runtime_message_rows GROUP BY 1"
        return found | {f"the rows of {session}": rest for session, *rest in db.execute(totals)}
