import json
import os
import subprocess
import sys

import pytest

from fixtures import agents, story
from fixtures.agents import codex, gemini_cli, minimax_code, opencode
from restore.undo.journal import discard_all
from tests.restore.helpers import OPENCODE, OPENCODE_TABLES, agents_files, turns

# Dies without any clean-up, just before its Nth change to the home.
KILLED = """
import os, signal, sys
from hansard.main import run
left = int(sys.argv[1])
def watch(event, arguments):
    global left
    is_change = event in ("os.rename", "os.link", "os.remove") and str(arguments[0]).startswith(os.environ["HOME"])
    if is_change and (left := left - 1) <= 0:
        os.kill(os.getpid(), getattr(signal, "SIGKILL", signal.SIGTERM))
sys.addaudithook(watch)
sys.exit(run(sys.argv[2:]))
"""


def test_undo_leaves_an_empty_home_empty(home, grace, hansard, move):
    agents.build_all(home, ["claude-code", "codex", "gemini-cli", "opencode"])
    move()(expect=3)
    restored = grace.files()
    hansard("restore", "--undo", "--dry-run")
    assert grace.files().keys() == restored.keys()
    hansard("restore", "--undo")
    assert [path for path in grace.files() if "/hansard/" not in path] == []
    assert not (grace.path / ".claude").exists()
    assert "no restore to undo" in hansard("restore", "--undo", expect=1).err


def test_undo_takes_rows_out_of_a_database_in_use(home, grace, hansard, move):
    minimax_code.add_conversation(home, home.project("app"), turns(2))
    opencode.add_conversation(home, home.project("app"), turns(2))
    minimax_code.add_conversation(grace, grace.project("own"), turns(1))
    opencode.first_start(grace)

    def rows():
        tables = (*minimax_code.HISTORY_TABLES, "local_runtime_sessions_fts")
        return grace.rows(minimax_code.DATABASE, tables), grace.rows(OPENCODE, OPENCODE_TABLES)

    before = rows()
    move()()
    assert rows() != before
    hansard("restore", "--undo")
    assert rows() == before


def test_undo_puts_back_what_was_overwritten_one_restore_at_a_time(home, hansard):
    home.write(".codex/AGENTS.md", "stored")
    hansard("backup")
    for text in ("first", "second"):
        home.write(".codex/AGENTS.md", text)
        hansard("restore", "--overwrite")
    hansard("restore")
    hansard("restore", "--undo")
    assert home.read(".codex/AGENTS.md") == b"second"
    saved = hansard("restore", "--undo", expect=3).err.strip().rpartition("is in ")[2]
    assert (home.read(".codex/AGENTS.md"), home.read(saved)) == (b"second", b"first")
    discard_all(hansard.context)
    assert not os.path.exists(saved)


def test_undo_keeps_a_continued_conversation_with_all_that_it_needs(home, grace, hansard, move):
    project = home.project("app")
    parent = codex.add_conversation(home, project, turns(1))
    fork = codex.add_conversation(home, project, turns(1), fork_of=parent)
    untouched = codex.add_conversation(home, project, turns(1))
    chat = gemini_cli.add_conversation(home, project, turns(1))
    session = minimax_code.add_conversation(home, project, turns(1))
    minimax_code.first_start(grace)
    move()()
    for conversation in (fork, chat):
        grace.append(conversation.files[0], "{}\n")
    with grace.database(minimax_code.DATABASE) as db:
        db.execute("UPDATE local_runtime_sessions SET title = 'Renamed'")

    assert "changed since" in hansard("restore", "--undo", expect=3).err

    assert {row["id"] for row in grace.rows(codex.STATE, ["threads"])["threads"]} == {parent.id, fork.id}
    assert [(grace.path / one.files[0]).exists() for one in (parent, fork, untouched)] == [True, True, False]
    assert grace.read(".gemini/tmp/app/.project_root")
    assert minimax_code.check(grace, session.id).opens


def test_undo_never_takes_a_newer_conversation_with_a_shared_row(home, grace, hansard, move):
    opencode.add_conversation(home, home.project("app"), turns(1))
    move()()
    own = opencode.add_conversation(grace, grace.project("app"), turns(1))
    hansard("restore", "--undo")
    assert [row["id"] for row in grace.rows(OPENCODE, ["session"])["session"]] == [own.id]


@pytest.mark.parametrize("then", ["finish", "undo"])
@pytest.mark.parametrize("changes", [1, 5, 12])
def test_a_killed_restore_leaves_whole_files_and_can_be_finished_or_undone(home, hansard, changes, then):
    built = agents.build_all(home, ["pi", "opencode", "codex"])
    hansard("backup")
    whole, rows = agents_files(home), home.rows(OPENCODE, OPENCODE_TABLES)
    home.wipe(".codex")
    with home.database(OPENCODE) as db:
        db.execute("DELETE FROM project")
    home.write(built["pi"].history[0], home.read(built["pi"].history[0])[:50])
    before = agents_files(home)

    assert subprocess.run(
        [sys.executable, "-c", KILLED, str(changes), "restore"], capture_output=True
    ).returncode not in (0, 3)

    for path, data in agents_files(home).items():
        assert "/.hansard-" in path or data in (whole[path], before.get(path))
    if then == "finish":
        hansard("restore")
        assert all(home.read(path) == whole[path] for one in built.values() for path in one.files)
        assert home.rows(OPENCODE, OPENCODE_TABLES) == rows
    hansard("restore", "--undo")
    assert agents_files(home) == before
    assert not (home.path / ".codex").exists()
    assert home.rows(OPENCODE, ["session"]) == {"session": []}


@pytest.mark.parametrize(("source", "changes"), [*(("claude-code", n) for n in (6, 18, 22, 24)), ("gemini-cli", 12)])
def test_a_killed_mend_loses_no_conversation(home, hansard, source, changes):
    (folder, *_) = agents.builder(source).build(home).folders
    hansard("backup")
    old, new = home.path / story.BILLING, home.path / "renamed"
    old.rename(new)

    def contents():
        return sorted(data for path, data in home.files(folder).items() if not path.endswith(".project_root"))

    in_prompt_history = [f'"project":{json.dumps(str(path))}'.encode() for path in (old, new)]
    before = sorted(data.replace(*in_prompt_history) for data in contents())
    mend = ["restore", "--map", f"{old}={new}"]
    assert subprocess.run([sys.executable, "-c", KILLED, str(changes), *mend], capture_output=True).returncode not in (
        0,
        3,
    )
    hansard(*mend)
    assert contents() == before


def test_a_kept_file_has_its_reason_in_words(home, hansard):
    home.write(".codex/AGENTS.md", "stored")
    hansard("backup")
    home.write(".codex/AGENTS.md", "first")
    assert "--overwrite replaces what differs" in hansard("restore", expect=3).err
    assert [step["reason"] for step in hansard.json("restore", expect=3)["steps"]] == ["it differs from the stored one"]
    hansard("restore", "--overwrite")
    home.write(".codex/AGENTS.md", "second edit")
    (change,) = hansard.json("restore", "--undo", expect=3)["changes"]
    assert list(change) == ["source", "path", "conversation", "rows", "reason"]
    assert change["reason"].startswith("it has changed since; what was there before is in ")
