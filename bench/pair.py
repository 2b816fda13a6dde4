"""Two machines of different users that sync through a folder, and what a sync between them costs."""

import os
import statistics
import sys
from collections.abc import Iterator
from pathlib import Path

from bench import corpus, steps, tools
from bench.harness import Bench
from bench.results import BenchError, Cost, Measurement, Result, Target
from fixtures.agents import minimax_code
from fixtures.home import Home

_STEPS = 10  # the corpus begins four new conversations in every ten
_STRETCH = 25
# In one process, since starting thousands would take most of the time and none of it is measured.
_AGEING = """
import os, sys
from bench import corpus
from fixtures.home import Home
from hansard.main import run
start, stop, stretch = map(int, sys.argv[1:4])
homes = [Home(path) for path in sys.argv[4:]]
for step in range(start, stop):
    home = homes[(step - start) // stretch % 2]
    os.environ.update(home.env())
    if (step - start) % stretch:
        corpus.grow(home, step, size=1)
    assert run(["sync", "--yes"]) == 0
"""


class Pair:
    """The desktop starts empty and gets all that the laptop has, with every path mapped."""

    def __init__(self, bench: Bench, megabytes: float) -> None:
        self._bench, self._remote, self._step = bench, bench.work / "remote", 0
        self._laptop, self._desktop = bench.start(corpus.text, megabytes), Home(bench.work / "another-user")
        # The backups to compare with go to a store of their own, so that both get the very same step.
        self._plain = tools.Hansard(bench, "plain")
        minimax_code.first_start(self._desktop)
        for number in range(20):
            for home in (self._laptop, self._desktop):
                (home.path / f"work/project-{number}").mkdir(parents=True, exist_ok=True)
        key = bench.work / "key.txt"
        self._run(self._laptop, "remote", "add", "nas", self._remote)
        self._run(self._laptop, "key", "export", "--output", key)
        self._run(self._desktop, "remote", "add", "nas", self._remote, "--key", key)
        self._settle()

    def age(self, syncs: int) -> None:
        """The user changes seats every few syncs. The first at a seat brings what is new, and the others send work."""
        start, self._step = self._step, self._step + syncs
        numbers, homes = map(str, (start, self._step, _STRETCH)), (self._laptop.path, self._desktop.path)
        env = {"PYTHONPATH": str(Path(__file__).parents[1])}
        self._bench.measure(sys.executable, "-c", _AGEING, *numbers, *homes, env=env)
        self._sync(self._desktop)
        self._settle()

    def measure(self, when: str = "") -> Iterator[Result]:
        self._plain.backup()
        os.sync()
        yield from self._idle(when)
        yield from self._growth(when)

    def _idle(self, when: str) -> Iterator[Result]:
        before = self._remote_files()
        runs = {"backup": self._plain.backup, "sync": lambda: self._sync(self._laptop)}
        costs = steps.in_turns(runs | {"sync of the other machine": lambda: self._sync(self._desktop)}, rounds=5)
        for name, cost in costs.items():
            yield Measurement(f"idle {name}, median of 5", "hansard", cost)
        backup, *syncs = (cost.wall for cost in costs.values())
        yield Target(f"idle sync against an idle backup{when}", max(syncs) / backup, 2)
        touched = before.items() ^ self._remote_files().items()
        yield Target(f"idle sync, written to the remote{when}", len(dict(touched)), 0, " files")

    def _growth(self, when: str) -> Iterator[Result]:
        stored, sent, rounds = -self._plain.stored_bytes(), 0, []
        for _ in range(_STEPS):
            before = self._remote_files()
            corpus.grow(self._laptop, self._step)
            self._step += 1
            rounds.append((self._plain.backup(), self._sync(self._laptop), self._sync(self._desktop)))
            sent += sum(size for _, (size, _) in self._remote_files().items() - before.items())
        stored += self._plain.stored_bytes()
        self._check_agreement()
        backups, *sides = zip(*rounds, strict=True)
        yield Measurement(f"growth step, backup, median of {_STEPS}", "hansard", Cost.typical(backups), stored)
        for side, costs, size in zip(("sender", "receiver"), sides, (None, sent), strict=True):
            yield Measurement(f"growth step, sync of the {side}", "hansard", Cost.typical(costs), size)
            ratios = (cost.wall / backup.wall for cost, backup in zip(costs, backups, strict=True))
            yield Target(f"the {side}'s sync against that step's backup{when}", statistics.median(ratios), 3)
        yield Target(f"written to the remote against what the backup stored{when}", sent / stored, 2.5)

    def _settle(self) -> None:
        for home in (self._laptop, self._desktop, self._laptop):
            self._sync(home)
        self._check_agreement()

    def _check_agreement(self) -> None:
        if _outline(self._laptop) != _outline(self._desktop):
            raise BenchError("after a sync, the two machines do not have the same")

    def _sync(self, home: Home) -> Cost:
        return self._run(home, "sync", "--yes")

    def _run(self, home: Home, *arguments: str | Path) -> Cost:
        return self._bench.measure(self._plain.program, *arguments, env=home.env(), cwd=home.path)

    def _remote_files(self) -> dict[Path, tuple[int, int]]:
        found = {path: path.stat() for path in self._remote.rglob("*") if path.is_file()}
        return {path: (status.st_size, status.st_mtime_ns) for path, status in found.items()}


def _outline(home: Home) -> tuple[list[int], bytes]:
    """What two homes have alike whatever their paths: how many lines each transcript has, and the memory that grows."""
    transcripts = (path for folder in corpus.AGENT_FOLDERS for path in (home.path / folder).rglob("*.jsonl"))
    return sorted(path.read_bytes().count(b"\n") for path in transcripts), home.read(".minimax/memory/user.md")
