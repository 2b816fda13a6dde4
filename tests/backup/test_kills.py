"""`kill -9` at seeded points leaves a store that verifies, and a next run that succeeds and loses nothing.

HANSARD_TEST_KILLS sets how many, and HANSARD_TEST_SEED which. A point is one of the run's system calls, as Python's
audit events tell them, and a delay after it, which lands in whatever git was started.
"""

import itertools
import os
import random
import shutil
import time

import pytest

from backup.files import remove_tree
from backup.store import upkeep
from fixtures import story
from fixtures.agents import codex, opencode
from fixtures.script import Turn
from hansard.main import run
from tests.backup.status.support import found
from tests.killing import MAY_FORK, run_in_child
from tests.offload.support import OFFLOAD, WITH_SIDE_FILES, files_of, talk
from tests.offsite import LOG, all_that_is_at, bare_repository, export_key, other_home, save, say, transcript
from tests.support import MEMORY, git, lines, stored_files

KILLS = int(os.environ.get("HANSARD_TEST_KILLS", 8))
SEED = os.environ.get("HANSARD_TEST_SEED", "0")
FORGET = ("forget", "--conversation", "leaky-one", "--yes")

pytestmark = MAY_FORK


def survive(hansard, top, name, kills, work, check, first="", within=None):
    """Kill `work` so many times, each from the same start: `within` so many events of the one that names `first`."""
    shutil.copytree(top, start := top.with_name(f"{top.name}-start"), symlinks=True)

    def reset():
        remove_tree(top)
        shutil.copytree(start, top, symlinks=True)

    spans = [later - earlier for earlier, later in itertools.pairwise(run_in_child(work, first=first))][:within]
    rng, done = random.Random(f"{SEED} {name}"), 0
    while done < kills:
        reset()
        # Half of them just before a call, and half at a moment, most of which git spends.
        (point,) = rng.choices(range(len(spans)), spans if done % 2 else None)
        delay, alone = rng.random() * spans[point] if done % 2 else 0, rng.random() < 0.25
        print(f"{name}: killing at event {point} of {len(spans)}, plus {delay:.4f} s, {alone=}")
        if run_in_child(work, point, delay, alone=alone, first=first) is None:
            done += 1
            if alone:
                time.sleep(0.3)  # for a git of the dead run to finish its push
            hansard("verify")
            check()
            hansard("verify")
            git(hansard, "fsck", "--strict", "--no-dangling")


def share(parts, part=0):
    """Of a quarter of the kills."""
    return (KILLS // 4 + parts - 1 - part) // parts


@pytest.fixture
def lived_in(home, hansard, monkeypatch):
    monkeypatch.setattr("backup.remotes.layout.PART_SIZE", 20_000)
    opencode.add_conversation(home, story.projects(home)[1], [Turn("harmless rows", "Yes")])
    home.write(MEMORY, "Answer briefly.")
    home.write(transcript("large"), lines(1000))
    save(hansard, "leaky-one", "swordfish", push=False)
    save(hansard, "kept", "harmless words", push=False)


def is_all_stored(hansard, without=()):
    stored, live = stored_files(hansard), hansard.home.files(".claude")
    return all(stored.get(name) == data for name, data in live.items() if name not in without)


@pytest.mark.usefixtures("lived_in")
@pytest.mark.parametrize("by_workers", [False, True], ids=["alone", "with workers"])
def test_a_killed_backup(home, hansard, tmp_path, monkeypatch, by_workers):
    if by_workers:
        monkeypatch.setattr("backup.capture.bulk.WORTH_WORKERS", 0)
        monkeypatch.setattr("backup.capture.bulk.BATCH_BYTES", 50_000)
        monkeypatch.setattr("backup.capture.bulk.usable_cores", lambda: 2)
    monkeypatch.setattr("backup.capture.draft.CHECKPOINT_BYTES", 100_000)
    for number in range(3):
        home.append(transcript(f"large-{number}"), lines(1000, seed=number + 1))
    say(home, "kept", "later words")
    opencode.add_conversation(home, story.projects(home)[1], [Turn("later rows", "Yes")], id="ses_later")

    def check():
        hansard("backup")
        assert is_all_stored(hansard) and b"later rows" in hansard.everything_stored()

    survive(hansard, tmp_path, "backup", share(1), lambda: run(["backup"]), check)


@pytest.mark.usefixtures("lived_in")
def test_killed_maintenance(hansard, tmp_path, monkeypatch):
    for step in range(4):
        save(hansard, "kept", f"step {step}", push=False)
    monkeypatch.setattr(upkeep, "MAX_PACKS", 2)
    snapshots = hansard.json("verify")["snapshots"]

    def maintain():
        with hansard.store() as store, store.locked("backup"):
            store.repack_if_due()

    def check():
        save(hansard, "kept", "later words", push=False)
        assert is_all_stored(hansard) and hansard.json("verify")["snapshots"] == snapshots + 1

    survive(hansard, tmp_path, "maintenance", share(1), maintain, check)


@pytest.mark.usefixtures("lived_in")
def test_a_killed_forget(hansard, tmp_path):
    def check():
        assert is_all_stored(hansard, without=(LOG, transcript("leaky-one")))
        hansard("backup")
        hansard(*FORGET)
        stored = hansard.everything_stored()
        assert b"swordfish" not in stored and b"harmless rows" in stored
        assert b"harmless words" in stored_files(hansard)[LOG]

    (hansard.context.machine_dir / "machine.json").unlink()  # a second branch, so that it can die between the two
    hansard("import")
    survive(hansard, tmp_path, "forget", share(1), lambda: run(list(FORGET)), check)


@pytest.mark.usefixtures("lived_in")
@pytest.mark.parametrize("case", range(min(KILLS // 4, 6)))
def test_a_killed_push(home, hansard, tmp_path, case):
    kind, forgets = ("folder", "git", "plain")[case % 3], case % 2
    location = bare_repository(tmp_path / "remote") if kind == "git" else tmp_path / "remote"
    hansard("remote", "add", "away", location, *(["--plain"] if kind == "plain" else []))
    hansard("push")
    home.append(transcript("large"), lines(1000, seed=1))
    hansard("backup")
    if forgets:
        hansard(*FORGET)

    def check():
        assert hansard.json("verify", "--remote", "away", expect=None)["damage"] == []
        assert hansard.json("push")["remotes"][0]["new_id"] is None
        assert hansard.json("verify", "--remote", "away")["snapshots"] == 3
        assert (b"swordfish" in all_that_is_at(hansard, location)) != forgets
        assert len(list(location.glob("sealed/*/*"))) == (kind == "folder")

    survive(hansard, tmp_path, f"push {kind} {forgets}", share(6, case), lambda: run(["push"]), check)


@pytest.mark.parametrize("among_removals", [False, True], ids=["anywhere", "among the removals"])
def test_a_killed_offload(home, hansard, tmp_path, among_removals):
    original = talk(home, agent=codex, calls=WITH_SIDE_FILES[:1])
    fork = talk(home, "another way", agent=codex, fork_of=original)
    everyone = (original, fork, *(talk(home, calls=WITH_SIDE_FILES) for _ in range(2)))
    had = {one: files_of(home, one) for one in everyone}
    hansard("remote", "add", "away", tmp_path / "remote")
    export_key(hansard)

    def check():
        now = {one: files_of(home, one) for one in everyone}
        # An agent lists only whole conversations, and no fork is without its original.
        assert all(now[one] == had[one] for one in everyone if one.files[0] in now[one])
        assert now[original] == had[original] or not now[fork]
        assert "wipe" not in found(hansard)
        hansard("backup")
        hansard("push")
        assert found(hansard) == []
        hansard(*OFFLOAD)
        assert not any(files_of(home, one) for one in everyone) and hansard.json("restore")["offloaded"] == 4
        hansard("restore", "--from", "away", *(f"--conversation={one.id}" for one in everyone))
        assert {one: files_of(home, one) for one in everyone} == had

    span = (".jsonl", sum(map(len, had.values()))) if among_removals else ()
    kills = share(2, not among_removals)
    survive(hansard, tmp_path, f"offload {span}", kills, lambda: run(list(OFFLOAD)), check, *span)


@pytest.mark.parametrize("first", ["", f"{os.sep}.claude{os.sep}"], ids=["anywhere", "once it writes into the agents"])
def test_a_killed_sync(home, hansard, tmp_path, first):
    (project := tmp_path / "project").mkdir()
    hansard("remote", "add", "away", tmp_path / "remote")
    key = export_key(hansard)
    continued = talk(home, project=project).files[0]
    home.write(MEMORY, "one\ntwo\nthree\nfour\n")
    hansard("sync")
    bob = other_home(hansard, "bob")
    hansard("remote", "add", "away", tmp_path / "remote", "--key", key)
    hansard("sync")
    bob.append(continued, lines(1000))
    talk(bob, "from Bob", project=project, calls=WITH_SIDE_FILES)
    opencode.add_conversation(bob, project, [Turn("rows from Bob", "Yes")])
    bob.write(MEMORY, "ONE\ntwo\nthree\nfour\n")
    hansard("sync")
    hansard.use(home)
    talk(home, "from Ada", project=project)
    home.write(MEMORY, "one\ntwo\nthree\nFOUR\n")
    before, theirs = home.files(".claude/projects"), bob.files(".claude/projects")
    after = before | theirs

    def check():
        now = home.files(".claude/projects")
        assert all(now.get(path) in (before.get(path), after[path]) for path in after)
        assert home.read(MEMORY).endswith(b"FOUR\n")
        hansard("sync")
        assert home.files(".claude/projects") == after and home.read(MEMORY) == b"ONE\ntwo\nthree\nFOUR\n"
        assert home.rows(opencode.DATABASE, ["part"]) == bob.rows(opencode.DATABASE, ["part"])
        assert hansard.json("sync")["snapshots"] == [] and found(hansard) == []
        hansard.use(bob)("sync")
        assert bob.files(".claude/projects") == after and bob.read(MEMORY) == home.read(MEMORY)
        hansard.use(home)

    span = (first, 25) if first else ()
    survive(hansard, tmp_path, f"sync {span}", share(2, not first), lambda: run(["sync"]), check, *span)
