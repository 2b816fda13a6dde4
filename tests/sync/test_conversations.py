"""A conversation that goes on at one machine, and what its agent does to it meanwhile."""

import json
import os
import sqlite3
import subprocess
import sys
import time
from contextlib import closing, contextmanager
from datetime import timedelta

import pytest
import zstandard

from fixtures.agents import codex, opencode
from fixtures.home import Conversation
from fixtures.script import START, Delegate, Turn
from restore.undo.journal import Journal
from tests.sync.talk import FORKING, Talk, share_one

PROMPTS = ".claude/history.jsonl"


@pytest.fixture
def shared(fleet, laptop, desktop):
    """Gives an agent on the laptop and on the desktop, and the id of a conversation that both have."""

    def share(source, **turn):
        id = share_one(fleet, source, **turn)
        return Talk(laptop, source), Talk(desktop, source), id

    return share


@contextmanager
def running(*names, holding=None, cwd=None):
    """A process that has a file open for appending. `names` end its command line."""
    script = "import sys; file = sys.stdin.readline().strip(); kept = file and open(file, 'ab'); print(); input()"
    command = [sys.executable, "-u", *(names or ("-c", script))]
    if names:
        names[0].write_text(script)
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, cwd=cwd) as process:
        print(holding or "", file=process.stdin, flush=True)
        process.stdout.readline()
        try:
            yield process
        finally:
            process.communicate("\n")


def actions(report):
    return {step["action"] for step in report["steps"]}


def rows(home, database, query):
    with home.database(database) as db:
        return [tuple(row) for row in db.execute(query)]


@pytest.mark.parametrize("source", FORKING)
def test_it_goes_there_and_back_and_then_nothing_moves(fleet, shared, source):
    here, there, id = shared(source)

    there.go_on(id, "two", 1)
    there.machine.sync()
    here.machine.sync()
    here.go_on(id, "three", 2)
    fleet.sync()

    fleet.assert_at_rest()
    assert here.held() == there.held() == {id: ["one", "two", "three"]}


def test_rows_follow_the_turns_though_the_other_clock_is_behind(fleet, shared):
    here, there, id = shared("codex")

    there.go_on(id, "two", -5)
    there.machine.sync()
    fleet.sync()

    for side in (here, there):
        expected = ("two", str(side.project), str(side.transcript(id)))
        assert rows(side.home, codex.STATE, "SELECT preview, cwd, rollout_path FROM threads") == [expected]


def test_a_rollout_that_is_packed_here_is_extended_where_it_is(fleet, shared):
    here, there, id = shared("codex")
    plain = here.transcript(id)
    packed = here.home.write(f"{plain}.zst", zstandard.compress(plain.read_bytes()))
    plain.unlink()

    there.go_on(id, "two", 1)
    there.machine.sync()
    fleet.sync()

    assert here.held() == there.held() == {id: ["one", "two"]}
    assert rows(here.home, codex.STATE, "SELECT rollout_path FROM threads") == [(str(packed),)]


def test_a_codex_fork_that_comes_alone_finds_the_end_of_its_parent_here(fleet, shared):
    here, there, id = shared("codex")
    parent = Conversation(id, files=(there.home.relative(there.transcript(id)),))
    at = START + timedelta(hours=1)
    (file,) = codex.add_conversation(there.home, there.project, [Turn("aside")], at=at, fork_of=parent).files

    there.machine.sync()
    here.machine.sync()

    base = here.home.read_jsonl(file)[0]["payload"]["history_base"]
    assert base["end_byte_offset"] == here.transcript(id).stat().st_size != there.transcript(id).stat().st_size


def test_merely_opening_it_on_one_side_makes_no_fork(fleet, shared):
    here, there, id = shared("claude-code")
    here.home.extend_jsonl(here.transcript(id), [{"type": "permission-mode", "permissionMode": "plan"}])
    there.go_on(id, "two", 1)

    fleet.sync()
    fleet.sync()

    assert here.held() == there.held() == {id: ["one", "two"]}


def test_turns_that_were_taken_back_do_not_return_and_make_no_fork(fleet, shared):
    here, there, id = shared("opencode")
    there.go_on(id, "two", 1)
    there.machine.sync()
    here.machine.sync()
    with here.home.database(opencode.DATABASE) as db:
        for table in ("part", "message"):
            db.execute(f"DELETE FROM {table} WHERE time_created > (SELECT min(time_created) + 60000 FROM message)")
    with there.home.database(opencode.DATABASE) as db:
        db.execute("UPDATE session SET title = 'renamed', time_updated = time_updated + 1")

    there.machine.sync()
    here.machine.sync()
    assert here.held() == {id: ["one"]}
    here.go_on(id, "two, put better", 2)
    fleet.sync()

    assert here.held() == there.held() == {id: ["one", "two, put better"]}
    fleet.assert_at_rest()


def test_a_rewritten_side_file_follows_its_last_change(fleet, shared):
    here, there, id = shared("claude-code")
    todos = f".claude/todos/{id}-agent-{id}.json"

    for side, text in ((here, "[1]"), (there, "[2]"), (here, "[3]")):
        os.utime(side.home.write(todos, text), (1e9, 1e9 - int(text[1])))
        side.machine.sync()
        fleet.sync()
        assert here.machine.read(todos) == there.machine.read(todos) == text


def test_prompts_are_appended_to_a_shared_log_and_trimmed_ones_stay_out(fleet, laptop, desktop):
    laptop.write(PROMPTS, '{"display":"a"}\n')
    desktop.write(PROMPTS, '{"display":"b"}\n{"displ')
    fleet.sync()
    assert laptop.read(PROMPTS) == '{"display":"a"}\n{"display":"b"}\n'
    assert desktop.read(PROMPTS) == '{"display":"b"}\n{"display":"a"}\n'

    laptop.write(PROMPTS, '{"display":"b"}\n')
    desktop.append(PROMPTS, '{"display":"c"}\n')
    desktop.sync()
    fleet.sync()

    assert laptop.read(PROMPTS) == '{"display":"b"}\n{"display":"c"}\n'
    fleet.assert_at_rest()


def test_a_shared_log_gets_no_prompt_of_a_project_that_is_excluded_here(fleet, laptop, desktop):
    here, there = Talk(laptop, "codex"), Talk(desktop, "codex")
    desktop("exclude", "add", there.project)
    here.begin("for the client only")
    laptop.append(codex.PROMPTS, '{"session_id":"another","text":"for anyone"}\n')

    fleet.sync()

    assert [line["text"] for line in desktop.home.read_jsonl(codex.PROMPTS)] == ["for anyone"]


@pytest.mark.parametrize("source", ["claude-code", "codex", "opencode"])
def test_what_an_agent_cleaned_up_stays_elsewhere_and_returns_only_with_new_turns(fleet, shared, source):
    here, there, id = shared(source)
    other = here.begin("another", hour=5)
    fleet.sync()
    here.clean_up(id)

    fleet.sync()
    here.machine.sync("--source", source)  # another request looks at everything again
    assert (set(here.held()), set(there.held())) == ({other}, {id, other})

    there.go_on(id, "two", 1)
    there.machine.sync()
    here.machine.sync()
    assert here.held()[id] == ["one", "two"]


@pytest.mark.parametrize("source", ["claude-code", "minimax-code"])
def test_turns_arrive_although_their_machine_has_cleaned_them_up_since(fleet, shared, source):
    here, there, id = shared(source)
    there.begin("another", hour=5)
    there.go_on(id, "two", 1)
    there.machine("backup")
    there.clean_up(id)
    there.machine.sync()
    here.machine.sync()
    assert here.held()[id] == ["one", "two"]


def test_a_forgotten_prompt_does_not_travel_in_geminis_list_of_prompts(fleet, laptop, desktop):
    here, _ = Talk(laptop, "gemini-cli"), Talk(desktop, "gemini-cli")
    id = here.begin("the pelican plan")
    laptop("backup")
    laptop("forget", "--conversation", id, "--yes", expect=None)
    here.begin("harmless", hour=5)
    fleet.sync()
    (prompts,) = desktop.home.path.glob(".gemini/tmp/*/logs.json")
    assert [one["message"] for one in json.loads(prompts.read_bytes())] == ["harmless"]
    fleet.assert_at_rest()


def test_a_subagent_that_was_swept_does_not_return_with_new_turns(fleet, shared):
    here, there, id = shared("claude-code", calls=(Delegate(Turn("look around")),))
    (swept,) = here.home.path.glob(".claude/projects/*/*/subagents/*.jsonl")
    swept.unlink()
    there.go_on(id, "two", 1)

    there.machine.sync()
    here.machine.sync()

    assert (here.held(), swept.exists()) == ({id: ["one", "two"]}, False)


@pytest.mark.parametrize("source", ["claude-code", "opencode"])
def test_an_undo_is_no_cleaning_up(fleet, laptop, desktop, source):
    here, there = Talk(laptop, source), Talk(desktop, source)
    own, id = there.begin("own", hour=5), here.begin("one")
    laptop.sync()
    desktop.sync()

    desktop("sync", "--undo")
    assert set(there.held()) == {own}
    desktop.sync()

    assert set(there.held()) == {own, id}


def test_an_open_rollout_and_its_row_wait_for_the_next_run(fleet, shared):
    here, there, id = shared("codex")
    there.go_on(id, "two", 1)
    there.machine.sync()

    with running(holding=here.transcript(id)):
        assert actions(here.machine.sync()) == {"wait"}
        assert "it is open in a running Codex" in here.machine("sync").err
    assert rows(here.home, codex.STATE, "SELECT preview FROM threads") == [("one",)]

    here.machine.sync()
    assert here.held() == {id: ["one", "two"]}


def test_a_lock_counts_only_while_it_is_held(fleet, shared):
    here, there, id = shared("codex")
    there.go_on(id, "two", 1)
    there.machine.sync()

    with running(holding=here.home.write(f".codex/thread-writer-locks/{id}.lock", "")):
        assert actions(here.machine.sync()) == {"wait"}
    assert "extend" in actions(here.machine.sync())


@pytest.mark.parametrize(("source", "folder"), [("claude-code", ".claude"), ("qwen-code", ".qwen")])
def test_a_process_record_counts_only_while_its_process_lives(fleet, shared, source, folder):
    here, there, id = shared(source)
    there.go_on(id, "two", 1)
    there.machine.sync()
    here.home.write(f"{folder}/sessions/torn.json", '{"pid":')

    with running() as process:
        record = here.home.write(f"{folder}/sessions/1.json", json.dumps({"pid": process.pid, "sessionId": id}))
        assert actions(here.machine.sync()) == {"wait"}
        os.utime(record, (1e9, 1e9))  # so it is of an earlier process with the same number
        assert actions(here.machine.sync("--dry-run")) == {"extend"}
    record.touch()
    assert actions(here.machine.sync()) == {"extend"}


@pytest.mark.parametrize(
    ("source", "script"),
    [("pi", "pi"), ("opencode", "opencode"), ("gemini-cli", "node_modules/@google/gemini-cli/dist/index.js")],
)
def test_an_agent_without_a_trace_holds_the_conversations_of_its_folder(fleet, shared, source, script, tmp_path):
    (tmp_path / script).parent.mkdir(parents=True, exist_ok=True)
    here, there, id = shared(source)
    there.go_on(id, "two", 1)
    new = there.begin("new", hour=5)
    there.machine.sync()

    with running(tmp_path / script, cwd=here.project):
        here.machine.sync()
    assert here.held() == {id: ["one"], new: ["new"]}
    with running(tmp_path / script, cwd=tmp_path):
        here.machine.sync()
    assert here.held()[id] == ["one", "two"]


def test_a_database_that_is_locked_makes_only_its_own_conversations_wait(fleet, shared):
    here, there, id = shared("codex")
    there.go_on(id, "two", 1)
    there.machine.write(PROMPTS, '{"display":"a"}\n')
    there.machine.sync()

    with closing(sqlite3.connect(here.home.path / codex.STATE)) as db:
        db.execute("BEGIN IMMEDIATE")
        assert actions(here.machine.sync()) == {"wait", "write"}
    here.machine.sync()

    assert rows(here.home, codex.STATE, "SELECT preview FROM threads") == [("two",)]


def test_a_restore_leaves_a_file_that_was_opened_while_it_ran(fleet, shared, monkeypatch, request):
    here, there, id = shared("codex")
    there.go_on(id, "two", 1)
    there.machine.sync()
    here.machine("pull")
    before, draft_for, agent = here.transcript(id).read_bytes(), Journal.draft_for, running(holding=here.transcript(id))

    def opened_meanwhile(journal, path):
        agent.__enter__()
        request.addfinalizer(lambda: agent.__exit__(None, None, None))
        time.sleep(1)  # longer than one look at the processes is trusted for
        return draft_for(journal, path)

    monkeypatch.setattr(Journal, "draft_for", opened_meanwhile)
    report = here.machine.json("restore", "--machine", "desktop", expect=3)

    assert (actions(report), here.transcript(id).read_bytes()) == ({"wait"}, before)
    assert rows(here.home, codex.STATE, "SELECT preview FROM threads") == [("one",)]


def test_an_undo_leaves_an_open_conversation_for_later(fleet, shared):
    here, there, id = shared("codex")
    there.go_on(id, "two", 1)
    there.machine.sync()
    here.machine.sync()

    with running(holding=here.transcript(id)):
        assert "open in a running Codex" in here.machine("sync", "--undo", expect=3).err
    assert here.held() == {id: ["one", "two"]}
    here.machine("sync", "--undo")
    assert here.held() == {id: ["one"]}
