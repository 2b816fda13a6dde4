"""A restore that is large enough for batches and workers, and what it syncs to disk."""

import errno
import io
import os
import sys
import threading

import pytest

from backup import disk_sync, workers
from backup.store import writer as store_writer
from fixtures.agents import opencode
from fixtures.script import START, Turn
from restore import new_files
from restore.undo.journal import Journal
from tests.restore.helpers import agents_files
from tests.support import lines, posix_only


@pytest.fixture
def wiped(home, hansard, monkeypatch):
    """Gives the files that the store has and the home has lost. Three make a batch, and a worker takes some."""
    monkeypatch.setattr(new_files, "BATCH_BYTES", 110_000)
    monkeypatch.setattr(new_files, "usable_cores", lambda: 2)

    def wipe():
        for number in range(30):
            home.write(f".claude/projects/app-{number % 3}/s{number}.jsonl", lines(number, seed=number))
        home.write(".claude/projects/app-0/large.jsonl", lines(2000))
        home.write(".claude/plans/plan.md", "sound words")
        hansard("backup")
        files = agents_files(home)
        home.wipe(".claude")
        return files

    return wipe


@pytest.mark.parametrize("is_killed", [False, True], ids=["sound worker", "killed worker"])
def test_files_come_back_exactly_and_can_be_undone(home, hansard, wiped, monkeypatch, is_killed):
    files, call, answers = wiped(), workers.Worker.call, []

    def watched(worker, *arguments):
        answers.append(call(worker, *arguments))
        if is_killed:  # after its drafts are written, and before it tells of them
            worker.stop()
            return call(worker, *arguments)
        return answers[-1]

    monkeypatch.setattr(workers.Worker, "call", watched)
    hansard("restore")
    assert answers[0] and agents_files(home) == files
    hansard("restore", "--undo")
    assert not (home.path / ".claude").exists()


@pytest.mark.parametrize("is_interrupted", [False, True], ids=["to the end", "interrupted"])
def test_large_files_are_shared_out_among_threads(home, hansard, wiped, monkeypatch, is_interrupted):
    monkeypatch.setattr(new_files, "_LARGE_FILE", 0)
    files, write_copies, helped = wiped(), new_files.write_copies, threading.Event()

    def watched(*arguments):
        if threading.current_thread() is not threading.main_thread():
            helped.set()
        elif helped.wait(60) and is_interrupted:
            raise KeyboardInterrupt
        return write_copies(*arguments)

    with monkeypatch.context() as patch:
        patch.setattr(new_files, "write_copies", watched)
        hansard("restore", expect=130 if is_interrupted else 0)
    assert helped.is_set() and not list(home.path.rglob(".hansard-*"))
    hansard("restore")
    assert agents_files(home) == files


def test_a_damaged_file_costs_no_other_of_its_batch(home, hansard, wiped, monkeypatch):
    compress_all = store_writer.compress_all

    def damaging(pieces, levels):
        return compress_all([data.replace(b"sound", b"wrong") for data in pieces], levels)

    monkeypatch.setattr(store_writer, "compress_all", damaging)
    files = wiped()
    assert "plans/plan.md: the store is damaged" in hansard("restore", expect=3).err
    del files[".claude/plans/plan.md"]
    assert agents_files(home) == files


@pytest.mark.parametrize("moment", ["draft_for", "add_new_files"])
def test_a_file_that_an_agent_makes_meanwhile_is_kept(home, hansard, wiped, monkeypatch, moment):
    files, real, own = wiped(), getattr(Journal, moment), ".claude/plans/plan.md"
    monkeypatch.setattr(new_files, "BATCH_BYTES", 1 << 30)

    def made_meanwhile(*arguments):
        answer = real(*arguments)
        home.write(own, "the agent's")
        return answer

    monkeypatch.setattr(Journal, moment, made_meanwhile)
    assert "plan.md: it changed while the restore ran" in hansard("restore", expect=3).err
    assert agents_files(home) == files | {own: b"the agent's"}
    hansard("restore", "--undo", expect=None)
    assert agents_files(home) == {own: b"the agent's"}


@posix_only
def test_a_link_that_appears_after_the_plan_is_not_followed(home, hansard, wiped, monkeypatch, tmp_path):
    wiped()
    (outside := tmp_path / "outside").mkdir()

    def link_and_agree(question):
        (home.path / ".claude/projects").mkdir(parents=True)
        (home.path / ".claude/projects/app-1").symlink_to(outside)
        return True

    monkeypatch.setattr("hansard.cli.restore.can_ask", lambda: True)
    monkeypatch.setattr("hansard.cli.restore.confirm", link_and_agree)
    assert "app-1/s1.jsonl" in hansard("restore", expect=3).err
    assert not list(outside.iterdir()) and home.read(".claude/projects/app-2/s2.jsonl")


def test_a_line_of_the_journal_that_a_full_disk_tore_costs_no_later_one(home, hansard, wiped, monkeypatch):
    monkeypatch.setattr(new_files, "usable_cores", lambda: 1)
    opencode.add_conversation(home, home.project("app"), [Turn("again")], at=START)
    wiped()
    with home.database(opencode.DATABASE) as db:
        db.executescript("DELETE FROM part; DELETE FROM message; DELETE FROM session")

    class FillsUp(io.FileIO):
        def write(self, data):
            if b"RowsChanged" in bytes(data):
                super().write(data[:50])
                raise OSError(errno.ENOSPC, "No space left on device")
            return super().write(data)

    with monkeypatch.context() as patch:
        patch.setattr("restore.undo.journal.open", FillsUp, raising=False)
        assert "no space left" in hansard("restore", expect=3).err
    assert home.read(".claude/plans/plan.md")
    hansard("restore", "--undo")
    assert not (home.path / ".claude").exists()


def test_success_waits_for_the_disk_also_after_a_run_that_could_not_sync(home, hansard, wiped, monkeypatch):
    files, fsync, synced = wiped(), os.fsync, set()
    plan = home.path / ".claude/plans/plan.md"

    def failing(descriptor):
        if plan.exists() and os.path.samestat(os.fstat(descriptor), plan.stat()):
            raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", failing)
    assert "could not sync the restored files to disk: no space" in hansard("restore", expect=1).err.lower()
    monkeypatch.setattr(os, "fsync", lambda descriptor: synced.add(os.fstat(descriptor).st_ino) or fsync(descriptor))
    hansard("restore")
    folders = {folder for path in files for folder in (home.path / path).parents if folder.is_relative_to(home.path)}
    wanted = [*(home.path / path for path in files), *(folders if os.name == "posix" else ())]
    assert {path.stat().st_ino for path in wanted} <= synced


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux syncs one file system")
@pytest.mark.parametrize("fails_early", [False, True])
def test_many_files_are_synced_at_once_unless_their_disk_has_told_of_a_failure(tmp_path, monkeypatch, fails_early):
    unsynced, real, asked, singly = disk_sync.Unsynced(), disk_sync._sync_file_system, threading.Event(), []
    unsynced.files += (str(tmp_path / str(number)) for number in range(200))
    unsynced.folders.add(str(tmp_path))

    def sync_file_system(folder):
        is_first = not asked.is_set()
        asked.set()
        return real(folder) and not (is_first and fails_early)

    monkeypatch.setattr(disk_sync, "_sync_file_system", sync_file_system)
    monkeypatch.setattr(disk_sync, "_hand_to_disk", singly.append)
    with unsynced.head_start():
        assert asked.wait(60)
    unsynced.sync()
    assert len(singly) == (200 if fails_early else 0)
