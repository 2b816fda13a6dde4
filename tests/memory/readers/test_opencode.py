import json

import pytest

from tests.memory.bundles import bundle, conversations, counts

SESSION = {"id": "ses_1", "directory": "/w", "title": "New session - 2026-03-01"}


def read(role, *parts, **data):
    message = {
        "id": "m1",
        "session_id": "ses_1",
        "time_created": 1772366400000,
        "data": json.dumps({"role": role, **data}),
    }
    rows = [{"id": f"p{n}", "message_id": "m1", "data": json.dumps(part)} for n, part in enumerate(parts)]
    (conversation,) = conversations(
        bundle("opencode", tables={"session": [SESSION], "message": [message], "part": rows})
    )
    return conversation


@pytest.mark.parametrize(
    ("stored", "typed"),
    [('"say \\"hi\\" now"', 'say "hi" now'), ('"a" or "b"', '"a" or "b"'), ('"word"', '"word"')],
)
def test_the_quotes_that_run_adds_are_not_part_of_the_prompt(stored, typed):
    conversation = read("user", {"type": "text", "text": stored}, {"type": "text", "text": "file", "synthetic": True})
    assert (conversation.messages[0].text, conversation.title) == (typed, None)


@pytest.mark.parametrize(("output", "total"), [(30, 130), (25, 130)], ids=["within output", "beside output"])
def test_reasoning_counts_once(output, total):
    usage = read("assistant", tokens={"input": 100, "output": output, "reasoning": 5, "total": total}).messages[0].usage
    assert (usage.output, usage.reasoning) == (30, 5)


def test_files_from_before_the_database_are_read():
    documents = {
        "storage/session/p/ses_1.json": {"id": "ses_1", "directory": "/w", "title": "Old"},
        "storage/message/ses_1/m1.json": {"id": "m1", "sessionID": "ses_1", "role": "user", "time": {"created": 5}},
        "storage/part/m1/p1.json": {"id": "p1", "messageID": "m1", "type": "text", "text": "hello"},
    }
    (old,) = conversations(bundle("opencode", {path: json.dumps(one).encode() for path, one in documents.items()}))
    assert (old.id, old.title, old.project, counts(old), old.fallback) == ("ses_1", "Old", "/w", (1, 0, 0), True)


def chat(*messages, **session):
    """Each message is a role, its one part, and the rest of its data."""
    rows, parts = [], []
    for number, (role, part, data) in enumerate(messages, 1):
        data = json.dumps({"role": role, **data})
        rows.append({"id": f"m{number}", "session_id": "ses_1", "time_created": number, "data": data})
        parts.append({"id": f"p{number}", "message_id": f"m{number}", "data": json.dumps(part)})
    tables = {"session": [SESSION | session], "message": rows, "part": parts}
    return conversations(bundle("opencode", tables=tables))[0].messages


def test_what_an_undo_took_back_is_marked_while_its_rows_stay():
    said = [(role, {"type": "text", "text": "words"}, {}) for role in ("user", "assistant") * 2]
    assert [one.removed for one in chat(*said, revert='{"messageID":"m3"}')] == [False, False, True, True]


def test_a_compactions_text_is_its_summary():
    summary = ("assistant", {"type": "text", "text": "So far"}, {"summary": True})
    messages = chat(("user", {"type": "compaction"}, {}), summary)
    assert [(one.role, one.text) for one in messages] == [("summary", "So far"), ("reply", "")]


def test_an_attached_image_is_counted():
    files = [{"type": "file", "mime": mime} for mime in ("image/png", "text/plain")]
    assert read("user", {"type": "text", "text": "look"}, *files).messages[0].images == 1
