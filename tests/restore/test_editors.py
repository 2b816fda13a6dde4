"""An editor lists what was restored, by its own rules for finding it."""

import hashlib
import json
import sys
from pathlib import Path

import pytest

from fixtures.agents import _editors, claude_code, cursor
from fixtures.home import CANARY
from fixtures.script import START
from restore.agents._vscode import folder_id
from tests.restore.editors import CODE, INDEX, ROO_KEY, Cline, Copilot, Cursor, Kilo, Roo, get, put, running
from tests.restore.helpers import advice, turns
from tests.sync.fleet import Fleet

each_editor = pytest.mark.parametrize(
    "editor", [Copilot(), Cursor(), Cline(), Roo(), Kilo()], ids=lambda one: one.source
)


@pytest.fixture
def old(home):
    return home.project("work/shop")


@pytest.fixture
def new(grace):
    return grace.project("work/shop")


@pytest.mark.parametrize(
    ("system", "path", "hashed"),
    [("linux", "/p", "/p77"), ("darwin", "/P", "/P1001"), ("win32", "C:/Src/p", r"c:\Src\p1000")],
)
def test_a_storage_folder_is_named_by_the_path_and_the_inode_or_birth_time(system, path, hashed):
    assert folder_id(path, system, inode=77, born_ns=1_000_600_000) == hashlib.md5(hashed.encode()).hexdigest()


@each_editor
def test_a_new_machine_lists_the_restored_beside_its_own_until_an_undo(hansard, home, grace, move, old, new, editor):
    editor.add(home, old, "adas")
    editor.add(grace, new, "hers")
    restore = move()

    assert restore()["support"] == {editor.source: "from its source"}
    assert editor.listed(grace, new) == {"adas", "hers"}
    assert restore()["steps"] == []
    hansard("restore", "--undo", "--yes")
    assert editor.listed(grace, new) == {"hers"}


@each_editor
def test_a_renamed_project_lists_its_conversations(hansard, home, old, editor):
    editor.add(home, old, "one")
    hansard("backup")
    editor.add(home, old, "not-backed-up")
    renamed = old.rename(old.with_name("store"))
    hansard("restore", "--map", f"{old}={renamed}", "--yes")

    assert editor.listed(home, renamed) == {"one", "not-backed-up"}
    assert hansard.json("restore")["steps"] == []
    hansard("backup")
    hansard("restore", "--yes")
    assert editor.listed(home, renamed) == {"one", "not-backed-up"}


def test_the_table_of_headers_in_newer_cursors_follows_a_rename(hansard, home, old):
    cursor.add_conversation(home, old, turns(1), id="one", at=START)
    hansard("backup")
    cursor.add_conversation(home, old, turns(1), id="not-backed-up", at=START)
    renamed = old.rename(old.with_name("store"))
    hansard("restore", "--map", f"{old}={renamed}", "--yes")

    headers = (json.loads(row["value"]) for row in home.rows(cursor.DATABASE, ["composerHeaders"])["composerHeaders"])
    assert [Path(one["workspaceIdentifier"]["uri"]["fsPath"]) for one in headers] == [renamed] * 2


@each_editor
def test_a_deleted_conversation_is_listed_again_from_an_earlier_version(hansard, home, old, editor):
    for id in ("one", "two"):
        editor.add(home, old, id)
    hansard("backup")
    for id in ("one", "two"):
        editor.delete(home, old, id)
    for id in ("three", "four"):
        editor.add(home, old, id)
    hansard("backup")

    hansard("restore", "--skip-gone", "--yes")
    assert editor.listed(home, old) == {"three", "four"}
    hansard("restore", "--conversation", "one", "--yes")
    assert editor.listed(home, old) == {"one", "three", "four"}
    hansard("restore", "--yes")
    assert editor.listed(home, old) == {"one", "two", "three", "four"}


@each_editor
def test_a_list_waits_for_a_running_editor(home, grace, move, old, new, editor):
    editor.add(home, old, "adas")
    editor.add(grace, new, "hers")
    restore = move()
    with running(grace, editor.state(new)):
        assert "wait" in {step["action"] for step in restore(expect=3)["steps"]}
    assert editor.listed(grace, new) == {"hers"}
    restore()
    assert editor.listed(grace, new) == {"adas", "hers"}


@each_editor
def test_a_sync_merges_the_lists_leaves_deleted_entries_out_and_comes_to_rest(hansard, monkeypatch, tmp_path, editor):
    fleet = Fleet(hansard, monkeypatch, tmp_path)
    homes = [fleet.add(label, label).home for label in ("laptop", "desk")]
    places = [(home, home.project("work/shop")) for home in homes]
    for place, id in zip(places, ("one", "two"), strict=True):
        editor.add(*place, id)
    fleet.sync()
    assert [editor.listed(*place) for place in places] == [{"one", "two"}] * 2

    editor.delete(*places[0], "two")
    editor.add(*places[1], "three")
    fleet.sync()
    assert [editor.listed(*place) for place in places] == [{"one", "three"}, {"one", "two", "three"}]
    fleet.assert_at_rest()


def test_chats_follow_a_project_that_arrives_later(hansard, home, grace, move, old):
    Copilot().add(home, old, "adas")
    move()()
    new = grace.project("work/shop")
    hansard("restore", "--yes")

    assert Copilot().listed(grace, new) == {"adas"}
    assert sum(path.endswith("adas.jsonl") for path in grace.files(CODE)) == 1


def test_a_window_of_several_folders_is_named_after_its_workspace_file(home, grace, move):
    def folder(user):
        path = str(user.path / "All.code-workspace")
        name = hashlib.md5((path if sys.platform == "linux" else path.lower()).encode()).hexdigest()
        return f"{CODE}/workspaceStorage/{name}"

    home.write_json(f"{folder(home)}/workspace.json", {"workspace": (home.path / "All.code-workspace").as_uri()})
    home.write(f"{folder(home)}/chatSessions/one.jsonl", "{}\n")
    move()()
    assert grace.read(f"{folder(grace)}/chatSessions/one.jsonl") == b"{}\n"


def test_roos_settings_and_excluded_tasks_stay_out_and_it_shares_its_database(hansard, home, grace, move, old, new):
    private = home.project("work/private")
    Roo().add(home, old, "shared")
    Roo().add(home, private, "quokka")
    put(home, f"{CODE}/globalStorage", INDEX, {"version": 1, "entries": {"loose": {"sessionId": "loose"}}})
    Roo().add(grace, new, "hers")
    hansard("exclude", "add", private)
    hansard("backup")
    stored = hansard.everything_stored()
    assert [text for text in (CANARY, "About quokka", "About shared") if text.encode() in stored] == ["About shared"]

    move()()
    assert get(grace, f"{CODE}/globalStorage", ROO_KEY)["openAiHeaders"] == f"{CANARY}-{grace.path.name}"
    assert Roo().listed(grace, new) == {"shared", "hers"}
    assert "loose" in get(grace, f"{CODE}/globalStorage", INDEX)["entries"]


def test_claudes_desktop_app_and_prompt_history_get_the_new_path_and_no_settings(hansard, home, grace, move, old, new):
    session = claude_code.add_conversation(home, old, turns(1))
    file = f"{_editors.APP}/Claude/claude-code-sessions/account/org/local_1.json"
    record = {"sessionId": "local_1", "cliSessionId": session.id, "cwd": str(old)}
    home.write_json(file, record | {"remoteMcpServersConfig": [{"headers": CANARY}]})
    home.write_jsonl(".claude/history.jsonl", [{"display": str(old), "project": str(old)}] * 2)
    hansard("backup")
    assert CANARY.encode() not in hansard.everything_stored()
    assert hansard.json("backup")["snapshot"] is None
    assert hansard.json("restore", "--overwrite")["steps"] == []

    restore = move()
    assert restore()["support"] == {"claude-code": "from its source"}
    assert json.loads(grace.read(file)) == record | {"cwd": str(new)}
    assert grace.read_jsonl(".claude/history.jsonl") == [{"display": str(old), "project": str(new)}] * 2
    assert restore()["steps"] == []


@pytest.mark.parametrize("is_listed", [True, False])
def test_geminis_hashed_folder_follows_its_project_or_is_named(home, grace, move, old, new, is_listed):
    def chat(project):
        return f".gemini/tmp/{hashlib.sha256(str(project).encode()).hexdigest()}/chats/session-1.json"

    home.write_json(".gemini/projects.json", {"projects": {str(old): "shop"} if is_listed else {}})
    home.write_json(chat(old), {"sessionId": "old", "messages": []})
    assert ("may not list" not in advice(move()())) == is_listed
    assert grace.read(chat(new if is_listed else old))


AGENT = ".minimax/agents/reviewer/agent.md"


def definition(folder, quote="", body="Review."):
    folder = json.dumps(str(folder)) if quote == '"' else f"{quote}{folder}{quote}"
    return f"---\r\nx-mavis:\r\n  avatar: ./avatar.png\r\n  defaultWorkspaceDir: {folder} # ours\r\n---\r\n{body}\r\n"


@pytest.mark.parametrize("quote", ["", "'", '"'])
def test_a_custom_minimax_agent_has_its_avatar_and_its_new_folder(home, grace, move, old, new, quote):
    prose = f"  defaultWorkspaceDir: {old}"
    home.write(AGENT, definition(old, quote, prose))
    home.write(".minimax/agents/reviewer/avatar.png", b"\x89PNG\r\n")
    restore = move()
    restore()

    assert grace.read(AGENT).decode() == definition(new, quote, prose)
    assert grace.read(".minimax/agents/reviewer/avatar.png") == b"\x89PNG\r\n"
    assert restore()["steps"] == []


def test_a_sync_passes_on_an_edit_of_a_custom_agent_with_each_machines_own_folder(hansard, monkeypatch, tmp_path):
    fleet = Fleet(hansard, monkeypatch, tmp_path)
    machines = [fleet.add(label, label) for label in ("laptop", "desk")]
    for editing, body in zip(machines, ("Review.", "Review kindly."), strict=True):
        editing.write(AGENT, definition(editing.home.path / "work", body=body))
        fleet.sync()
        assert [one.read(AGENT) for one in machines] == [
            definition(one.home.path / "work", body=body) for one in machines
        ]
    fleet.assert_at_rest()


def test_the_last_lines_say_how_far_each_agent_is_known_to_work(hansard, home, old):
    claude_code.add_conversation(home, old, turns(1))
    Copilot().add(home, old, "one")
    home.write(".codeium/windsurf/cascade/one.pb", b"\1")
    hansard("backup")
    home.wipe(".claude", CODE, ".codeium")
    tried, from_source, files_only = hansard("restore", "--yes").out.splitlines()[-3:]

    assert tried.endswith("tried on the real agent: claude-code.")
    assert from_source.endswith("never tried: copilot-chat.")
    assert files_only.startswith("Files only") and files_only.endswith("windsurf.")
