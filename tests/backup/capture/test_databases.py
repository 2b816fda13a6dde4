"""Reading live databases."""

import math
import sqlite3
from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest
from freezegun import freeze_time

from backup.capture import fingerprints
from fixtures.home import CANARY
from tests.support import MEMORY, stored_files, stored_items, stored_rows

DATABASE = ".local/share/opencode/opencode.db"
SCHEMA = f"""
CREATE TABLE session (id TEXT PRIMARY KEY, directory TEXT, time_updated INTEGER);
CREATE TABLE part (id TEXT PRIMARY KEY, session_id TEXT, time_updated INTEGER, data);
CREATE TABLE credential (value TEXT);
INSERT INTO credential VALUES ('{CANARY}');
INSERT INTO session VALUES ('a', '/work/a', 1), ('b', '/work/b', 1), ('c', '/work/c', 1);
INSERT INTO part VALUES ('a1', 'a', 1, 'one'), ('b1', 'b', 1, 'two'), ('a2', 'a', 1, 'three');
"""


@pytest.fixture(params=["small", "large", "large with an index"], autouse=True)
def size(request, home, monkeypatch):
    with home.database(DATABASE) as db:
        db.executescript(SCHEMA + "CREATE INDEX by_session ON part (session_id);" * ("index" in request.param))
    if request.param != "small":
        monkeypatch.setattr(fingerprints, "SMALL_DATABASE", 0)
    if "index" in request.param:  # every row is then counted on a connection of its own
        monkeypatch.setattr("backup.capture.live_table._SPAN", 1)
    monkeypatch.setattr("backup.agents.databases.BUSY_SECONDS", 0.05)
    return request.param


def change(home, script):
    with home.database(DATABASE) as db:
        db.executescript(script)


def parts(hansard, conversation):
    return [row.values["data"] for row in stored_rows(hansard, conversation) if row.table == "part" and not row.deleted]


def gone(hansard):
    return {one.item.conversation: one.item.gone.wipe for one in stored_items(hansard) if one.item.gone}


def test_allowed_rows_are_stored_by_conversation_and_the_files_are_untouched(home, hansard):
    before = home.files(".local/share/opencode")
    hansard("backup")
    assert parts(hansard, "a") == ["one", "three"]
    assert {one.item.project for one in stored_items(hansard) if one.item.conversation == "b"} == {"/work/b"}
    assert CANARY.encode() not in hansard.everything_stored()
    assert home.files(".local/share/opencode") == before


def test_values_keep_their_type_and_bytes(home, hansard):
    values = [None, 2**63 - 1, 0.1 + 0.2, 1.0, -math.inf, "", "数\0\u2028", b"", b"\xff\0"]
    with home.database(DATABASE) as db:
        db.executemany("INSERT INTO part VALUES (?, 'c', 1, ?)", enumerate(values))
        db.execute("INSERT INTO part VALUES ('bad', 'c', 1, CAST(x'ff61' AS TEXT))")
    hansard("backup")
    assert repr(parts(hansard, "c")) == repr([*values, "\udcffa"])


def test_a_live_writers_commits_are_read_and_its_open_transaction_is_not(home, hansard):
    with closing(sqlite3.connect(home.path / DATABASE, isolation_level=None, timeout=0)) as agent:
        agent.execute("INSERT INTO part VALUES ('a3', 'a', 2, 'only in the log')")
        agent.execute("BEGIN IMMEDIATE")
        agent.execute("INSERT INTO part VALUES ('a4', 'a', 2, 'not committed')")
        hansard.process("backup")
        agent.execute("COMMIT")
    assert parts(hansard, "a") == ["one", "three", "only in the log"]


def test_only_changed_rows_are_added(home, hansard):
    hansard("backup")
    change(home, "UPDATE part SET data = 'new', time_updated = 2 WHERE id = 'a1'; DELETE FROM part WHERE id = 'a2'")
    report = hansard.json("backup")
    assert (report["sources"]["opencode"]["changed"], parts(hansard, "a")) == (1, ["new"])
    assert report["added_bytes"] < 160
    assert [row.values["data"] for row in stored_rows(hansard, "a") if row.deleted] == ["three"]


def test_an_update_that_leaves_no_trace_is_found_within_a_day_or_on_request(home, hansard, size):
    hansard("backup")
    change(home, "UPDATE part SET data = 'quiet' WHERE id = 'b1'")
    hansard("backup")
    assert parts(hansard, "b") == ["quiet" if size == "small" else "two"]
    with freeze_time(datetime.now(UTC) + timedelta(hours=25)):
        hansard("backup")
    assert parts(hansard, "b") == ["quiet"]
    change(home, "UPDATE part SET data = 'again' WHERE id = 'a1'")
    hansard("backup", "--full")
    assert parts(hansard, "a") == ["again", "three"]


def test_a_deleted_conversation_is_gone_with_its_rows_whole(home, hansard):
    hansard("backup")
    change(home, "DELETE FROM session WHERE id = 'a'; DELETE FROM part WHERE id = 'a1'")
    hansard("backup")
    assert (gone(hansard), parts(hansard, "a")) == ({"a": False}, ["one", "three"])
    assert hansard.json("backup", "--full")["snapshot"] is None


def test_a_database_made_anew_is_a_wipe(home, hansard):
    hansard("backup")
    change(home, "DELETE FROM session; DELETE FROM part")
    assert "hansard restore --source opencode" in hansard("backup").err
    assert gone(hansard) == {"a": True, "b": True, "c": True}


@pytest.mark.parametrize("fault", ["locked", "corrupt", "unknown schema", "unknown table"])
def test_a_database_that_cannot_be_read_is_named_and_loses_nothing(home, hansard, fault):
    hansard("backup")
    home.write(MEMORY, "the rest")
    with closing(sqlite3.connect(home.path / DATABASE, isolation_level=None)) as agent:
        if fault == "locked":
            agent.executescript("PRAGMA locking_mode = EXCLUSIVE; DELETE FROM session")
        elif fault == "corrupt":
            home.write(DATABASE, b"not a database" * 1000)
        elif fault == "unknown schema":
            agent.execute("ALTER TABLE session RENAME TO chats")
        else:
            agent.executescript("ALTER TABLE part RENAME session_id TO chat; UPDATE session SET time_updated = 5")
        assert "opencode.db" in hansard("backup", expect=3).err
        hansard("backup", expect=3)
    assert (stored_files(hansard), gone(hansard), parts(hansard, "a")) == ({MEMORY: b"the rest"}, {}, ["one", "three"])


def test_an_excluded_projects_rows_stay_out_until_that_is_lifted(home, hansard):
    hansard.configure("[exclude]\nprojects = ['/work/a']")
    hansard("backup")
    assert b"three" not in hansard.everything_stored()
    hansard.configure("")
    hansard("backup")
    assert parts(hansard, "a") == ["one", "three"]
