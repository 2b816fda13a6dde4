"""Kilo, Goose, Crush, aider, Kimi, Copilot CLI, Cline, Continue and Mistral Vibe: what their fixtures do not hold."""

import json
from datetime import datetime

import pytest

from fixtures import story
from fixtures.agents import mistral_vibe
from fixtures.script import START
from tests.memory.bundles import bundle, conversations, counts, jsonl


def texts(conversation):
    return [f"({message.text})" if message.removed else message.text for message in conversation.messages]


def task(*messages):
    history = [{"role": role, "content": content} for role, content in messages]
    (found,) = conversations(bundle("cline", {"tasks/17/api_conversation_history.json": json.dumps(history).encode()}))
    return found


def test_a_file_that_a_cline_task_read_is_not_taken_for_a_prompt():
    found = task(
        ("user", "<task>\nRead the build file\n</task>"),
        ("assistant", "Reading.\n<read_file>\n<path>build.xml</path>\n</read_file>"),
        ("user", "[read_file for 'build.xml'] Result:\n<task>compile</task>"),
    )
    (call,) = found.messages[1].calls
    assert texts(found) == ["Read the build file", "Reading."]
    assert (call.name, call.arguments, call.result) == ("read_file", {"path": "build.xml"}, "<task>compile</task>")


def test_an_answer_to_clines_question_is_a_prompt():
    question = {"type": "tool_use", "id": "a", "name": "ask_followup_question", "input": {"question": "Which port?"}}
    answer = {"type": "tool_result", "tool_use_id": "a", "content": "<answer>\n5544\n</answer>"}
    assert texts(task(("assistant", [question]), ("user", [answer]))) == ["Which port?", "5544"]


def test_a_cline_subagent_is_a_conversation_of_its_own():
    child = {"sessionId": "1_a__agent_b", "messages": [{"role": "user", "content": "Look"}]}
    files = {"sessions/1_a/agent_b.messages.json": json.dumps(child).encode(), "sessions/1_a/1_a.json": b'{"cwd":"/w"}'}
    (found,) = conversations(bundle("cline", files))
    assert (found.id, found.parent, found.relation, found.project) == ("1_a__agent_b", "1_a", "subagent", "/w")


AIDER_LOG = """
# aider chat started at 2026-03-01 10:00:00

> aider --api-key deepseek=hunter2\x20\x20
> Main model: gpt-4o with diff edit format\x20\x20

#### Two lines\x20\x20
#### of prompt\x20\x20

#### A heading
> A quotation

> Applied edit to a.py\x20\x20

# aider chat started at 2026-03-01 11:00:00

> Aider v0.86.2\x20\x20
"""


@pytest.mark.parametrize("log", [AIDER_LOG, "\ufeff" + AIDER_LOG.replace("\n", "\r\n")], ids=["plain", "windows"])
def test_aider_tells_its_own_lines_from_markdown_and_leaves_out_its_command_line(log):
    (found,) = conversations(bundle("aider", {".aider.chat.history.md": log.encode()}))
    assert texts(found) == ["Two lines\nof prompt", "#### A heading\n> A quotation", "Applied edit to a.py"]
    assert [message.role for message in found.messages] == ["prompt", "reply", "note"]
    assert found.started == found.updated == datetime(2026, 3, 1, 10).timestamp()


def test_an_aider_log_that_an_editor_trimmed_is_reported():
    stored = bundle("aider", {".aider.chat.history.md": AIDER_LOG.replace("  \n", "\n").encode()})
    assert conversations(stored) == []
    assert [skip.serious for skip in stored.skips] == [True]


def test_kimi_marks_what_was_undone():
    def ask(text):
        return {"type": "context.append_message", "message": {"role": "user", "content": text}}

    undo = {"type": "context.undo", "count": 1}
    summary = {"type": "context.apply_compaction", "summary": "so far"}
    wire = jsonl(ask("one"), ask("two"), ask("three"), undo, undo, ask("four"), summary)
    (found,) = conversations(bundle("kimi", {"sessions/wd_a_1/session_1/agents/main/wire.jsonl": wire}))
    assert texts(found) == ["one", "(two)", "(three)", "four", "so far"]


def test_copilot_cli_separates_a_subagents_events_and_falls_back_on_totals():
    call = {"toolCallId": "c", "name": "task"}
    totals = {"gpt-4.1": {"usage": {"inputTokens": 120, "cacheReadTokens": 20, "outputTokens": 30}}}
    events = jsonl(
        {"type": "assistant.message", "data": {"toolRequests": [call]}},
        {"type": "subagent.started", "data": call, "agentId": "kid"},
        {"type": "user.message", "data": {"content": "Look", "source": "agent-s"}, "agentId": "kid"},
        {"type": "session.shutdown", "data": {"modelMetrics": totals}},
    )
    files = {"session-state/s/events.jsonl": events, "session-state/s/workspace.yaml": b"cwd: 'C:\\ada''s'\r\n"}
    parent, child = conversations(bundle("copilot-cli", files))
    assert (counts(parent), counts(child)) == ((0, 1, 1), (1, 0, 0))
    assert (parent.messages[0].calls[0].child, child.parent, child.project) == ("kid", "s", "C:\\ada's")
    assert [(charge.usage.input, charge.usage.cache_read) for charge in parent.charges] == [(100, 20)]


def test_goose_counts_its_ledger_instead_of_its_totals():
    entry = {"session_id": "s", "input_tokens": 120, "cache_read_tokens": 20, "output_tokens": 30}
    tables = {"sessions": [{"id": "s", "accumulated_input_tokens": 240}], "usage_ledger": [entry, entry]}
    (found,) = conversations(bundle("goose", tables=tables))
    assert [(charge.usage.input, charge.usage.cache_read) for charge in found.charges] == [(100, 20)] * 2


def test_goose_gives_a_call_the_result_that_is_stamped_before_it():
    call = {"type": "toolRequest", "id": "c", "toolCall": {"value": {"name": "shell"}}}
    result = {"type": "toolResponse", "id": "c", "toolResult": {"value": {"content": "two"}}}
    rows = [
        {"id": id, "session_id": "s", "role": role, "created_timestamp": time, "content_json": json.dumps([block])}
        for id, role, time, block in ((1, "assistant", 1798276504, call), (2, "user", 1798276503, result))
    ]
    (found,) = conversations(bundle("goose", tables={"sessions": [{"id": "s"}], "messages": rows}))
    assert [[call.result for call in message.calls] for message in found.messages] == [["two"]]


def test_mistral_vibe_reports_a_missing_chunk_and_reads_the_rest(home):
    mistral_vibe.add_unified(home, home.path, story.rounding("x"), id="s", at=START)
    stored = bundle("mistral-vibe", {path: data for path, data in home.files().items() if "/chunks/" not in path})
    (found,) = conversations(stored)
    assert counts(found) == (1, 3, 2)
    assert [skip.serious for skip in stored.skips] == [True]
