"""Records that the agents' own source or runs showed: older layouts, fallback files, and usage beside the replies."""

import json
from dataclasses import astuple

import pytest

from backup.sources.gemini_cli import hashed
from fixtures.agents import qwen_code
from fixtures.agents._homes import database
from fixtures.home import insert
from fixtures.script import Turn
from tests.memory.bundles import bundle, conversations, counts, jsonl

TIME = "2026-10-01T09:00:00Z"


def read(source, files=None, tables=None):
    stored = bundle(source, files, tables, id="s1")
    found = conversations(stored)
    assert not stored.skips
    return found[0] if len(found) == 1 else found


def said(conversation):
    return [(message.role, message.text) for message in conversation.messages]


def spent(conversation):
    usages = [message.usage for message in conversation.messages] + [charge.usage for charge in conversation.charges]
    return sum(sum(astuple(usage)[:4]) for usage in usages if usage)


def text(words):
    return [{"type": "text", "text": words}]


def test_kimi_charges_a_compaction_and_a_step_that_never_ended_and_a_finished_step_once():
    def billed(scope, tokens):
        return {"type": "usage.record", "usageScope": scope, "usage": {"inputOther": tokens}}

    ended = {"type": "step.end", "uuid": "a", "usage": {"inputOther": 1}}
    log = [billed("turn", 1), {"type": "context.append_loop_event", "event": ended}]
    log += [billed("session", 20), billed("turn", 300)]

    assert spent(read("kimi", {"sessions/wd_p_0/s1/agents/main/wire.jsonl": jsonl(*log)})) == 321


def test_the_kimi_cli_is_read_from_before_its_compaction_with_its_usage_and_subagents():
    first, again, answer = (
        {"role": role, "content": words} for role, words in (("user", "go"), ("user", "on"), ("assistant", "ok"))
    )
    summary = {"role": "user", "content": "<system>Previous context has been compacted.</system>So far"}
    status = {"type": "StatusUpdate", "payload": {"token_usage": {"input_other": 7, "output": 2}}}
    files = {
        "sessions/h/s1/context_1.jsonl": jsonl(first, again, answer),
        "sessions/h/s1/context.jsonl": jsonl(
            {"role": "_checkpoint"}, summary, answer, again | {"content": "new"}, first
        ),
        "sessions/h/s1/wire.jsonl": jsonl({"timestamp": 1_790_000_000, "message": status}),
        "sessions/h/s1/subagents/a1/context.jsonl": jsonl(first),
    }

    found, child = read("kimi", files)

    assert [words for _, words in said(found)] == ["go", "on", "ok", "So far", "new", "go"]
    assert (counts(found), spent(found)) == ((4, 1, 0), 9)
    assert (child.id, child.parent, child.relation) == ("s1:a1", "s1", "subagent")


def test_pi_charges_the_call_that_wrote_a_summary():
    log = jsonl({"type": "compaction", "id": "a", "summary": "So far", "usage": {"input": 40, "output": 2}})

    assert spent(read("pi", {"sessions/p/s1.jsonl": log})) == 42


def test_shelley_charges_its_calls_on_the_side_and_knows_a_forks_copies():
    def conversation(message_id):
        row = {"message_id": message_id, "sequence_id": 1, "type": "agent", "created_at": TIME}
        row["llm_data"] = json.dumps({"Content": [{"Type": 2, "Text": "Done"}]})
        row["usage_data"] = json.dumps({"input_tokens": 1, "cost_usd": 0.5})
        row["other_usage_data"] = json.dumps([{"purpose": "slug", "input_tokens": 20}])
        return read("shelley", tables={"conversations": [{}], "messages": [row]})

    original, fork = conversation("a"), conversation("b")

    assert (spent(original), original.messages[0].usage.cost) == (21, 0.5)
    assert original.messages[0].key == fork.messages[0].key is not None


def qwenpaw_message(id, role, *blocks, **fields):
    return {"id": id, "role": role, "content": list(blocks), "created_at": f"2026-10-01T09:00:0{id[-1]}", **fields}


def test_qwenpaw_joins_its_state_and_its_rows_and_keeps_its_compacted_turns(home, hansard):
    workspace = ".qwenpaw/workspaces/default"
    call = {"type": "tool_call", "id": "c1", "name": "execute_shell_command", "input": '{"command": "ls"}'}
    result = {"type": "tool_result", "id": "c1", "output": text("echidna.txt"), "state": "success"}
    usage = {"input_tokens": 90, "output_tokens": 10, "cache_input_tokens": 40}
    context = [
        qwenpaw_message("m2", "user", *text("recent")),
        qwenpaw_message("m3", "assistant", call, result, *text("One file."), usage=usage),
        qwenpaw_message("m4", "user", *text("Go on."), metadata={"qwenpaw_tag": "auto_continue"}),
    ]
    home.write_json(f"{workspace}/sessions/console/ada_web--1.json", {"agent": {"state": {"context": context}}})
    home.write_json(f"{workspace}/chats.json", {"chats": [{"user_id": "ada", "session_id": "web:1"}]})
    columns = "seq INTEGER PRIMARY KEY, session_id, agent_id, kind, role, blocks, created_at, dedup_key"
    with database(home, f"{workspace}/history.db", conversation_history=columns) as db:
        for message in (qwenpaw_message("m1", "user", *text("evicted wombat")), context[0]):
            row = {"blocks": json.dumps(message["content"]), "created_at": message["created_at"]}
            row |= {"session_id": "web:1", "agent_id": "default", "dedup_key": message["id"]}
            insert(db, "conversation_history", kind="context_msg", role="user", **row)
    home.write_jsonl(f"{workspace}/dialog/2026-09-01.jsonl", [qwenpaw_message("m5", "user", *text("early platypus"))])
    before_workspaces = [[qwenpaw_message("m6", "user", *text("first quokka")), []]]
    home.write_json(".copaw/sessions/ada_1.json", {"agent": {"memory": {"content": before_workspaces}}})

    hansard("import")

    (found,) = (one for one in hansard.json("conversations") if one["id"] == "default:web:1")
    assert (found["prompts"], found["replies"], found["tool_calls"], found["tokens"]["total"]) == (2, 1, 1, 100)
    words = ("wombat", "echidna", "platypus", "quokka")
    assert [hit["conversation"] for word in words for hit in hansard.json("search", word)] == [
        *("default:web:1", "default:web:1", "default:dialog:2026-09-01", "default:ada_1")
    ]


def test_opencode_sessions_that_its_first_migration_left_behind_are_found(home, hansard):
    folder = ".local/share/opencode/project/global/storage/session"
    message = {"id": "msg_1", "sessionID": "ses_1", "role": "assistant", "time": {"created": 1_752_000_000_000}}
    home.write_json(f"{folder}/info/ses_1.json", {"id": "ses_1", "title": "Old"})
    home.write_json(f"{folder}/message/ses_1/msg_1.json", message | {"path": {"cwd": "/work/app"}})
    home.write_json(f"{folder}/part/ses_1/msg_1/prt_1.json", {"messageID": "msg_1", **text("numbat")[0]})
    home.plant(f"{folder}/share/ses_1.json")

    hansard("import")
    hansard("restore", "--target", home.path / "out")

    assert sorted(path.parent.name for path in (home.path / "out").rglob("*.json")) == ["info", "msg_1", "ses_1"]
    assert [(hit["conversation"], hit["project"]) for hit in hansard.json("search", "numbat")] == [
        ("ses_1", "/work/app")
    ]


def test_gptme_is_read_from_before_its_compaction_with_the_calls_in_its_code_blocks():
    lines = [
        {"role": "user", "content": "List them"},
        {"role": "assistant", "content": "<think>\nEasy.\n</think>\nListing.\n```shell\nls\n```"},
        {"role": "system", "content": "a.py"},
        {"role": "user", "content": "<system>No tool call detected in last message.</system>"},
    ]
    files = {"logs/s1/conversation.jsonl": jsonl(lines[-1]), "logs/s1/lossless.jsonl": jsonl(*lines)}

    _, reply = read("gptme", files).messages

    assert reply.reasoning == "Easy."
    assert [(call.name, call.arguments, call.result) for call in reply.calls] == [
        ("shell", {"command": "ls\n"}, "a.py")
    ]


GROK_CALL = {"id": "c1", "name": "read_file", "arguments": "{}"}


@pytest.mark.parametrize(
    "items",
    [
        [
            {"type": "user", "content": text("Rules"), "synthetic_reason": "project_instructions"},
            {"type": "user", "content": text("Read it")},
            {"type": "reasoning", "summary": text("First read")},
            {"type": "assistant", "content": "Reading", "tool_calls": [GROK_CALL]},
            {"type": "tool_result", "tool_call_id": "c1", "content": "words"},
        ],
        [
            {"role": "user", "content": "Read it"},
            {"role": "assistant", "content": "Reading", "tool_calls": [{"id": "c1", "function": GROK_CALL}]},
            {"role": "tool", "tool_call_id": "c1", "content": "words"},
        ],
    ],
    ids=["items", "messages"],
)
def test_a_grok_session_without_updates_is_read_from_the_models_history(items):
    found = read("grok-build", {"sessions/p/s1/chat_history.jsonl": jsonl(*items)})

    assert said(found) == [("prompt", "Read it"), ("reply", "Reading")]
    assert found.messages[1].calls[0].result == "words"


def test_codex_keeps_what_agents_told_each_other_and_the_prompt_of_an_image():
    records = [
        ("inter_agent_communication_metadata", {"trigger_turn": False}),
        ("response_item", {"type": "agent_message", "content": [{"type": "input_text", "text": "Tests pass"}]}),
        ("response_item", {"type": "image_generation_call", "id": "ig_1", "revised_prompt": "A red kite"}),
    ]
    log = jsonl(*({"timestamp": TIME, "type": kind, "payload": payload} for kind, payload in records))

    note, reply = read("codex", {"sessions/rollout-1.jsonl": log}).messages

    assert (note.role, note.text, reply.calls[0].arguments) == ("note", "Tests pass", {"prompt": "A red kite"})


def test_claude_codes_records_of_worktrees_and_remote_control_are_no_cause_for_a_report():
    records = [{"type": kind} for kind in ("worktree-state", "relocated", "bridge-session", "frame-link")]
    log = jsonl(*records, {"type": "user", "message": {"content": "hello"}})

    assert said(read("claude-code", {"projects/p/s1.jsonl": log})) == [("prompt", "hello")]


def test_the_chats_of_qwen_codes_first_releases_are_found_in_their_project(home, hansard):
    project = home.project("work/app")
    qwen_code.add_conversation(home, project, [Turn("Today's")])
    messages = [
        {"id": "a", "type": "user", "content": "Where is the bilby?", "timestamp": TIME},
        {"id": "b", "type": "qwen", "content": "Here.", "timestamp": TIME, "tokens": {"input": 9, "output": 1}},
    ]
    home.write_json(f".qwen/tmp/{hashed(str(project))}/chats/session-1.json", {"sessionId": "s1", "messages": messages})

    hansard("import")

    (found,) = (one for one in hansard.json("conversations") if one["id"] == "s1")
    assert (found["project"], found["prompts"], found["replies"], found["tokens"]["total"]) == (str(project), 1, 1, 10)


def test_what_was_typed_during_a_turn_of_qwen_code_is_a_prompt_without_its_preface():
    record = {"type": "user", "subtype": "mid_turn_user_message", "systemPayload": {"displayText": "Stop"}}
    log = jsonl(record | {"message": {"parts": [{"text": "[While a tool ran]: Stop"}]}})

    assert said(read("qwen-code", {"projects/p/chats/s1.jsonl": log})) == [("prompt", "Stop")]


def test_an_older_vibe_session_tells_cached_tokens_from_fresh_ones():
    stats = {"session_prompt_tokens": 100, "session_cached_tokens": 80, "session_completion_tokens": 5}
    files = {"s1/messages.jsonl": jsonl({"role": "user", "content": "hello"}), "s1/meta.json": jsonl({"stats": stats})}

    assert astuple(read("mistral-vibe", files).charges[0].usage)[:3] == (20, 5, 80)
