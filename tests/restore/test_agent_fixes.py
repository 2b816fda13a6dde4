"""Each agent gets what it needs after a move, and no other byte changes."""

import hashlib
import json
import os
import time
from datetime import timedelta

import pytest
import zstandard

from backup.sources import claude_code as claude_source
from backup.sources import pi as pi_source
from backup.sources import qwen_code as qwen_source
from fixtures import story
from fixtures.agents import claude_code, codex, gemini_cli, minimax_code, opencode, pi, qwen_code
from fixtures.script import START
from restore.fixes import NO_FIXES
from tests.restore.helpers import OPENCODE, advice, turns

DAY = 86400


@pytest.fixture
def project(home):
    return home.project("app")


@pytest.fixture
def new(grace):
    return grace.project("app")


def only_file(home, folder, pattern="*.jsonl"):
    (file,) = (home.path / folder).rglob(pattern)
    return file


def changed_lines(old, new):
    pairs = zip(old.split(b"\n"), new.split(b"\n"), strict=True)
    return [number for number, (before, after) in enumerate(pairs) if before != after]


@pytest.mark.parametrize("name", ["📦 数据.v2", "long/" * 45 + "📦"], ids=["astral", "long"])
def test_claude_codes_folder_is_renamed_and_its_bytes_stay(home, grace, move, name):
    (file,) = claude_code.add_conversation(home, home.project(name), turns(1)).files
    move()()
    restored = only_file(grace, ".claude/projects")
    assert restored.parent.name == claude_source.folder_name(str(grace.path / name))
    assert restored.read_bytes() == home.read(file)


def test_two_projects_that_shared_a_folder_each_take_its_memory(home, grace, move):
    for name in ("a/b", "a-b"):
        claude_code.add_conversation(home, home.project(name), turns(1), id=name.replace("/", "_"))
    home.write(f".claude/projects/{claude_source.folder_name(str(home.path / 'a/b'))}/memory/MEMORY.md", "Shared.")
    move()("--map", f"{home.path / 'a-b'}={grace.path / 'other'}")
    for name, id in (("a/b", "a_b"), ("other", "a-b")):
        folder = f".claude/projects/{claude_source.folder_name(str(grace.path / name))}"
        assert set(grace.files(folder)) == {f"{folder}/{id}.jsonl", f"{folder}/memory/MEMORY.md"}


def test_swept_files_become_young_and_keep_their_order(home, grace, move, project):
    for id, days in (("b", 400), ("c", 90), ("a", 2)):
        (file,) = claude_code.add_conversation(home, project, turns(1), id=id).files
        os.utime(home.path / file, (0, time.time() - days * DAY))
    for file in (".local/share/opencode/tool-output/tool_1", ".qwen/projects/x/subagents/s/agent-1.jsonl"):
        os.utime(home.write(file, "old"), (0, 0))
    assert '"cleanupPeriodDays": 3650' in advice(move()())
    chats = sorted((grace.path / ".claude/projects").rglob("*.jsonl"), key=os.path.getmtime)
    assert [chat.stem for chat in chats] == ["b", "c", "a"]
    for file in (*chats, only_file(grace, ".local/share/opencode", "tool_1"), only_file(grace, ".qwen")):
        assert 0 < time.time() - file.stat().st_mtime < DAY


@pytest.mark.parametrize(("agent", "source"), [(pi, pi_source), (qwen_code, qwen_source)], ids=["pi", "qwen-code"])
def test_only_the_folder_and_the_first_lines_cwd_change(home, grace, move, project, new, agent, source):
    (file,) = agent.add_conversation(home, project, story.rounding("x")).files
    move()()
    restored = grace.read(file.replace(source.folder_name(str(project)), source.folder_name(str(new))))
    assert changed_lines(home.read(file), restored) == [0]
    assert json.loads(restored.split(b"\n")[0]) == home.read_jsonl(file)[0] | {"cwd": str(new)}


def test_a_folder_name_that_would_be_too_long_is_refused(home, grace, move, project):
    pi.add_conversation(home, project, turns(1))
    report = move()("--map", f"{project}={grace.path / ('x' * 200) / ('y' * 200)}", expect=3)
    assert "longer than 255" in report["problems"][0]["reason"]


def test_gemini_never_takes_another_projects_slug(home, grace, move, project, new):
    (chat,) = gemini_cli.add_conversation(home, project, turns(1)).files
    gemini_cli.add_conversation(grace, other := grace.project("other/app"), turns(1))
    move()()
    assert grace.read(".gemini/tmp/app/.project_root") == str(other).encode()
    assert grace.read(".gemini/tmp/app-1/.project_root") == str(new).encode()
    assert grace.read(chat.replace("/app/", "/app-1/")) == home.read(chat)


def test_gemini_merges_into_the_slug_that_owns_the_project(home, grace, move, project, new):
    (chat,) = gemini_cli.add_conversation(home, project, turns(1)).files
    gemini_cli.add_conversation(grace, grace.project("other/app"), turns(1))
    gemini_cli.add_conversation(grace, new, turns(2))
    restore = move()
    restore()
    assert grace.read(chat.replace("/app/", "/app-1/"))
    assert len(json.loads(grace.read(".gemini/tmp/app-1/logs.json"))) == 3
    assert restore()["steps"] == []


@pytest.mark.parametrize(("days", "sweeps", "touched"), [(90, True, True), (5, True, False), (90, False, False)])
def test_geminis_date_is_touched_only_where_it_would_be_swept(home, grace, move, project, days, sweeps, touched):
    options = {"id": "0123456789", "at": START - timedelta(days=days)}
    (chat,) = gemini_cli.add_conversation(home, project, turns(1), **options).files
    grace.write_json(".gemini/settings.json", {"general": {"sessionRetention": {"enabled": sweeps}}})
    assert ("sessionRetention" in advice(move()())) == sweeps
    added = grace.read(chat).removeprefix(home.read(chat))
    assert bool(added) == touched
    if touched:
        assert json.loads(added)["$set"]["lastUpdated"] > START.isoformat()
        assert move()()["steps"] == []
        gemini_cli.add_conversation(home, project, turns(2), **options)
        move()()
        assert grace.read(chat).startswith(home.read(chat))


def test_an_old_gemini_conversation_follows_its_hashed_folder_and_is_not_swept(home, grace, move, project, new):
    def chat(folder):
        return f".gemini/tmp/{hashlib.sha256(str(folder).encode()).hexdigest()}/chats/session-1.json"

    pi.add_conversation(home, project, turns(1))
    home.write_json(chat(project), {"sessionId": "old", "lastUpdated": "2020-01-01T00:00:00.000Z", "messages": []})
    restore = move()
    restore()
    assert json.loads(grace.read(chat(new)))["lastUpdated"] > START.isoformat()
    assert restore()["steps"] == []


@pytest.mark.parametrize("packed", [False, True])
def test_codex_forks_point_at_their_parents_new_length(home, grace, move, project, new, packed):
    parent = codex.add_conversation(home, project, story.rounding("x"), title="Named")
    fork = codex.add_conversation(home, project, turns(1), fork_of=parent)
    again = codex.add_conversation(home, project, turns(1), fork_of=fork)
    original = home.read(parent.files[0])
    if packed:
        home.write(f"{parent.files[0]}.zst", zstandard.compress(original))
        home.wipe(parent.files[0])
    restore = move()
    restore("--conversation", again.id)
    if packed:
        restored = zstandard.ZstdDecompressor().decompressobj().decompress(grace.read(f"{parent.files[0]}.zst"))
    else:
        restored = grace.read(parent.files[0])
    for child, before in ((fork, restored), (again, grace.read(fork.files[0]))):
        assert grace.read_jsonl(child.files[0])[0]["payload"]["history_base"]["end_byte_offset"] == len(before)
    records = [json.loads(restored.split(b"\n")[number])["payload"] for number in changed_lines(original, restored)]
    assert [record.get("thread_settings", record)["cwd"] for record in records] == [str(new)] * len(records)
    assert [record.get("type") for record in records[:2]] == [None, "thread_settings_applied"]
    row = next(row for row in grace.rows(codex.STATE, ["threads"])["threads"] if row["id"] == parent.id)
    assert (row["cwd"], row["rollout_path"], row["name"]) == (str(new), str(grace.path / parent.files[0]), "Named")
    assert restore("--conversation", again.id)["steps"] == []


def test_codex_is_told_to_look_for_rollouts_that_have_no_row(home, grace, move, project):
    codex.add_conversation(home, project, turns(1))
    home.wipe(codex.STATE)
    codex.first_start(grace)
    move()()
    assert grace.rows(codex.STATE, ["backfill_state"])["backfill_state"][0]["status"] == "pending"


def test_codex_rows_go_into_the_generation_of_database_that_is_here(home, grace, move, project):
    codex.add_conversation(home, project, turns(1))
    codex.first_start(grace).rename(grace.path / ".codex/state_6.sqlite")
    move()()
    assert len(grace.rows(".codex/state_6.sqlite", ["threads"])["threads"]) == 1
    assert not (grace.path / codex.STATE).exists()


@pytest.mark.parametrize("here", ["another-remote", "no-remote", "no-repository"])
def test_opencode_sessions_take_the_project_id_and_path_of_their_new_folder(home, grace, move, here):
    home.project("app", remote="https://example.com/app.git")
    opencode.add_conversation(home, home.project("app/notes"), turns(1))
    remote = "https://example.com/fork.git" if here == "another-remote" else None
    top = grace.project("app", git=here != "no-repository", remote=remote, files={"new": "", "notes/a": ""})
    move()()
    rows = grace.rows(OPENCODE, ["session", "project"])
    (session,) = rows["session"]
    assert session["project_id"] == opencode.project_id(grace, top)
    assert session["project_id"] in {row["id"] for row in rows["project"]}
    assert session["directory"] == str(top / "notes")
    assert session["path"] == (
        "notes" if here != "no-repository" else (top / "notes").relative_to(top.anchor).as_posix()
    )


def test_minimax_code_lists_and_opens_everything_once_it_has_made_its_database(home, grace, move):
    built = minimax_code.build(home)
    story.projects(grace)
    restore = move()
    assert f"Start MiniMax Code once on {grace.path / '.minimax'}," in advice(restore(expect=3))
    assert not (grace.path / minimax_code.DATABASE).exists()
    for root in (".minimax", minimax_code.PROFILE):
        minimax_code.first_start(grace, root)
    restore()
    for one in built.conversations:
        root = minimax_code.PROFILE if one is built.conversations[-1] else ".minimax"
        before = minimax_code.check(home, one.id, root=root, cwd=one.project)
        assert before.opens
        assert minimax_code.check(grace, one.id, root=root, cwd=grace.path / home.relative(one.project)) == before
    assert all(grace.read(file) == home.read(file) for file in built.files)
    rows = grace.rows(minimax_code.DATABASE, [*minimax_code.ARCHIVE_TABLES, "local_runtime_sessions"])
    assert str(home.path) not in repr(rows)
    assert not any(rows[table] for table in minimax_code.ARCHIVE_TABLES)


def test_minimax_code_gets_its_marker_its_search_row_and_whole_lines(home, grace, move, project):
    session = minimax_code.add_conversation(home, project, turns(1), title="Hi")
    whole = home.read(session.files[0])
    home.append(session.files[0], '{"message_id":"msg-')
    with home.database(minimax_code.DATABASE) as db:
        db.execute("DELETE FROM local_runtime_pi_history_file_migrations")
    minimax_code.first_start(grace)
    assert "torn last line" in advice(move()())
    assert grace.read(session.files[0]) == whole
    assert minimax_code.check(grace, session.id).opens
    with grace.database(minimax_code.DATABASE) as db:
        found = db.execute("SELECT session_id FROM local_runtime_sessions_fts('title_terms: \"c68 c69\"')").fetchall()
    assert found == [(session.id,)]


def test_a_minimax_session_that_went_two_ways_keeps_its_files_and_rows_together(home, grace, move, project, new):
    minimax_code.add_conversation(home, project, turns(3), id="mvs_1")
    minimax_code.add_conversation(grace, new, story.other_way("x"), id="mvs_1")
    before = grace.rows(minimax_code.DATABASE, minimax_code.HISTORY_TABLES), grace.files(".minimax/v2/sessions")
    move()(expect=3)
    assert (
        grace.rows(minimax_code.DATABASE, minimax_code.HISTORY_TABLES),
        grace.files(".minimax/v2/sessions"),
    ) == before


def test_minimax_codes_legacy_root_is_not_shelved_by_a_restore(home, grace, move):
    home.write(".minimax/memory/user.md", "Ada")
    grace.write(".mavis/AGENTS.md", "In use.")
    move()()
    assert grace.read(".mavis/memory/user.md") == b"Ada"
    assert not (grace.path / ".minimax").exists()


def test_an_agent_without_known_fixes_is_restored_as_it_was_with_a_warning(home, grace, move, project, monkeypatch):
    monkeypatch.setattr("restore.fixes.fixes_for", lambda source: NO_FIXES)
    (file,) = pi.add_conversation(home, project, turns(1)).files
    assert "may not list" in advice(move()())
    assert grace.read(file) == home.read(file)
