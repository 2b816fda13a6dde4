import sqlite3
from contextlib import closing

import pytest

from fixtures.agents import minimax_code, opencode
from fixtures.home import insert
from tests.restore.helpers import OPENCODE, OPENCODE_TABLES, actions, advice, turns

MESSAGES = "local_runtime_message_rows"


@pytest.fixture
def project(home):
    return home.project("work/app")


def execute(home, path, script):
    with home.database(path) as db:
        db.executescript(script)


def test_a_busy_database_stops_the_restore_before_it_changes_anything(home, hansard, monkeypatch):
    built = opencode.build(home)
    hansard("backup")
    home.wipe(*built.folders)
    monkeypatch.setattr("backup.agents.databases.BUSY_SECONDS", 0.01)
    with closing(sqlite3.connect(opencode.first_start(home))) as agent:
        agent.execute("BEGIN IMMEDIATE")
        assert "Quit opencode" in hansard("restore", expect=1).err
    assert not any((home.path / file).exists() for file in built.history)


def test_rows_merge_beside_an_idle_agent_and_leave_its_logins_and_conversations(home, grace, move, project):
    theirs = opencode.add_conversation(home, project, turns(1))
    opencode.build(grace)
    tables = (*OPENCODE_TABLES, "account", "credential", "migration")
    before, inode = grace.rows(OPENCODE, tables), (grace.path / OPENCODE).stat().st_ino
    with grace.database(OPENCODE) as agent:
        move()()
        assert agent.execute("SELECT 1 FROM session WHERE id = ?", [theirs.id]).fetchone()
    after = grace.rows(OPENCODE, tables)
    assert all(row in after[table] for table in tables for row in before[table])
    assert (after["migration"], (grace.path / OPENCODE).stat().st_ino) == (before["migration"], inode)


def test_rows_merge_by_column_name_into_another_schema(home, grace, move, project):
    opencode.add_conversation(home, project, turns(1), title="Kept")
    execute(home, OPENCODE, "INSERT INTO todo SELECT id, 'a', 'b', 'c', 1, 1, 1 FROM session")
    opencode.first_start(grace)
    changes = "ALTER TABLE session DROP COLUMN slug; ALTER TABLE session ADD COLUMN mood TEXT NOT NULL DEFAULT 'calm'"
    execute(grace, OPENCODE, f"{changes}; DROP TABLE todo")
    assert "no table todo" in advice(move()())
    (session,) = grace.rows(OPENCODE, ["session"])["session"]
    assert (session["title"], session["mood"]) == ("Kept", "calm")


@pytest.mark.parametrize(
    ("later", "action", "title"), [(-5, "merge", "Stored"), (0, "keep", "Mine"), (5, None, "Mine")]
)
def test_a_row_is_updated_only_if_the_stored_one_is_newer(home, hansard, project, later, action, title):
    opencode.add_conversation(home, project, turns(1), title="Stored")
    hansard("backup")
    execute(home, OPENCODE, f"UPDATE session SET title = 'Mine', time_updated = time_updated + {later}")
    messages = home.rows(OPENCODE, ["message"])
    assert actions(hansard.json("restore", expect=3 if action == "keep" else 0)) == {action} - {None}
    assert home.rows(OPENCODE, ["session"])["session"][0]["title"] == title
    hansard("restore", "--overwrite")
    assert home.rows(OPENCODE, ["session"])["session"][0]["title"] == "Stored"
    assert home.rows(OPENCODE, ["message"]) == messages


@pytest.mark.parametrize("backed_up_since", [True, False])
def test_a_row_that_the_agent_deleted_comes_back_only_when_asked_for(home, hansard, project, backed_up_since):
    opencode.add_conversation(home, project, turns(3))
    hansard("backup")
    parts = home.rows(OPENCODE, ["part"])
    execute(home, OPENCODE, "DELETE FROM part WHERE rowid = 1; UPDATE session SET time_updated = time_updated + 1")
    if backed_up_since:
        hansard("backup")
    assert hansard.json("restore")["steps"] == []
    hansard("restore", "--deleted")
    assert home.rows(OPENCODE, ["part"]) == parts


def test_odd_values_keep_their_type_and_bytes(home, hansard, project):
    opencode.add_conversation(home, project, turns(1))
    execute(home, OPENCODE, "UPDATE session SET title = CAST(x'ff00fe' AS TEXT), metadata = x'00ff', cost = 9e999")
    hansard("backup")
    home.wipe(".local/share/opencode")
    hansard("restore")
    with home.database(OPENCODE) as db:
        found = db.execute("SELECT typeof(title), hex(title), metadata, cost FROM session").fetchone()
    assert found == ("text", "FF00FE", b"\0\xff", float("inf"))
    assert hansard.json("restore")["steps"] == []


def test_rows_whose_numbers_are_taken_get_new_ones_in_the_same_order(home, grace, move, project):
    session = minimax_code.add_conversation(home, project, turns(3))
    execute(
        home,
        minimax_code.DATABASE,
        "INSERT INTO local_runtime_token_usage (session_id, agent_name, framework_type,"
        " turn_id, ts, input_tokens, output_tokens, reasoning_tokens, cache_read_tokens, cache_write_tokens) SELECT"
        " session_id, agent_name, framework_type, turn_id, ts, 1, 1, 0, 0, 0 FROM local_runtime_token_usage",
    )
    minimax_code.add_conversation(grace, grace.project("own"), turns(2))
    execute(grace, minimax_code.DATABASE, f"DELETE FROM {MESSAGES} WHERE id = 2")

    def of_session(home):
        with home.database(minimax_code.DATABASE) as db:
            queries = (f"SELECT msg_id FROM {MESSAGES}", "SELECT ts, input_tokens FROM local_runtime_token_usage")
            return [db.execute(f"{one} WHERE session_id = ? ORDER BY id", [session.id]).fetchall() for one in queries]

    restore = move()
    restore()
    assert of_session(grace) == of_session(home)
    assert restore()["steps"] == []


def test_a_conversation_that_the_database_rejects_fails_alone(home, grace, move, project):
    for title in ("Good", "Bad"):
        opencode.add_conversation(home, project, turns(1), title=title)
    opencode.first_start(grace)
    rejects = "WHEN (SELECT title FROM session WHERE id = NEW.session_id) = 'Bad' BEGIN SELECT RAISE(ABORT, 'no'); END"
    execute(grace, OPENCODE, f"CREATE TRIGGER picky BEFORE INSERT ON part {rejects}")
    assert len(move()(expect=3)["problems"]) == 1
    assert [row["title"] for row in grace.rows(OPENCODE, ["session"])["session"]] == ["Good"]


def test_a_corrupt_database_is_named_and_left_as_it_is(home, hansard, project):
    opencode.add_conversation(home, project, turns(1))
    hansard("backup")
    home.write(OPENCODE, b"not a database" * 100)
    assert "opencode.db" in hansard("restore", expect=3).err
    assert home.read(OPENCODE) == b"not a database" * 100


def test_the_log_of_a_deleted_database_does_not_spoil_the_new_one(home, hansard, project):
    opencode.add_conversation(home, project, turns(1))
    hansard("backup")
    rows = home.rows(OPENCODE, OPENCODE_TABLES)
    with home.database(OPENCODE) as db:
        insert(db, "project", id="later", worktree="/", time_created=1, time_updated=1, sandboxes="[]")
        db.commit()
        log = home.read(f"{OPENCODE}-wal")
    home.wipe(OPENCODE)
    home.write(f"{OPENCODE}-wal", log)
    hansard("restore")
    assert home.rows(OPENCODE, OPENCODE_TABLES) == rows
