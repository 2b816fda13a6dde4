"""What an agent keeps in a new place is noticed, and what is known and unwanted is not."""

import os
import time

import pytest

from backup.capture import unknown
from fixtures import agents
from fixtures.agents._editors import APP
from fixtures.home import CANARY
from tests.support import TRANSCRIPT, stored_files, stored_rows, words_of

SAID = [{"type": "user", "message": {"role": "user", "content": f"{CANARY} what was said"}}]
OPENCODE = ".local/share/opencode/opencode.db"


@pytest.fixture(autouse=True)
def installed(home):
    home.write(TRANSCRIPT, "text\n")


def noticed(hansard, *options):
    """After a backup: each unknown path, with its tables."""
    hansard("backup", *options, expect=None)
    things = hansard.json("allow", "list")["unknown"]
    return {hansard.home.relative(thing["path"]): thing["tables"] for thing in things}


def rename_messages(home):
    with home.database(OPENCODE) as db:
        db.executescript("ALTER TABLE message RENAME TO message_v2; ALTER TABLE part RENAME TO part_v2")


@pytest.mark.parametrize(
    ("path", "pattern"),
    [
        (".claude/transcripts/2026/a.jsonl", ".claude/transcripts"),
        (".claude/v2/a.json", ".claude/v2"),
        (".claude/runs.ndjson", ".claude/runs.ndjson"),
        (".claude/memories/note.md", ".claude/memories"),
        (".claude/archive/a.jsonl.zst", ".claude/archive"),
        (".claude/projects/-work-app/s2.ndjson", ".claude/projects/*/*.ndjson"),
        (".claude/projects/-work-app/s1/teams/a.jsonl", ".claude/projects/*/*/teams"),
        (".codex/sessions/2026/12/01/thread-1.jsonl", ".codex/sessions/*/*/*/*.jsonl"),
        (".gemini/tmp/config/sessions/a.jsonl", ".gemini/tmp/*/*/*.jsonl"),
    ],
)
def test_history_in_a_new_place_is_noticed_and_neither_stored_nor_shown(home, hansard, path, pattern):
    assert noticed(hansard) == {}
    home.write_jsonl(path, SAID)
    assert noticed(hansard) == noticed(hansard) == {pattern: []}
    assert list(stored_files(hansard)) == [TRANSCRIPT]
    assert not any(CANARY.encode() in data for data in home.files(hansard.context.state_dir).values())

    hansard("allow", "add", home.path / pattern)
    assert noticed(hansard) == {}
    assert stored_files(hansard)[path] == home.read(path)


@pytest.mark.parametrize(
    "paths",
    [
        [".claude/plugins/marketplaces/x/evals/chat.jsonl"],
        [".claude/telemetry/events.jsonl", ".claude/sessions/4711.json", ".claude/new-cache/a.jsonl"],
        [".claude/tool/tests/chat.jsonl", ".claude/tool/package.json"],
        [".claude/clone/data/chat.jsonl", ".claude/clone/.git/HEAD"],
        [".claude/backups/chat.json", ".claude/session-settings.json"],
        [".gemini/antigravity/brain/a/.system_generated/logs/transcript.jsonl", ".qwen/usage_record.jsonl"],
        [f"{APP}/Code/User/globalStorage/some.extension/chats/a.json", f"{APP}/Code/User/History/1/a.jsonl"],
    ],
)
def test_caches_plugins_checkouts_and_other_programs_raise_no_notice(home, hansard, paths):
    for path in paths:
        home.write_jsonl(path, SAID)
    assert noticed(hansard) == {}


def test_a_new_file_that_holds_no_messages_raises_no_notice_until_it_does(home, hansard):
    home.write_jsonl(".claude/stats/daily.jsonl", [{"day": 1, "tokens": 5}])
    assert noticed(hansard) == {}
    home.extend_jsonl(".claude/stats/daily.jsonl", SAID)
    assert noticed(hansard) == {".claude/stats": []}
    home.wipe(".claude/stats")
    assert noticed(hansard) == {}


def test_a_backup_of_other_things_leaves_the_notice_standing(home, hansard):
    home.write_jsonl(".claude/transcripts/a.jsonl", SAID)
    expected = noticed(hansard)
    assert noticed(hansard, "--source", "pi") == noticed(hansard, "--only", "memory") == expected != {}


def test_what_is_excluded_or_declared_by_the_user_is_not_unknown(home, hansard):
    home.write_jsonl(".claude/transcripts/a.jsonl", SAID)
    home.write_jsonl(".claude/chats/a.jsonl", SAID)
    hansard.configure("[exclude]\npatterns = ['transcripts/']\n[custom.mine]\nroots = '~/.claude'\nhistory = 'chats'")
    assert noticed(hansard) == {}


def test_renamed_tables_are_noticed_and_their_stored_rows_stay(home, hansard):
    conversation = agents.build_all(home, ["opencode"])["opencode"].conversations[0].id
    assert noticed(hansard) == {}
    rename_messages(home)
    assert noticed(hansard) == noticed(hansard) == {OPENCODE: ["message_v2", "part_v2"]}
    rows = stored_rows(hansard, conversation)
    assert {"message", "part"} <= {row.table for row in rows if not row.deleted}
    assert not any(row.table.endswith("_v2") for row in rows)


def test_a_damaged_unknown_table_keeps_nothing_from_being_stored(home, hansard):
    conversation = agents.build_all(home, ["opencode"])["opencode"].conversations[0].id
    with home.database(OPENCODE) as db:
        db.execute("CREATE TABLE chat_notes AS SELECT 'x' AS text")
        query = "SELECT (rootpage - 1) * page_size FROM sqlite_master, pragma_page_size WHERE name = 'chat_notes'"
        (offset,) = db.execute(query).fetchone()
    with (home.path / OPENCODE).open("r+b") as file:
        file.seek(offset)
        file.write(b"\xff" * 16)
    hansard("backup")
    assert stored_rows(hansard, conversation)


def test_a_new_database_is_noticed_for_its_tables_of_history_alone(home, hansard):
    with home.database(".claude/store.db") as db:
        db.executescript("""
            CREATE TABLE turns (session_id, body); INSERT INTO turns VALUES (1, 'x');
            CREATE TABLE chats (id, title);
            CREATE TABLE metrics (name, value); INSERT INTO metrics VALUES (1, 2);
            CREATE TABLE sessions (id, data, access_token); INSERT INTO sessions VALUES (1, 2, 3);
            CREATE VIRTUAL TABLE message_words USING fts5(content); INSERT INTO message_words VALUES ('x');
        """)
    before = home.files(".claude")
    assert noticed(hansard) == {".claude/store.db": ["turns"]}
    assert home.files(".claude") == before


def test_an_idle_backup_opens_nothing_unknown_and_leaves_large_folders_alone(home, hansard, monkeypatch):
    home.write_jsonl(".claude/small/a.jsonl", [{"n": 1}])
    for number in range(unknown.SMALL_GROUP + 1):
        home.write_jsonl(f".claude/large/{number}.json", [{"n": 1}])
    hansard("backup")
    listed, scandir = [], os.scandir
    with monkeypatch.context() as patch:
        patch.setattr(os, "scandir", lambda path: listed.append(str(path)) or scandir(path))
        patch.setattr(unknown, "looks_like_history", lambda *path: pytest.fail(f"{path} was opened"))
        hansard("backup")
    assert {name for name in ("small", "large") if any(f".claude{os.sep}{name}" in path for path in listed)} == {
        "small"
    }

    home.write_jsonl(".claude/large/new.json", SAID)
    later = time.time() + unknown.LARGE_GROUP_SECONDS
    monkeypatch.setattr(unknown.time, "time", lambda: later)
    assert noticed(hansard) == {".claude/large": []}


def test_each_of_the_three_states_is_explained(home, hansard):
    home.plant(".claude/settings.json", ".claude/plugins/a.js", ".claude/novel.bin")
    reasons = {one["path"].rstrip("/"): one["reason"] for one in hansard.json("backup", "--explain-skips")["skipped"]}
    assert [reasons[str(home.path / ".claude" / name)] for name in ("settings.json", "plugins", "novel.bin")] == [
        "may hold a credential",
        "is known, and holds no history of its own",
        "is not on the allowlist",
    ]


def notices(hansard):
    hansard("backup")
    return {notice["kind"]: notice for notice in hansard.json("status")["notices"]}


def follow(hansard, notice):
    hansard(*words_of(notice["command"])[1:])


def test_unknown_history_is_not_safe_until_it_is_stored(home, hansard):
    home.write_jsonl(".claude/it's {new}/a.jsonl", SAID)
    said = hansard("backup").err
    assert "not backed up" in said
    assert CANARY not in said + hansard("status", "--check", expect=1).out
    follow(hansard, notices(hansard)["unknown-path"])
    hansard("status", "--check", expect=1)
    assert "unknown-path" not in notices(hansard)
    hansard("status", "--check")


def test_a_dismissed_notice_stays_away_until_it_has_grown_much(home, hansard):
    file = home.write_jsonl(".claude/transcripts/a.jsonl", SAID)
    hansard("dismiss", notices(hansard)["unknown-path"]["id"])
    home.append(file, "{}\n")
    assert "unknown-path" not in notices(hansard)
    hansard("status", "--check")
    os.truncate(file, 16 << 20)
    assert "unknown-path" in notices(hansard)


def test_an_old_leftover_raises_no_notice_until_it_grows(home, hansard):
    file = home.write_jsonl(".claude/transcripts/a.jsonl", SAID)
    os.utime(file, (0, time.time() - 90 * 86_400))
    assert "unknown-path" not in notices(hansard)
    assert noticed(hansard) == {".claude/transcripts": []}
    home.append(file, "{}\n")
    assert "unknown-path" in notices(hansard)


def test_adding_renamed_tables_clears_the_notice_of_the_vanished_ones(home, hansard):
    agents.build_all(home, ["opencode"])
    usual = notices(hansard).keys()
    rename_messages(home)
    raised = notices(hansard)
    assert raised.keys() - usual == {"unknown-tables", "vanished-tables"}
    assert "tables message, part in" in raised["vanished-tables"]["message"]
    follow(hansard, raised["unknown-tables"])
    assert notices(hansard).keys() == usual


def test_a_dropped_table_is_noticed_until_that_is_dismissed(home, hansard):
    agents.build_all(home, ["opencode"])
    hansard("backup")
    with home.database(OPENCODE) as db:
        db.execute("DROP TABLE todo")
    hansard("backup")
    hansard("backup", "--full")
    hansard("status", "--check", expect=1)
    hansard("dismiss", notices(hansard)["vanished-tables"]["id"])
    hansard("status", "--check")


def test_a_database_that_only_has_a_new_name_raises_no_alarm(home, hansard):
    agents.build_all(home, ["codex"])
    usual = notices(hansard).keys()
    for file in home.path.glob(".codex/state_5.sqlite*"):
        file.rename(file.with_name(file.name.replace("_5", "_6")))
    assert notices(hansard).keys() == usual
    hansard("status", "--check")


@pytest.mark.parametrize(
    ("record", "is_missed"),
    [
        ({"type": "user", "message": {"role": "user", "parts": [{"text": "heron"}]}}, True),
        ({"type": "turn", "speaker": "human", "says": "heron"}, True),
        ({"type": "assistant", "message": {"role": "assistant", "blocks": [{"words": "heron"}]}}, True),
        ({"type": "user", "message": {"role": "user", "content": "<command-name>/exit</command-name>"}}, False),
    ],
)
def test_a_conversation_in_a_new_shape_is_noticed_and_an_empty_one_is_not(home, hansard, record, is_missed):
    home.write_jsonl(TRANSCRIPT, [{"type": "new-bookkeeping"}, record])
    assert ("skipped" in notices(hansard)) is is_missed
    assert ("could not be read" in hansard("search", "egret").err) is is_missed
