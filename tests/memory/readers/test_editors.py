"""What the editors' fixtures do not hold: older forms, undone turns and damage."""

import base64
import json
import random
import sqlite3
from contextlib import closing

import pytest
import zstandard

from backup.sources.kiro import EXECUTIONS
from fixtures.agents import cursor_cli
from fixtures.agents._editors import APP
from fixtures.home import Home
from memory.readers._file_uris import path_of
from memory.readers._protobuf import field_at
from tests.memory.bundles import bundle, conversations, counts, jsonl


def texts(conversation):
    return [f"({message.text})" if message.removed else message.text for message in conversation.messages]


@pytest.mark.parametrize(
    ("uri", "path"),
    [
        ("file:///w/my%20app%23%E6%95%B0", "/w/my app#数"),
        ("file:///c%3A/w/app", "c:/w/app"),
        ("vscode-remote://ssh-remote%2Bbox/w/app", "/w/app"),
        ({"path": "/w/app", "scheme": "file"}, "/w/app"),
        ("untitled:1", None),
    ],
)
def test_a_workspace_uri_gives_its_path(uri, path):
    assert path_of(uri) == path


def cursor_rows(**values):
    rows = [{"key": key.replace("_", ":"), "value": json.dumps(value)} for key, value in values.items()]
    return {"cursorDiskKV": [*rows, {"key": "bubbleId:c:torn", "value": "{"}, {"key": "bubbleId:c:x", "value": None}]}


def test_cursor_follows_its_list_of_messages_and_marks_those_that_it_dropped():
    order = [{"bubbleId": id, "type": 1} for id in ("z", "lost", "a")]
    stored = bundle(
        "cursor",
        tables=cursor_rows(
            composerData_c={"fullConversationHeadersOnly": order, "subagentInfo": {"parentComposerId": "p"}},
            composerData_unused={"fullConversationHeadersOnly": []},
            bubbleId_c_a={"type": 2, "text": "answer"},
            bubbleId_c_m={"type": 2, "text": "first attempt"},
            bubbleId_c_z={"type": 1, "text": "ask"},
        ),
    )
    (chat,) = conversations(stored)

    assert (texts(chat), chat.parent) == (["ask", "answer", "(first attempt)"], "p")
    assert stored.skips.total() == 1


def test_an_early_cursor_chat_holds_its_own_messages():
    inline = [{"type": 1, "text": "ask"}, {"type": 2, "text": "answer"}]
    (chat,) = conversations(bundle("cursor", tables=cursor_rows(composerData_c={"conversation": inline})))

    assert texts(chat) == ["ask", "answer"]


def test_a_cursor_cli_chat_is_the_same_with_or_without_its_transcript(tmp_path):
    home = Home(tmp_path)
    built = cursor_cli.build(home)
    with closing(sqlite3.connect(home.path / built.databases[0].path)) as db:
        db.row_factory = sqlite3.Row
        tables = {name: [dict(row) for row in db.execute(f"SELECT * FROM {name}")] for name in ("blobs", "meta")}
    path = built.conversations[0].files[0]

    (alone,) = conversations(bundle("cursor-cli", tables=tables, id="c"))
    (both,) = conversations(bundle("cursor-cli", {path.removeprefix(".cursor/"): home.read(path)}, tables, id="c"))

    def told(chat):
        return [(each.text, each.time, [call.result for call in each.calls]) for each in chat.messages]

    assert told(alone) == told(both)
    assert alone.messages[3].calls[0].result == "12 passed\n"
    assert alone.messages[0].time == alone.started


def test_copilot_chat_keeps_an_undone_request_and_reads_one_that_never_finished():
    def asked(id, time, *response):
        return {"requestId": id, "timestamp": time, "message": {"text": f"ask {id}"}, "response": list(response)}

    running = {"kind": "toolInvocationSerialized", "toolId": "run_in_terminal"}
    running["toolSpecificData"] = {"commandLine": {"original": "ls"}}
    file = {"kind": "inlineReference", "inlineReference": {"path": "/w/a.py"}}
    log = jsonl(
        {"kind": 0, "v": {"sessionId": "s", "customTitle": "old", "requests": [asked("a", 1, {"value": "undone"})]}},
        {"kind": 2, "k": ["requests"], "i": 0, "v": [asked("b", 2, {"value": "See "})]},
        {"kind": 2, "k": ["requests", 0, "response"], "v": [file, running, {"kind": "progressMessage", "value": "…"}]},
        {"kind": 1, "k": ["requests", 7, "result"], "v": {}},
        {"kind": 3, "k": ["customTitle"]},
    )
    stored = bundle("copilot-chat", {"globalStorage/emptyWindowChatSessions/s.jsonl": log})
    (chat,) = conversations(stored)

    assert (texts(chat), chat.title) == (["(ask a)", "(undone)", "ask b", "See `/w/a.py`"], None)
    assert chat.messages[-1].calls[0].arguments == {"command": "ls"}
    assert stored.skips.total() == 1


def test_a_damaged_zed_thread_costs_only_itself():
    mention = {"Mention": {"uri": {"File": {"abs_path": "/w/a.py"}}, "content": "the whole file"}}
    thread = {"messages": [{"User": {"content": [{"Text": "fix "}, mention]}}, "Resume"]}
    frame = zstandard.compress(json.dumps(thread).encode())
    rows = [{"id": id, "data_type": "zstd", "data": data} for id, data in (("cut", frame[:-9]), ("whole", frame))]
    stored = bundle("zed", tables={"threads": rows})

    assert [texts(thread) for thread in conversations(stored)] == [["fix @/w/a.py"]]
    assert [skip.serious for skip in stored.skips] == [True]


def test_an_old_kiro_chat_loses_its_preamble():
    said = [("human", "<identity>…"), ("bot", "I will follow these instructions."), ("human", "ask"), ("bot", "answer")]
    document = json.dumps({"chat": [{"role": role, "content": text} for role, text in said]})
    (chat,) = conversations(bundle("kiro", {"ab/cd.chat": document.encode()}))

    assert texts(chat) == ["ask", "answer"]


def test_a_headless_junie_run_has_its_task_as_the_prompt():
    task = {"lastAgentState": {"issue": {"description": "<additional_context>recall</additional_context>\nfix it"}}}
    result = {"kind": "ResultBlockUpdatedEvent", "stepId": "1", "result": "Fixed."}
    files = {
        "sessions/s/events.jsonl": jsonl({"kind": "SessionA2uxEvent", "event": {"agentEvent": result}}),
        "sessions/s/state.json": jsonl({"event": {"agentEvent": {"blob": json.dumps(task)}}}),
    }

    assert [texts(session) for session in conversations(bundle("junie", files))] == [["fix it", "Fixed."]]


def test_jetbrains_skips_entities_and_torn_events():
    bomb = b'<!DOCTYPE a [<!ENTITY b "c">]><project><component name="ChatSessionStateTemp"/></project>'
    prompt = base64.b64encode(b'{"type": "a.ChatSessionUserPromptEvent", "prompt": "ask"}')
    events = b"AUI_EVENTS_V1\r\n" + prompt + b"\r\n" + prompt[:21]
    stored = bundle("jetbrains", {"workspace/w.xml": bomb, "aia-task-history/t.events": events})

    assert [counts(chat) for chat in conversations(stored)] == [(1, 0, 0)]
    assert stored.skips.total() == 2


def copilot_request(id, text="go", **more):
    return {"requestId": id, "timestamp": 1_790_000_000_000, "message": {"text": text}, "response": ["ok"]} | more


def copilot_chat(request):
    log = jsonl({"kind": 0, "v": {"sessionId": "s", "requests": [request]}})
    (chat,) = conversations(bundle("copilot-chat", {"workspaceStorage/a/chatSessions/s.jsonl": log}))
    return chat


def spent(conversation):
    """The input, output, cache reads and cache writes of each call that is counted."""
    usages = [one.usage for one in (*conversation.messages, *conversation.charges) if one.usage]
    return [(usage.input, usage.output, usage.cache_read, usage.cache_write) for usage in usages]


READING = {"response": "Reading.", "toolCalls": [{"id": "1", "name": "read_file"}]}
SHOWN_CALL = {"kind": "toolInvocationSerialized", "toolId": "copilot_readFile"}


@pytest.mark.parametrize(
    ("rounds", "shown", "replies"),
    [
        ([{"response": ""}], [{"value": "Half"}], ["Half"]),
        ([READING, {"response": ""}], ["Reading.", SHOWN_CALL, "Half"], ["Reading.", "Half"]),
        ([READING], ["Reading.", SHOWN_CALL, "Half"], ["Reading.", "Half"]),
        ([READING], ["Reading.", "Half"], ["Reading.", "Half"]),
        ([READING], ["Reading.", SHOWN_CALL, "\n```\n", {"kind": "textEditGroup"}, "\n```\n"], ["Reading."]),
        ([{"response": "See a.py"}], ["See ", {"kind": "inlineReference", "inlineReference": {}}], ["See a.py"]),
    ],
    ids=["only-round", "last-round", "missing-round", "call-not-shown", "only-an-edit", "finished"],
)
def test_copilot_chat_has_what_a_reply_showed_before_it_was_cut_short_and_has_it_once(rounds, shown, replies):
    chat = copilot_chat(copilot_request("a", response=shown, result={"metadata": {"toolCallRounds": rounds}}))

    assert texts(chat) == ["go", *replies]


@pytest.mark.parametrize(
    ("recorded", "tokens"),
    [
        ({"result": {"usage": {"promptTokens": 9000, "completionTokens": 40}}}, (9000, 40, 0, 0)),
        ({"result": {"metadata": {"promptTokens": 9000, "outputTokens": 40}}}, (9000, 40, 0, 0)),
        (
            {"completionTokens": 70, "result": {"metadata": {"promptTokens": 9000, "outputTokens": 40}}},
            (9000, 70, 0, 0),
        ),
        ({"promptTokens": 9000, "response": []}, (9000, 0, 0, 0)),
        (
            {
                "promptTokens": 5,
                "modelTotals": [{"model": "m", "inputTokens": 90, "cachedTokens": 60, "outputTokens": 7}],
            },
            (30, 7, 60, 0),
        ),
    ],
    ids=["result", "metadata", "all-rounds", "no-reply", "by-model"],
)
def test_copilot_chat_counts_tokens_once_wherever_a_release_puts_them(recorded, tokens):
    assert spent(copilot_chat(copilot_request("a", **recorded))) == [tokens]


def event(type, id=None, **data):
    return {"type": type, "id": id, "data": data}


def test_the_copies_of_a_copilot_chat_are_one_conversation_and_its_transcript_only_stands_in(hansard, home):
    storage = f"{APP}/Code/User/workspaceStorage"
    first, later, aside = (copilot_request(text, text) for text in ("first", "later", "aside"))
    for folder, requests in (("a1", [first, later]), ("f9", [first]), ("k2", [first, aside])):
        state = {"sessionId": "copied", "requests": requests}
        home.write_jsonl(f"{storage}/{folder}/chatSessions/copied.jsonl", [{"kind": 0, "v": state}])
    events = [
        event("user.message", content="logged"),
        event("tool.execution_start", toolCallId="c", toolName="read_file"),
        event("tool.execution_complete", toolCallId="c", success=True),
    ]
    for id in ("copied", "alone"):
        home.write_jsonl(f"{storage}/a1/GitHub.copilot-chat/transcripts/{id}.jsonl", events)
    hansard("backup")

    found = {one["id"]: (one["prompts"], one["tool_calls"]) for one in hansard.json("conversations")}
    assert found == {"copied": (3, 0), "alone": (1, 1)}


def test_an_older_copilot_cli_has_its_model_subagents_and_the_tokens_of_every_run():
    def totals(id, sent, output):
        return event(
            "session.shutdown", id, modelMetrics={"m": {"usage": {"inputTokens": sent, "outputTokens": output}}}
        )

    log = jsonl(
        event("session.model_change", newModel="m"),
        event("assistant.reasoning", content="Delegate."),
        event("assistant.message", toolRequests=[{"toolCallId": "c", "name": "task"}], outputTokens=4),
        event("subagent.started", toolCallId="c"),
        event("assistant.message", content="Found it.", parentToolCallId="c"),
        *(totals("first", 100, 10), totals("resumed", 300, 30), totals("counted-anew", 50, 5)),
        event("assistant.message", content="Then it was killed.", outputTokens=8),
    )
    parent, child = conversations(bundle("copilot-cli", {"session-state/s.jsonl": log}))

    assert spent(parent) == [(300, 30, 0, 0), (50, 5, 0, 0), (0, 8, 0, 0)]
    assert (parent.messages[0].model, parent.messages[0].reasoning) == ("m", "Delegate.")
    assert (parent.messages[0].calls[0].child, texts(child)) == (child.id, ["Found it."])


@pytest.mark.parametrize("line_end", ["\n", "\r\n"], ids=["lf", "crlf"])
def test_a_cursor_transcript_in_plain_text_has_its_turns_and_calls(line_end):
    lines = [
        *("\ufeffuser:", "<user_query>", "Deploy it", "</user_query>", ""),
        *("assistant:", "[Thinking] Carefully.", "Running it."),
        *("[Tool call] Shell", "  command: make", "", "    deploy", "  description: Ship", ""),
        *("[Tool result] Shell", "  shipped", "", "A:", "Done."),
    ]
    files = {"projects/w/agent-transcripts/c.txt": line_end.join(lines).encode()}
    (chat,) = conversations(bundle("cursor-cli", files, id="c"))

    assert (texts(chat), chat.messages[1].reasoning) == (["Deploy it", "Running it.", "Done."], "Carefully.")
    (call,) = chat.messages[1].calls
    assert (call.arguments, call.result) == ({"command": "make\n\n  deploy", "description": "Ship"}, "shipped")


def test_continue_falls_back_on_the_usage_of_the_whole_session():
    total = {
        "promptTokens": 18,
        "completionTokens": 3,
        "promptTokensDetails": {"cachedTokens": 40, "cacheWriteTokens": 20},
    }
    session = {"history": [{"message": {"role": "assistant", "content": "Done."}}], "usage": total}
    (chat,) = conversations(bundle("continue", {"sessions/s.json": json.dumps(session).encode()}))

    assert spent(chat) == [(18, 3, 40, 20)]


def test_amps_ledger_adds_only_what_its_replies_lack_and_a_search_keeps_its_hits():
    def billed(message, output):
        return {"toMessageId": message, "model": "m", "tokens": {"input": 5, "output": output}}

    hits = {"type": "tool_result", "toolUseID": "c", "run": {"status": "done", "result": [{"file": "a.py"}]}}
    messages = [
        {"role": "assistant", "messageId": 1, "content": [{"type": "tool_use", "id": "c", "name": "Grep"}]},
        {"role": "user", "content": [hits]},
        {"role": "assistant", "messageId": 3, "content": [], "usage": {"outputTokens": 9, "cacheReadInputTokens": 70}},
    ]
    thread = {"messages": messages, "usageLedger": {"events": [billed(1, 2), billed(3, 4), billed(3, 9)]}}
    (chat,) = conversations(bundle("amp", {"threads/T-1.json": json.dumps(thread).encode()}))

    assert spent(chat) == [(5, 2, 0, 0), (0, 9, 70, 0), (5, 4, 0, 0)]
    assert (chat.messages[1].model, chat.messages[0].calls[0].result) == ("m", '[{"file": "a.py"}]')


def test_antigravitys_tokens_come_from_its_database_and_a_damaged_row_costs_only_itself():
    def field(tag, data):
        return tag + bytes([len(data)]) + data

    call = field(b"\x0a", field(b"\x22", b"\x08\x01\x10\xac\x02\x18\x07\x28\x32") + field(b"\x9a\x01", b"gemini"))
    log = jsonl({"source": "MODEL", "type": "PLANNER_RESPONSE", "content": "Done."})
    rows = [{"idx": 0, "data": call[:-3]}, {"idx": 1, "data": call}]
    stored = bundle("antigravity", {"brain/c/.system_generated/logs/overview.txt": log}, {"gen_metadata": rows})
    (chat,) = conversations(stored)

    assert (spent(chat), chat.charges[0].model, stored.skips.total()) == ([(300, 7, 50, 0)], "gemini", 1)


def test_any_bytes_are_a_protobuf_field_or_refused():
    chance = random.Random(1)
    outcomes = set()
    for _ in range(2000):
        try:
            outcomes.add(type(field_at(bytes(chance.choices(b"\x00\x02\x08\x0a\x0d\x10\xff", k=9)), 1, 1)))
        except ValueError:
            outcomes.add(ValueError)

    assert outcomes == {int, bytes, type(None), ValueError}


def test_an_older_kiro_editors_replies_come_from_their_executions(hansard, home):
    root = f"{APP}/Kiro/User/globalStorage/kiro.kiroagent"
    history = [
        {"message": {"role": "user", "content": "Test it"}},
        {"message": {"role": "assistant", "content": "On it."}, "executionId": "e"},
    ]
    actions = [
        {"actionType": "model"},
        {"actionType": "runCommand", "input": {"command": "make test"}, "output": {"output": "passed", "exitCode": 0}},
        {"actionType": "say", "output": {"message": "The wombat tests pass."}},
    ]
    home.write_json(f"{root}/workspace-sessions/L3c/s1.json", {"history": history})
    home.write_json(f"{root}/ab/{EXECUTIONS}/cd", {"executionId": "e", "chatSessionId": "s1", "actions": actions})
    hansard("backup")

    assert [(one["id"], one["replies"], one["tool_calls"]) for one in hansard.json("conversations")] == [("s1", 2, 1)]
    assert [hit["conversation"] for hit in hansard.json("search", "wombat")] == ["s1"]


def test_a_task_counts_its_subagents_and_the_cost_of_condensing():
    shown = [
        {"ts": 1, "say": "subagent_usage", "text": '{"tokensIn":30,"tokensOut":4,"cost":0.5}'},
        {"ts": 2, "say": "condense_context", "contextCondense": {"cost": 0.25}},
    ]
    files = {"claude_messages": [{"role": "user", "content": "<task>Go</task>"}], "ui_messages": shown}
    (task,) = conversations(
        bundle("cline", {f"tasks/1/{name}.json": json.dumps(one).encode() for name, one in files.items()})
    )

    assert (texts(task), spent(task)[0]) == (["Go"], (30, 4, 0, 0))
    assert [charge.usage.cost for charge in task.charges] == [0.5, 0.25]
