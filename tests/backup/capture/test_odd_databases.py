"""Databases of unusual shapes, and in unusual states."""

import shutil
import sqlite3
from contextlib import closing

import pytest

from backup.capture import fingerprints, table_items
from fixtures.home import CANARY
from tests.support import MEMORY, stored_items, stored_rows

DATABASE = ".mine/state.db"


def declare(hansard, *tables):
    lines = "".join(f"{table} = 'chat'\n" for table in tables)
    hansard.configure(f"[custom.mine]\nroots = '~/.mine'\n[custom.mine.tables.'state.db']\n{lines}")


def run(home, script, path=DATABASE):
    (home.path / path).parent.mkdir(parents=True, exist_ok=True)
    with closing(sqlite3.connect(home.path / path)) as db:
        db.executescript(script)


def texts(hansard, conversation):
    return sorted(row.values["text"] for row in stored_rows(hansard, conversation) if not row.deleted)


@pytest.fixture(autouse=True)
def at_rest(monkeypatch):
    """A file that was written a moment ago is always read again, which would hide what these tests look for."""
    monkeypatch.setattr(fingerprints, "signature_of", lambda status: f"{status.st_size} {status.st_mtime_ns}")


def test_a_table_that_the_user_names_and_the_database_lacks_is_reported(home, hansard):
    run(home, "CREATE TABLE notes (chat, text); INSERT INTO notes VALUES ('a', 'kept')")
    declare(hansard, "notes", "mesages")
    for _ in range(2):
        assert "there is no table mesages" in hansard("backup", expect=3).err
    assert texts(hansard, "a") == ["kept"]


def test_a_table_added_to_the_declaration_is_stored_though_the_database_is_unchanged(home, hansard):
    run(home, "CREATE TABLE one AS SELECT 'a' chat, '1' text; CREATE TABLE two AS SELECT 'a' chat, '2' text")
    declare(hansard, "one")
    hansard("backup")
    declare(hansard, "one", "two")
    hansard("backup")
    assert texts(hansard, "a") == ["1", "2"]


@pytest.mark.parametrize(
    "schema",
    [
        "CREATE TABLE notes (chat, text)",
        "CREATE TABLE notes (chat, text, PRIMARY KEY (chat, text)) WITHOUT ROWID",
        "PRAGMA encoding = 'UTF-16le'; CREATE TABLE notes (chat, text)",
    ],
    ids=["plain", "without rowid", "utf-16"],
)
def test_odd_ids_lose_no_row_and_no_change(home, hansard, schema):
    ids = {"": "''", "1": "1", "../数\n": "'../数\n'", "ff": "x'ff'", "1.5": "1.5"}
    values = ", ".join(f"({literal}, 'old')" for literal in ids.values())
    run(home, f"{schema}; INSERT INTO notes VALUES {values}, ('1', 'text')")
    declare(hansard, "notes")
    hansard("backup")
    run(home, "UPDATE notes SET text = 'new' WHERE text = 'old'")
    hansard("backup")
    assert {id: texts(hansard, id) for id in ids} == {id: ["new"] for id in ids} | {"1": ["new", "text"]}


def test_a_write_between_two_conversations_is_stored_by_the_next_run(home, hansard, monkeypatch):
    run(home, "PRAGMA journal_mode = WAL; CREATE TABLE notes (chat, text); INSERT INTO notes VALUES ('a', 1), ('b', 1)")
    declare(hansard, "notes")
    real, writes = table_items.DatabaseCapture._conversation, ["INSERT INTO notes VALUES ('a', 2)"]

    def interrupted(self, database, logs, label, *rest):
        if label == "b" and writes:
            run(home, writes.pop())
        real(self, database, logs, label, *rest)

    monkeypatch.setattr(table_items.DatabaseCapture, "_conversation", interrupted)
    hansard("backup")
    hansard("backup")
    assert texts(hansard, "a") == [1, 2]


def test_a_database_that_its_agent_keeps_opening_and_closing_is_read_all_the_same(home, hansard, monkeypatch):
    run(home, "PRAGMA journal_mode = WAL; CREATE TABLE notes AS SELECT 'a' chat, 0 text")
    declare(hansard, "notes")
    real = table_items.fingerprints_of

    def interrupted(*arguments, **options):
        run(home, "INSERT INTO notes VALUES ('b', randomblob(9000))")
        return real(*arguments, **options)

    monkeypatch.setattr(table_items, "fingerprints_of", interrupted)
    hansard("backup")
    assert (texts(hansard, "a"), len(texts(hansard, "b"))) == ([0], 3)


def test_a_crashed_writers_journal_is_explained_and_left_alone(home, hansard):
    run(home, "CREATE TABLE notes AS SELECT 'a' chat, zeroblob(500000) text", "live/state.db")
    with closing(sqlite3.connect(home.path / "live/state.db")) as agent:
        agent.executescript("PRAGMA cache_size = 1; BEGIN; UPDATE notes SET text = randomblob(500000)")
        shutil.copytree(home.path / "live", home.path / ".mine")
    before = home.files(".mine")
    declare(hansard, "notes")
    assert "start the agent once" in hansard("backup", expect=3).err
    assert home.files(".mine") == before


def test_one_conversations_rows_in_two_databases_are_not_mixed(home, hansard):
    run(home, "CREATE TABLE threads AS SELECT 't' id, '/work' cwd", ".codex/state_5.sqlite")
    hansard("backup")
    run(home, "CREATE TABLE stage1_outputs AS SELECT 't' thread_id", ".codex/memories_1.sqlite")
    hansard("backup")
    rows = stored_rows(hansard, "t")
    assert sorted((row.table, row.deleted) for row in rows) == [("stage1_outputs", False), ("threads", False)]


def test_deleting_a_conversation_that_has_its_own_database_is_no_wipe(home, hansard):
    for chat in "abcd":
        run(home, "CREATE TABLE meta (key, value); CREATE TABLE blobs (id, data)", f".cursor/chats/w/{chat}/store.db")
    home.write(MEMORY, "text")
    hansard("backup")
    home.wipe(".cursor/chats/w/a")
    assert hansard("backup").err == ""
    assert {one.item.gone.wipe for one in stored_items(hansard) if one.item.gone} == {False}


def test_minimax_codes_oldest_database_gives_its_history_and_nothing_else(home, hansard, tmp_path):
    script = f"""
        CREATE TABLE sessions AS SELECT 's' session_id, '/work' workspace_dir, '{CANARY}' extra_data, '{CANARY}' token;
        CREATE TABLE session_messages AS SELECT 1 id, 's' session_id, 'said long ago' data;
        CREATE TABLE agents AS SELECT '{CANARY}' api_key;"""
    run(home, script, ".minimax/sqlite.db")
    hansard("backup")
    assert CANARY.encode() not in hansard.everything_stored()
    home.wipe(".minimax")
    hansard("replay")
    hansard("restore")
    assert not (home.path / ".minimax/sqlite.db").exists()
    hansard("restore", "--target", tmp_path / "out")
    with closing(sqlite3.connect(tmp_path / "out/.minimax/sqlite.db")) as db:
        assert db.execute("SELECT * FROM session_messages").fetchall() == [(1, "s", "said long ago")]
