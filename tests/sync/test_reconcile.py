"""Machines that change one memory and see each other's versions late, and in any order, end up with one text."""

import os
import random
from types import SimpleNamespace

import pytest

from backup.store import Item, Kind, Store
from backup.store.chunks import digest_of
from backup.store.lineage import DELETED, PastText, edited
from restore.memories.ancestry import EditGraph, TextVersion
from restore.memories.reconcile import Reconciler

START = b"".join(b"setting %d: 0\n\n" % number for number in range(4))


class Copy:
    """One machine's versions of the memory, as a store would give them."""

    def __init__(self, texts, history=()):
        self.texts, self.history = texts, list(history)
        self.store = SimpleNamespace(objects=SimpleNamespace(read=texts.get))

    def past(self):
        return self.history

    @property
    def version(self):
        return TextVersion.of(self.store, self.history[-1])

    @property
    def text(self):
        return None if self.version.is_deletion else self.version.read()

    def keep(self, lineage, text):
        self.texts[lineage.content] = text or b""
        item = Item(Kind.MEMORY, "agent", "data", "/home", "memory.md", lineage=lineage)
        self.history.append(PastText(item, lineage, lineage.content))

    def change(self, text):
        if not self.history or text != self.text:
            after = self.version.lineage.edits if self.history else ()
            self.keep(edited(DELETED if text is None else digest_of(text), after), text)

    def sync(self, git, others):
        """Returns the versions that conflict."""
        reconciler = Reconciler(git, EditGraph([self, *others]))
        result, conflicts = reconciler.reconcile(self.version, [other.version for other in others])
        if result.lineage != self.version.lineage:
            self.keep(result.lineage, result.read())
        return conflicts


@pytest.fixture(scope="module")
def git(tmp_path_factory):
    with Store.open_or_create(tmp_path_factory.mktemp("reconcile") / "store") as store:
        return store.git


def play(git, seed, change):
    """Random changes and syncs, and then rounds of syncs. Returns the machines, and their conflicts."""
    draw, texts = random.Random(seed), {}
    machines = [Copy(texts) for _ in range(3)]
    for machine in machines:
        machine.change(START)
    known = {(one, other): 1 for one in machines for other in machines}
    for step in range(24):
        machine = draw.choice(machines)
        if draw.random() < 0.5:
            machine.change(change(draw, machine, b"%d" % step))
            continue
        others = [other for other in machines if other is not machine]
        for other in others:
            known[machine, other] = draw.randint(known[machine, other], len(other.history))
        # A machine's snapshots reach a remote only along with the others' that it has taken in.
        for other in others:
            known[machine, other] = max(known[machine, other], *(known[one, other] for one in others))
        machine.sync(git, [Copy(texts, other.history[: known[machine, other]]) for other in others])

    def everyone_syncs():
        return [machine.sync(git, [other for other in machines if other is not machine]) for machine in machines]

    everyone_syncs()
    everyone_syncs()
    before = [machine.text for machine in machines]
    conflicts = everyone_syncs()
    assert [machine.text for machine in machines] == before, f"seed {seed}"
    return machines, conflicts


SEEDS = range(int(os.environ.get("HANSARD_TEST_RUNS", "25")))


def test_additions_never_conflict_and_each_appears_once(git):
    for seed in SEEDS:
        added = []

        def append(draw, machine, step, added=added):
            added.append(b"- note " + step)
            return machine.text + added[-1] + b"\n"

        machines, conflicts = play(git, seed, append)
        assert not any(conflicts) and len({machine.text for machine in machines}) == 1, f"seed {seed}"
        assert sorted(machines[0].text.removeprefix(START).splitlines()) == sorted(added), f"seed {seed}"


def test_whatever_differs_in_the_end_is_a_conflict_on_both_sides(git):
    def anything(draw, machine, step):
        text, number = machine.text or START, b"setting %d:" % draw.randrange(4)
        edit = b"".join(
            b"%s %s\n" % (number, step) if line.startswith(number) else line for line in text.splitlines(True)
        )
        earlier = machine.texts[draw.choice(machine.history).lineage.content] or START
        return draw.choice([edit, edit, text + b"- note %s\n" % step, earlier, None])

    for seed in SEEDS:
        machines, conflicts = play(git, seed, anything)
        agree = len({machine.text for machine in machines}) == 1
        assert not any(conflicts) if agree else sum(map(bool, conflicts)) >= 2, f"seed {seed}"
