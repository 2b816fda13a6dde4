"""A time without a zone is local, unless its agent is known to write UTC."""

import json
import time
from datetime import UTC, datetime

import pytest

from backup.times import parse_time, read_time
from fixtures.agents import forge
from fixtures.script import Turn
from tests.memory.bundles import bundle, conversations, jsonl

NOON = "2026-03-01 12:00:00"
IN_UTC = datetime(2026, 3, 1, 12, 0, tzinfo=UTC)
IN_NEPAL = datetime(2026, 3, 1, 6, 15, tzinfo=UTC)
PROMPT = {"role": "user", "content": "hello", "timestamp": NOON}

FILES = {
    "aider": {".aider.chat.history.md": f"# aider chat started at {NOON}\n#### hello  \n".encode()},
    "gptme": {"one/conversation.jsonl": jsonl(PROMPT)},
    "hermes": {"sessions/session_one.json": jsonl({"session_start": NOON, "messages": [PROMPT]})},
    "openhands": {"one/events/1.json": jsonl({"kind": "MessageEvent", "llm_message": PROMPT, "timestamp": NOON})},
    "qwenpaw": {"one.json": jsonl({"agent": {"memory": {"content": [[PROMPT, []]]}}})},
}
TABLES = {
    "forge": {"conversations": [{"conversation_id": "one", "created_at": NOON, "context": '{"messages": []}'}]},
    "goose": {"sessions": [{"id": "one", "created_at": NOON}]},
    "shelley": {
        "conversations": [{"created_at": NOON}],
        "messages": [{"type": "user", "created_at": NOON, "llm_data": '{"Content": [{"Type": 2, "Text": "hello"}]}'}],
    },
    "warp": {"ai_queries": [{"start_ts": NOON, "input": json.dumps([{"Query": {"text": "hello"}}])}]},
}


@pytest.fixture(autouse=True)
def in_nepal():
    if not hasattr(time, "tzset"):
        pytest.skip("the time zone cannot be changed here")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", "NPT-5:45")
        time.tzset()
        yield
    time.tzset()


def times_in(found):
    (conversation,) = conversations(found)
    return {conversation.started, *(message.time for message in conversation.messages)} - {None}


def test_people_and_agents_mean_the_same_by_a_time():
    assert parse_time(NOON) == read_time(NOON) == IN_NEPAL
    assert parse_time(f"{NOON}Z") == read_time(f"{NOON}Z") == read_time(NOON, utc=True) == IN_UTC
    assert read_time(f"{NOON}+05:45", utc=True) == IN_NEPAL


@pytest.mark.parametrize("source", FILES)
def test_an_agent_that_writes_local_times(source):
    assert times_in(bundle(source, FILES[source], id="one")) == {IN_NEPAL.timestamp()}


@pytest.mark.parametrize("source", TABLES)
def test_an_agent_that_writes_utc(source):
    assert times_in(bundle(source, tables=TABLES[source], id="one")) == {IN_UTC.timestamp()}


def test_an_import_since_a_time_takes_a_databases_times_for_utc(home, hansard):
    project = home.project("work/app")
    forge.add_conversation(home, project, [Turn("before")], id="before", at=IN_UTC.replace(hour=10))
    forge.add_conversation(home, project, [Turn("after")], id="after", at=IN_UTC)
    hansard("import", "--since", "2026-03-01 11:00Z")
    assert [one["id"] for one in hansard.json("conversations")] == ["after"]
