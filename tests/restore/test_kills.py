"""After `kill -9` at a seeded point of a restore every file is whole, a rerun finishes, and an undo takes it all back.

HANSARD_TEST_KILLS and HANSARD_TEST_SEED work as for a killed backup.
"""

import itertools
import os
import random
import shutil

import pytest

from backup.files import remove_tree
from fixtures import agents
from fixtures.agents import minimax_code
from hansard.main import run
from restore import new_files
from restore.undo.journal import journals
from tests.killing import MAY_FORK, run_in_child
from tests.restore.helpers import OPENCODE, OPENCODE_TABLES, agents_files

KILLS = int(os.environ.get("HANSARD_TEST_KILLS", 8))
SEED = os.environ.get("HANSARD_TEST_SEED", "0")

pytestmark = MAY_FORK


@pytest.mark.parametrize("then", ["finish", "undo"])
def test_a_killed_restore(home, hansard, tmp_path, monkeypatch, then):
    """It writes new files through a worker, extends one, merges rows into a database and makes another."""
    monkeypatch.setattr(new_files, "BATCH_BYTES", 110_000)
    monkeypatch.setattr(new_files, "usable_cores", lambda: 2)
    built = agents.build_all(home, ["claude-code", "minimax-code", "opencode", "pi"])
    hansard("backup")
    home.wipe(".claude", ".minimax", OPENCODE)
    minimax_code.first_start(home)
    home.write(built["pi"].history[0], home.read(built["pi"].history[0])[:50])

    def state():
        made = home.rows(OPENCODE, OPENCODE_TABLES) if (home.path / OPENCODE).exists() else None
        return agents_files(home), home.rows(minimax_code.DATABASE, minimax_code.HISTORY_TABLES), made

    def restore():
        return run(["restore"])

    before = state()
    shutil.copytree(tmp_path, start := tmp_path.with_name(f"{tmp_path.name}-start"), symlinks=True)
    spans = [later - earlier for earlier, later in itertools.pairwise(run_in_child(restore))]
    after = state()
    assert all(old != new for old, new in zip(before, after, strict=True))
    rng, done = random.Random(f"{SEED} {then}"), 0
    while done < KILLS // 4:
        remove_tree(tmp_path)
        shutil.copytree(start, tmp_path, symlinks=True)
        # Half of them just before a call, and half at a moment, which may find a worker or SQLite at work.
        (point,) = rng.choices(range(len(spans)), spans if done % 2 else None)
        delay, alone = rng.random() * spans[point] if done % 2 else 0, rng.random() < 0.5
        print(f"killing at event {point} of {len(spans)}, plus {delay:.4f} s, {alone=}")
        if run_in_child(restore, point, delay, alone=alone) is not None:
            continue
        done += 1
        files, *rows = state()
        assert files.keys() >= before[0].keys()
        for path, data in files.items():
            assert "/.hansard-" in path or data in (before[0].get(path), after[0][path]), path
        assert all(now in (old, new) for now, old, new in zip(rows, before[1:], after[1:], strict=True))
        if then == "finish":
            hansard("restore")
            assert state() == after
        if journals(hansard.context):
            hansard("restore", "--undo")
        assert state() == before
