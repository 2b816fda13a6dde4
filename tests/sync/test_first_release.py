"""A machine that still runs the first release shares the remote with machines that sync, or is upgraded."""

import io
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest

from backup.store.git import Git
from fixtures.agents import minimax_code
from fixtures.home import Home
from tests.offsite import all_that_is_at, say
from tests.restore.helpers import agents_files, turns

RELEASE = "b226c82"
RULES, NOTE = ".claude/CLAUDE.md", ".codex/memories/note.md"
TEXT = "Use tabs.\n\nWrite tests first.\n\nKeep commits small.\n"


@pytest.fixture
def old(tmp_path):
    """Runs that release's command line in a home of its own, which is `old.home`."""
    packages = ("backup", "hansard", "memory", "restore")
    archive = subprocess.run(["git", "archive", RELEASE, *packages], cwd=Path(__file__).parents[2], capture_output=True)
    if archive.returncode:
        pytest.skip(f"needs commit {RELEASE}, which a shallow clone or a source archive lacks; the product does not")
    if Git(tmp_path).check_version() < (2, 36):
        pytest.skip("the first release writes only with git 2.36 or newer")
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(tmp_path / "release", filter="data")

    def run(*arguments, expect=0):
        command = [sys.executable, "-P", "-m", "hansard", *map(str, arguments)]
        environment = run.home.env() | {"PYTHONPATH": str(tmp_path / "release")}
        done = subprocess.run(command, env=environment, capture_output=True, encoding="utf-8")
        assert done.returncode == expect, done.stdout + done.stderr
        return done.stdout

    run.home = Home(tmp_path / "old")
    return run


def test_it_goes_on_pushing_pulling_and_forgetting(fleet, laptop, desktop, old):
    old("sync", expect=2)
    laptop.write(RULES, TEXT)
    laptop.write(NOTE, "A note.\n")
    say(laptop.home, "unwanted", "The pelican plan")
    fleet.sync()
    laptop.write(RULES, TEXT.replace("tabs", "spaces"))
    fleet.sync()

    old("remote", "add", "nas", fleet.remote, "--key", fleet.key)
    old("restore", "--from", "nas")
    old("backup")
    old.home.append(RULES, "From the old machine.\n")
    old.home.wipe(NOTE)
    old("backup")
    old("pull")
    old("forget", "--conversation", "unwanted", "--yes")
    old("push")

    desktop.write(RULES, desktop.read(RULES).replace("tests", "docs"))
    for machine in fleet.machines:
        machine.sync(expect=None)
        machine("pull", "--yes")
    fleet.sync()
    merged = TEXT.replace("tabs", "spaces").replace("tests", "docs") + "From the old machine.\n"
    assert {(machine.read(RULES), machine.read(NOTE)) for machine in fleet.machines} == {(merged, "A note.\n")}
    assert b"pelican" not in all_that_is_at(laptop.use(), fleet.remote)

    old("pull")
    old("verify")
    old.home.append(RULES, "And more.\n")
    old("backup")
    old("push")
    fleet.sync()
    assert {machine.read(RULES) for machine in fleet.machines} == {merged + "And more.\n"}
    fleet.assert_at_rest()


@pytest.mark.parametrize("tag", [b"Changed", b"Record"], ids=["its own journal", "a later one"])
def test_its_restore_can_be_undone_after_an_upgrade(hansard, old, tag):
    home = old.home
    minimax_code.add_conversation(home, home.project("app"), turns(40))
    home.write(RULES, TEXT)
    old("backup")
    home.wipe(".minimax")
    minimax_code.first_start(home)
    home.write(RULES, "Written since.")

    def state():
        return agents_files(home), home.rows(minimax_code.DATABASE, minimax_code.HISTORY_TABLES)

    before = state()
    old("restore", "--overwrite")
    assert all(now != then for now, then in zip(state(), before, strict=True))
    (journal,) = hansard.use(home).context.state_dir.glob("undo/*/journal.jsonl")
    journal.write_bytes(journal.read_bytes().replace(b'Changed",', tag + b'",'))
    hansard("restore", "--undo")
    assert state() == before
