"""A backup that has enough new items for workers."""

import os
import sqlite3
from multiprocessing import active_children

import pytest

from backup.capture import bulk, new_rows
from backup.capture.catalog import Catalog
from backup.capture.draft import SnapshotDraft
from backup.files import remove_tree
from fixtures import agents
from fixtures.agents import claude_code, opencode
from fixtures.script import Turn
from tests.support import git, lines, stored_files, stored_items, stored_rows

FILES = [f".claude/projects/app/s{number}.jsonl" for number in range(12)]


@pytest.fixture
def by_workers(monkeypatch):
    """Gives the items that workers have made ready."""
    monkeypatch.setattr(bulk, "WORTH_WORKERS", 0)
    monkeypatch.setattr(bulk, "BATCH_BYTES", 40_000)
    monkeypatch.setattr(bulk, "usable_cores", lambda: 2)
    saved, save_packed = [], SnapshotDraft.save_packed

    def watched(draft, items):
        saved.extend(packed.item for _, packed, _ in items)
        save_packed(draft, items)

    monkeypatch.setattr(SnapshotDraft, "save_packed", watched)
    return saved


def write_files(home):
    for number, name in enumerate(FILES):
        home.write(name, b'{"cwd":"/work/app"}\n' + lines(number * 40, seed=number))


def write_rows(home, count=4):
    for number in range(count):
        opencode.add_conversation(home, home.project("work/app"), [Turn("Why?", "So." * 9**number)], id=f"ses_{number}")


def contents(hansard):
    """All but the compressed frames, which a small run presses harder."""
    return {one.folder: (one.item, [chunk[:4] for chunk in one.chunks]) for one in stored_items(hansard)}


def test_workers_store_what_one_process_would(home, hansard, by_workers, monkeypatch):
    agents.build_all(home)
    home.write(".claude/todos/s1.json", lines(400))  # long enough to be cut at its head and its tail
    home.write(".claude/projects/app/empty.jsonl", "")
    monkeypatch.setattr("backup.capture.draft.CHECKPOINT_BYTES", 200_000)
    hansard("backup")
    shared_out = contents(hansard)
    assert {item.kind for item in by_workers} == {"history", "table"} and len(by_workers) > len(shared_out) / 2
    git(hansard, "fsck", "--strict", "--no-dangling")
    hansard("verify")
    assert hansard.json("backup", "--full")["snapshot"] is None

    monkeypatch.setattr(bulk, "usable_cores", lambda: 1)
    by_workers.clear()
    remove_tree(hansard.context.store_path)
    remove_tree(hansard.context.state_dir)
    hansard("backup")
    assert contents(hansard) == shared_out and not by_workers


def test_a_file_that_goes_or_cannot_be_read_costs_no_other(home, hansard, by_workers, monkeypatch):
    write_files(home)
    add = bulk.BulkCapture.add

    def after_the_listing(capture, job):
        if job.item.path.endswith(("s3.jsonl", "s4.jsonl")):
            os.unlink(job.path)
        if job.item.path.endswith("s4.jsonl"):
            os.mkdir(job.path)
        add(capture, job)

    monkeypatch.setattr(bulk.BulkCapture, "add", after_the_listing)
    result = hansard("backup", expect=3)
    assert "s4.jsonl" in result.err and "s3.jsonl" not in result.err
    assert stored_files(hansard) == home.files(".claude") and len(by_workers) == len(FILES) - 2


def test_what_killed_workers_leave_is_stored_all_the_same(home, hansard, by_workers, monkeypatch):
    write_files(home)
    write_rows(home)
    add = bulk.BulkCapture.add

    def killing(capture, new):
        for worker in active_children():
            worker.kill()
        add(capture, new)

    monkeypatch.setattr(bulk.BulkCapture, "add", killing)
    hansard("backup")
    assert stored_files(hansard) == home.files(".claude") and stored_rows(hansard, "ses_3")
    assert len(by_workers) < len(FILES)


def test_rows_that_a_worker_cannot_take_are_stored_exactly(home, hansard, by_workers, monkeypatch):
    write_rows(home)
    with home.database(opencode.DATABASE) as db:
        db.execute("UPDATE session SET title = CAST(x'6fff' AS TEXT) WHERE id = 'ses_1'")
        db.execute("UPDATE session SET title = printf('%.*c', ?, 'x') WHERE id = 'ses_2'", [new_rows.LARGEST])
    hansard("backup")
    assert sorted(item.conversation for item in by_workers) == ["ses_0", "ses_3"]
    titles = {id: stored_rows(hansard, id)[0].values["title"] for id in ("ses_1", "ses_2")}
    assert titles["ses_1"] == "o\udcff" and len(titles["ses_2"]) == new_rows.LARGEST


def test_workers_get_nothing_of_an_excluded_project(home, hansard, by_workers):
    for name in ("open", "secret"):
        project = home.project(f"work/{name}")
        for number in range(3):
            claude_code.add_conversation(home, project, [Turn(f"{name} words {number}", "Yes")])
            opencode.add_conversation(home, project, [Turn(f"{name} rows {number}", "Yes")], id=f"ses_{name}{number}")
    hansard("exclude", "add", home.path / "work/secret")
    hansard("backup")
    stored = hansard.everything_stored()
    assert b"secret words" not in stored and b"secret rows" not in stored
    assert {(item.kind, item.project) for item in by_workers} == {
        (kind, str(home.path / "work/open")) for kind in ("history", "table")
    }


def test_a_cache_that_fails_is_not_blamed_on_the_database_and_hides_nothing(home, hansard, by_workers, monkeypatch):
    write_files(home)
    write_rows(home)
    record, failures = Catalog.record, [sqlite3.OperationalError("database or disk is full")]

    def failing(catalog, machine, entries):
        if failures and any(entry.part for entry in entries):
            catalog._db.rollback()
            raise failures.pop()
        record(catalog, machine, entries)

    monkeypatch.setattr(Catalog, "record", failing)
    assert not hansard("backup").err and not failures
    assert stored_files(hansard) == home.files(".claude") and hansard.json("backup")["snapshot"] is None


def test_a_database_that_gets_locked_is_given_up_at_once(home, hansard, by_workers, monkeypatch):
    write_rows(home, count=5)
    monkeypatch.setattr("backup.agents.databases.BUSY_SECONDS", 0.05)
    agent, add, added = sqlite3.connect(home.path / opencode.DATABASE), bulk.BulkCapture.add, []
    agent.execute("PRAGMA journal_mode = DELETE")

    def locking(capture, new):
        if not added:
            agent.execute("BEGIN EXCLUSIVE")
        added.append(new)
        add(capture, new)

    with monkeypatch.context() as patch:
        patch.setattr(bulk.BulkCapture, "add", locking)
        assert "opencode.db: database is locked" in hansard("backup", expect=3).err and len(added) == 1
    agent.close()
    hansard("backup")
    assert all(stored_rows(hansard, f"ses_{number}") for number in range(5))
