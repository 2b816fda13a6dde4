"""`hansard allow`: adding to this machine's allowlist, and what other machines make of it."""

import pytest

from fixtures import agents
from fixtures.home import CANARY, Home
from tests.backup.capture.test_unknown import OPENCODE, noticed, rename_messages
from tests.support import TRANSCRIPT, stored_files, stored_items, words_of

NEW = ".claude/transcripts/a.jsonl"
RENAMED = ("session", "message_v2", "part_v2")


@pytest.fixture
def opencode(home):
    return agents.build_all(home, ["opencode"])["opencode"]


def add_renamed(hansard):
    hansard("allow", "add", f"~/{OPENCODE}", "--table", "MESSAGE_V2", "--table", "part_v2")


def run_suggestions(hansard, said):
    commands = [line.partition("to add it: hansard ")[2] for line in said.splitlines() if "to add it" in line]
    assert commands
    for command in commands:
        hansard(*words_of(command))


def test_an_addition_is_listed_and_can_be_taken_back(home, hansard):
    home.write(NEW, "one\n")
    hansard("allow", "add", "~/.claude/transcripts", "--dry-run")
    assert hansard.json("allow", "list")["added"] == []
    hansard("allow", "add", "~/.claude/transcripts/")
    assert "already" in hansard("allow", "add", home.path / NEW).out
    expected = {"source": "claude-code", "path": str(home.path / ".claude/transcripts"), "table": None}
    assert hansard.json("allow", "list")["added"] == [expected]
    assert not hansard.context.config_file.exists()
    hansard("backup")

    hansard("allow", "remove", "~/.claude/transcripts")
    home.append(NEW, "two\n")
    assert noticed(hansard) == {".claude/transcripts": []}
    assert stored_files(hansard) == {NEW: b"one\n"}
    assert not any(stored.item.gone for stored in stored_items(hansard))
    assert "has not been added" in hansard("allow", "remove", "~/.claude/transcripts", expect=1).err


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("~/.claude/.credentials.json", "credential"),
        ("~/.claude/settings.json", "credential"),
        ("~/.claude/backups", "credential"),
        ("~/.codex/shell_snapshots/a.sh", "credential"),
        ("~/.config/opencode/opencode.json", "credential"),
        (f"~/{OPENCODE} --table account", "credential"),
        (f"~/{OPENCODE} --table Session_Share", "credential"),
        (f"~/{OPENCODE} --table logins", "credential"),
        ("~/.codex/state_9.sqlite --table remote_control_enrollments", "credential"),
        (f"~/{OPENCODE}", "--table"),
        (f"~/{OPENCODE}-wal", "--table"),
        ("~/.claude", "all of"),
        ("~/.claude/**/*", "all of"),
        ("~/.claude/../.ssh", "not in the folder"),
        ("~/.claude/file-history/a/b", "include"),
        (f"~/{TRANSCRIPT} --table a", "SQLite"),
        ("~/.claude/transcripts ~/.claude/settings.json", "Nothing was changed"),
    ],
)
def test_what_must_not_be_added_is_refused(home, hansard, opencode, arguments, words):
    with home.database(OPENCODE) as db:
        db.execute("CREATE TABLE logins (id, refresh_token)")
    assert words in hansard("allow", "add", *arguments.split(), expect=1).err
    assert not hansard.context.additions_file.exists()


def test_no_addition_reaches_a_credential_even_if_it_is_written_by_hand(home, hansard, opencode):
    home.write(NEW, "text")
    names = ("auth.json", "settings.json", "mcp/x.txt", ".env", "copy.db.bak", "x.db-wal")
    home.plant(*(f".claude/transcripts/{name}" for name in names), ".claude/settings.json", ".claude/backups/a.json")
    for path in (".claude/transcripts/data", OPENCODE):
        with home.database(path) as db:
            db.execute(f"CREATE TABLE logins AS SELECT '{CANARY}' AS api_key")
    home.write(
        hansard.context.additions_file,
        "[claude-code.data]\npaths = ['transcripts', '*.json', 'backups']\n"
        "[opencode.data.tables]\n'opencode.db' = ['account', 'logins']\n[next-year.data]\npaths = ['x']",
    )
    assert "api_key" in hansard("backup", expect=3).err
    assert NEW in stored_files(hansard)
    assert CANARY.encode() not in hansard.everything_stored()
    assert "no such agent" in hansard("allow", "list").out


@pytest.mark.parametrize("text", ["[claude-code.data]\npaths = ['../x']", "[claude-code.data]\npath = ['x']", "a = 1"])
def test_a_mistake_in_the_file_is_named_with_its_line(home, hansard, text):
    home.write(hansard.context.additions_file, text)
    assert f"allowlist.toml, line {len(text.splitlines())}" in hansard("backup", expect=1).err


def test_the_file_keeps_its_comments_and_line_ends(home, hansard):
    text = "\ufeff# mine\r\n[claude-code.data]\r\npaths = ['chats']  # why\r\n"
    file = home.write(hansard.context.additions_file, text)
    for verb in ("add", "remove"):
        hansard("allow", verb, "~/.claude/transcripts")
    assert file.read_bytes() == text.encode()


def test_an_excluded_project_stays_out_of_additions(home, hansard, opencode):
    project = opencode.conversations[0].project
    home.write_jsonl(NEW, [{"cwd": str(project), "text": CANARY}])
    rename_messages(home)
    hansard.configure(f"[exclude]\nprojects = ['{project}']")
    hansard("allow", "add", "~/.claude/transcripts")
    add_renamed(hansard)
    hansard("backup")
    stored = {one.item.conversation for one in stored_items(hansard) if one.item.path == "./opencode.db"} - {None}
    assert stored == {one.id for one in opencode.conversations if one.project != project} != set()
    assert CANARY.encode() not in hansard.everything_stored()


def test_added_tables_are_stored_by_conversation_and_come_back(home, hansard, opencode):
    hansard("backup")
    rename_messages(home)
    add_renamed(hansard)
    assert noticed(hansard) == {}
    assert hansard.json("backup")["snapshot"] is None
    rows = home.rows(OPENCODE, RENAMED)
    home.wipe(".local/share/opencode")
    hansard("backup", expect=None)
    hansard("restore")
    assert home.rows(OPENCODE, RENAMED) == rows


def test_forgetting_a_conversation_reaches_its_added_rows(home, hansard, opencode):
    conversation = opencode.conversations[0].id
    with home.database(OPENCODE) as db:
        db.execute(f"CREATE TABLE notes AS SELECT '{conversation}' AS session_id, 'hoopoe' AS text")
    hansard("allow", "add", f"~/{OPENCODE}", "--table", "notes")
    hansard("backup")
    assert b"hoopoe" in hansard.everything_stored()
    hansard("forget", "--conversation", conversation, "--yes")
    hansard("backup", "--full")
    assert b"hoopoe" not in hansard.everything_stored()


def test_a_renamed_main_table_can_be_added_too(home, hansard, opencode):
    hansard("backup")
    with home.database(OPENCODE) as db:
        db.execute("ALTER TABLE session RENAME TO session_v2")
    assert noticed(hansard) == {OPENCODE: ["session_v2"]}
    hansard("allow", "add", f"~/{OPENCODE}", "--table", "session_v2")
    hansard("backup")
    rows = home.rows(OPENCODE, ("session_v2", "message", "part"))
    home.wipe(".local/share/opencode")
    hansard("restore")
    assert home.rows(OPENCODE, rows) == rows


def test_a_database_that_nothing_declares_can_be_added(home, hansard):
    with home.database(".claude/store.db") as db:
        db.executescript(
            "CREATE TABLE turns (id PRIMARY KEY, session_id, body); INSERT INTO turns VALUES (1, 's', 'x')"
        )
        db.execute(f"CREATE TABLE other AS SELECT '{CANARY}' AS text")
    hansard("allow", "add", "~/.claude/store.db", "--table", "turns")
    assert noticed(hansard) == {}
    assert CANARY.encode() not in hansard.everything_stored()
    with home.database(".claude/store.db") as db:
        db.execute("DELETE FROM turns")
    hansard("restore")
    assert home.rows(".claude/store.db", ["turns"]) == {"turns": [{"id": 1, "session_id": "s", "body": "x"}]}


def test_another_machine_names_additions_and_restores_them_once_its_user_has_added_them(
    home, hansard, opencode, tmp_path
):
    home.write(TRANSCRIPT, "known\n")
    home.write(NEW, "new\n")
    home.write(".claude/transcripts/b.jsonl", "new\n")
    rename_messages(home)
    hansard("allow", "add", "~/.claude/transcripts")
    add_renamed(hansard)
    hansard("backup")
    store, counts = hansard.context.store_path, {name: len(rows) for name, rows in home.rows(OPENCODE, RENAMED).items()}

    grace = Home(tmp_path / "grace")
    hansard.use(grace)
    said = hansard("restore", "--from", store, expect=3).err
    assert said.count("hansard allow add") == 3
    assert list(grace.files(".claude")) == [TRANSCRIPT]
    restored = {name: len(rows) for name, rows in grace.rows(OPENCODE, RENAMED).items()}
    assert restored == counts | {"message_v2": 0, "part_v2": 0}
    assert not hansard.context.additions_file.exists()

    run_suggestions(hansard, said)
    assert "allow add" not in hansard("restore", "--from", store, expect=None).err
    assert grace.read(NEW) == b"new\n"
    assert {name: len(rows) for name, rows in grace.rows(OPENCODE, RENAMED).items()} == counts


def test_an_added_table_follows_its_database_to_a_new_name(home, hansard):
    thread = agents.build_all(home, ["codex"])["codex"].conversations[0].id
    with home.database(".codex/state_5.sqlite") as db:
        db.execute(f"CREATE TABLE notes AS SELECT '{thread}' AS thread_id, 'hoopoe' AS text")
    hansard("allow", "add", "~/.codex/state_5.sqlite", "--table", "notes")
    hansard("backup")
    for file in home.path.glob(".codex/state_5.sqlite*"):
        file.rename(file.with_name(file.name.replace("_5", "_6")))
    assert noticed(hansard) == {}
    assert "./state_6.sqlite" in {stored.item.path for stored in stored_items(hansard)}
    hansard("status", "--check")
    hansard("allow", "remove", "~/.codex/state_6.sqlite")
    assert noticed(hansard) == {".codex/state_6.sqlite": ["notes"]}
    assert "wipe" not in {notice["kind"] for notice in hansard.json("status")["notices"]}
