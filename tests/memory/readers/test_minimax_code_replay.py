"""MiniMax Code through the command line: what only the store and the index together can show."""

import json
import sqlite3
from contextlib import closing

import pytest

from backup.agents.roots import expand
from fixtures import story
from fixtures.agents import minimax_code
from fixtures.home import CANARY, Tokens, json_lines
from fixtures.script import Shell, Turn


def tokens(listed):
    return Tokens(listed["input"], listed["cache_read"], listed["output"])


def spent(hansard):
    return sum(row["tokens"]["total"] for row in hansard.json("usage"))


@pytest.fixture
def session(home):
    return minimax_code.add_conversation(home, home.project("app"), story.rounding("vole"))


def test_every_kind_of_session_is_read_from_the_store_alone(hansard, home):
    built = minimax_code.build(home)
    hansard("backup")
    home.wipe(*built.folders)
    listed = {each["id"]: each for each in hansard.json("conversations")}

    assert {id: (each["prompts"], each["replies"], each["tool_calls"]) for id, each in listed.items()} == {
        each.id: (each.prompts, each.replies, each.tool_calls) for each in built.conversations
    }
    assert {id: (each["project"], each["parent"]) for id, each in listed.items()} == {
        each.id: (str(each.project), each.parent or each.forked_from) for each in built.conversations
    }
    assert spent(hansard) == sum(each.tokens.total for each in built.conversations)
    assert sum(each["scheduled"] for each in listed.values()) == 1
    assert len(hansard.json("search", "lastrow")) == 1  # only in a report
    assert hansard.json("search", "orphaned") == []
    assert "no compaction links to" in hansard("import", "--explain-skips").out


def test_what_a_rewind_removed_is_kept_marked_and_charged_once(hansard, home, session):
    hansard("import")
    lines = home.read_jsonl(session.files[0])
    second = max(number for number, line in enumerate(lines) if line["message"]["role"] == "user")
    home.write(session.files[0], json_lines(lines[:second]))
    hansard("import")
    shown = hansard.json("show", session.id)

    assert [each["removed"] for each in shown["messages"]] == [False] * 5 + [True] * 4
    assert tokens(shown["tokens"]) == session.tokens
    assert [commit["hash"] for commit in shown["commits"]] == ["4f2a9c1"]


def test_a_compaction_between_two_backups_removes_nothing(hansard, home):
    turns, project = story.csv_import("vole"), home.project("app")
    before = minimax_code.add_conversation(home, project, turns[:1])
    hansard("import")
    after = minimax_code.add_conversation(home, project, turns, id=before.id)
    hansard("import")
    shown = hansard.json("show", after.id)

    assert [each["role"] for each in shown["messages"]] == ["prompt", "reply", "reply", "summary", "prompt", "reply"]
    assert not any(each["removed"] for each in shown["messages"])
    assert tokens(shown["tokens"]) == after.tokens


def test_a_malformed_session_is_named_stored_and_not_replaced_by_its_past(hansard, home, session):
    other = minimax_code.add_conversation(home, home.project("app"), story.other_way("vole"))
    hansard("import")
    home.write(session.files[0], b"{damaged\n" + home.read(session.files[0]))

    assert "/messages.jsonl: line 1 of messages.jsonl is not valid JSON" in hansard("import", expect=3).err
    assert [each["id"] for each in hansard.json("conversations")] == [other.id]
    assert b"{damaged" in hansard.everything_stored()


def test_usage_that_outlived_its_session_is_counted_and_dated_by_its_rows(hansard, home, session):
    with closing(sqlite3.connect(home.path / ".minimax/v2/sqlite/runtime-state.sqlite")) as db, db:
        db.execute(
            """INSERT INTO local_runtime_token_usage (session_id, agent_name, framework_type, ts, input_tokens,
                   output_tokens, reasoning_tokens, cache_read_tokens, cache_write_tokens)
               VALUES ('peek', 'mavis', 'pi-agent', 1700000000000, 7, 0, 0, 0, 0)"""
        )
    hansard("import")
    shown = hansard.json("show", "peek")

    assert (shown["title"], shown["updated"]) == ("(no messages)", "2023-11-14T22:13:20Z")
    assert spent(hansard) == session.tokens.total + 7


def test_the_calls_inside_a_program_reach_search_blame_and_the_counts(home, hansard):
    project = home.project("work/app", files={"tax.py": "RATE = 2\n"})
    told = minimax_code.add_conversation(home, project, [Turn("Raise the rate", "Raised.", [Shell("true")])])
    calls = [
        ("edit", {"file_path": "tax.py"}, {"old_string": "1", "new_string": "2"}, "Replaced."),
        ("bash", {"command": "make"}, {}, "numbat is up to date<plugin-hook-context>bilby</plugin-hook-context>"),
        ("read", {"path": "never-shown.py"}, None, ""),
    ]
    records = [
        {"child_tool_call_id": name, "tool_name": name, "input": kept, "status": "completed"}
        for name, kept, *_ in calls
    ]
    details = {"patch": "--- tax.py\n+++ tax.py\n@@ -1,1 +1,1 @@\n-RATE = 1\n+RATE = 2\n"}
    shown = [
        {"tool_call_id": name, "parent_tool_call_id": "p", "tool_call_args": json.dumps(kept | rest)}
        | {"tool_call_result_data": json.dumps({"content": [{"type": "text", "text": output}], "details": details})}
        for name, kept, rest, output in calls[:2]
    ]
    prompt, asked, answered, last = home.read_jsonl(told.files[0])
    asked["message"]["content"][-1] |= {"name": "run_code", "arguments": {"code": "await work()"}}
    answered["message"]["details"] = {"ptc": {"version": 1, "child_calls": records}}
    home.write_jsonl(told.files[0], [prompt, asked, answered, last])
    with home.database(".minimax/v2/sqlite/runtime-state.sqlite") as db:
        query = "UPDATE local_runtime_message_rows SET data_json = ? WHERE msg_id = ?"
        db.execute(query, (json.dumps({"msg_content": "." * 400, "tool_calls": shown}), asked["message_id"]))

    hansard("import")

    assert [one["tool_calls"] for one in hansard.json("conversations")] == [4]
    assert [hit["conversation"] for word in ("numbat", "never-shown") for hit in hansard.json("search", word)] == [
        told.id
    ] * 2
    assert hansard.json("search", "bilby", expect=None) == []
    (blamed,) = hansard.json("blame", f"{project / 'tax.py'}:1")
    assert [(each["link"], each["kind"]) for each in blamed["evidence"]] == [("recorded", "edit")]


def test_what_it_remembers_of_a_session_is_searched_and_is_forgotten_with_that_session(home, hansard):
    told = minimax_code.add_conversation(home, home.project("work/app"), [Turn("Raise the rate")])
    home.write(f".minimax/memories/scopes/global/sessions/{told.id}.md", "The quokka rate went up.\n")
    home.write(".minimax/memories/scopes/global/MEMORY.md", "Ada likes wombats.\n")
    with home.database(".minimax/v2/sqlite/runtime-state.sqlite") as db:
        table = "local_runtime_v2_memory_session_states"
        db.execute(f"CREATE TABLE {table} (scope_key, session_id, content, PRIMARY KEY (scope_key, session_id))")
        db.execute(f"INSERT INTO {table} VALUES ('global', ?, 'The quokka rate went up.')", (told.id,))
    hansard("import")
    assert [len(hansard.json("search", word)) for word in ("quokka", "wombats")] == [1, 1]

    hansard("forget", "--conversation", told.id, "--yes")
    hansard("restore", "--target", home.path / "out")

    assert [path.name for path in (home.path / "out").rglob("*.md")] == ["MEMORY.md"]


def test_the_folder_that_the_desktop_app_was_told_to_use_is_backed_up_and_restored(home, hansard):
    told = minimax_code.add_conversation(home, home.project("work/app"), [Turn("Find the numbat")], root="big/.minimax")
    settings = {"config": {"localRuntimeDataParentDir": f" {home.path / 'big'} "}, "tokens": {"accessToken": CANARY}}
    home.write_json(expand(hansard.context, "APP/MiniMax Agent/minimax-agent-config.json"), settings)
    home.write(expand(hansard.context, "APP/MiniMax/minimax-agent-cn-config.json"), "{torn")
    transcript = home.read(told.files[0])

    hansard("import")
    (home.path / told.files[0]).unlink()
    hansard("restore", "--yes")
    hansard("restore", "--target", home.path / "out")

    assert [hit["conversation"] for hit in hansard.json("search", "numbat")] == [told.id]
    assert home.read(told.files[0]) == transcript
    assert [path.name for path in (home.path / "out").iterdir()] == ["big"]
    assert "MINIMAX_DATA_DIR" in hansard("resume", told.id, "--no-start").out
