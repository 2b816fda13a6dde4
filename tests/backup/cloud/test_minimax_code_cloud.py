"""The service is always a stand-in for `http.get`: nothing here opens a connection."""

import json
from urllib.parse import parse_qsl, urlsplit

import pytest

from backup.cloud import http, minimax_code_client
from backup.cloud.minimax_code_client import ORIGIN_VARIABLE, TOKEN_VARIABLE, signature
from fixtures.agents import minimax_code
from fixtures.script import Turn

TOKEN = "stand-in-for-a-login"
ID = "mvs_" + "c" * 32
T = 1_792_465_000_000


class Service:
    """Serves two messages a page, newest first."""

    def __init__(self):
        self.messages, self.requests, self.page = [], [], None
        for text in ("Plan the launch (stoat)", "Start with the docs.", "And then?", "Then ship.", "Thanks"):
            self.say(text)

    def say(self, text):
        number = len(self.messages)
        role = "assistant" if number % 2 else "user"
        self.messages.append({"msg_id": f"m{number}", "role": role, "timestamp": T + number, "msg_content": text})

    def __call__(self, url, headers):
        self.requests.append((url, headers))
        path, query = urlsplit(url).path, dict(parse_qsl(urlsplit(url).query))
        if ID not in path:
            return http.HttpResponse(404)
        if not path.endswith("/message"):
            return answer({"session": {"session_id": ID, "title": "Launch"}, "trace": len(self.requests)})
        if isinstance(self.page, Exception):
            raise self.page
        end = int(query.get("before", len(self.messages)))
        start = max(end - 2, 0)
        page = {"messages": self.messages[start:end][::-1], "has_more": start > 0, "next_cursor": str(start)}
        return self.page or answer(page)


def answer(body):
    return http.HttpResponse(200, json.dumps(body, indent=1).encode())


@pytest.fixture(autouse=True)
def service(monkeypatch, hansard):
    monkeypatch.setattr(http, "get", service := Service())
    monkeypatch.setenv(TOKEN_VARIABLE, TOKEN)
    return service


@pytest.fixture
def fetch(hansard):
    return lambda *more, expect=0: hansard("import", "minimax-code-cloud", "--session", ID, *more, expect=expect)


def texts(hansard):
    return [message["text"] for message in hansard.json("show", ID)["messages"]]


def test_every_page_is_stored_and_replays_in_order_without_the_service(hansard, service, fetch):
    fetch()
    service.requests.clear()
    hansard("replay", "--rebuild")

    assert texts(hansard) == [message["msg_content"] for message in service.messages]
    (listed,) = hansard.json("conversations", "--source", "minimax-code-cloud")
    assert (listed["id"], listed["title"], listed["prompts"], listed["replies"]) == (ID, "Launch", 3, 2)
    assert [hit["conversation"] for hit in hansard.json("search", "stoat")] == [ID]
    assert service.requests == []


def test_requests_are_those_of_the_desktop_client(service, fetch, monkeypatch):
    monkeypatch.setenv(ORIGIN_VARIABLE, " https://Agent.MiniMax.cn/\r\n")
    fetch()
    session = f"https://agent.minimax.cn/minimax-cloud/api/v1/session/{ID}"
    page = f"{session}/message?limit=100&include_attachment_read_urls=false"

    assert [url for url, _ in service.requests] == [
        f"{session}?client=desktop",
        *(f"{page}{cursor}&client=desktop" for cursor in ("", "&before=3", "&before=1")),
    ]
    for _, headers in service.requests:
        assert headers["Authorization"] == f"Bearer {TOKEN}"
        assert headers["x-signature"] == signature(headers["x-timestamp"])
    assert signature("1800000000") == "1d6aa390eab991e912a0043707d284d8"


def test_an_id_stays_one_segment_of_the_path(hansard, service):
    hansard("import", "minimax-code-cloud", "--session", "../a?b#c", expect=1)

    assert [url.rpartition("/session/")[2] for url, _ in service.requests] == ["..%2Fa%3Fb%23c?client=desktop"]


def test_a_repeat_stores_nothing_and_what_the_service_drops_is_kept(hansard, service, fetch):
    fetch()
    before = hansard.everything_stored()
    fetch()
    assert hansard.everything_stored() == before

    service.say("You are welcome, and good luck with it.")
    del service.messages[2]
    fetch()
    messages = hansard.json("show", ID)["messages"]
    assert (len(messages), [each["text"] for each in messages if each["removed"]]) == (6, ["And then?"])


def test_the_token_is_neither_stored_nor_printed(hansard, home, service, fetch):
    service.say(f"my login is {TOKEN}")
    result = fetch()

    assert TOKEN not in result.out + result.err
    assert TOKEN.encode() not in hansard.everything_stored() + b"".join(home.files().values())


def test_backup_and_restore_leave_cloud_sessions_alone(hansard, home, service, fetch):
    fetch()
    service.requests.clear()
    hansard("backup")
    hansard("import")
    hansard("verify")
    hansard("restore", "--yes")

    assert [each["gone"] for each in hansard.json("conversations")] == [False]
    assert not [path for path in home.files() if "json-seq" in path]
    assert service.requests == []


def test_a_local_session_with_the_same_id_wins(hansard, home, fetch):
    fetch()
    minimax_code.add_conversation(home, home.project("app"), [Turn("The local one", "Yes.")], id=ID)
    hansard("import")

    assert [each["source"] for each in hansard.json("conversations")] == ["minimax-code"]
    assert texts(hansard) == ["The local one", "Yes."]


def test_a_forgotten_session_does_not_come_back(hansard, fetch):
    fetch()
    hansard("forget", "--conversation", ID, "--yes")

    assert "forgotten" in fetch(expect=1).err
    assert b"stoat" not in hansard.everything_stored()


def test_camel_case_is_understood(hansard, service, fetch):
    service.page = answer({"messages": [{"msgId": "m", "role": "user", "msgContent": "hi"}] * 2, "hasMore": False})
    fetch()

    assert texts(hansard) == ["hi"]


def test_one_missing_session_does_not_stop_the_others(hansard, fetch):
    assert "no such session" in fetch("--session", "other", expect=3).err
    assert len(hansard.json("conversations")) == 1


@pytest.mark.parametrize(
    ("page", "reason"),
    [
        (http.HttpResponse(401), "refused the token"),
        (http.HttpResponse(302), "redirected"),
        (http.HttpResponse(500, TOKEN.encode()), "HTTP 500"),
        (http.NoResponse("timed out"), "did not answer: timed out"),
        (http.HttpResponse(200, b"<html>"), "not a JSON object"),
        (http.HttpResponse(200, b"[" * 100_000), "not a JSON object"),
        (answer([]), "not a JSON object"),
        (answer({"base_resp": {"status_code": 1004, "status_msg": TOKEN}}), "error 1004"),
        (answer({"baseResp": {"statusCode": 404}}), "no such session"),
        (answer({}), "no list of messages"),
        (answer({"messages": [{"msg_id": ""}]}), "no list of messages"),
        (answer({"messages": [], "has_more": True}), "how to go on"),
        (answer({"messages": [], "has_more": "yes", "next_cursor": "1"}), "how to go on"),
        (answer({"messages": [], "next_cursor": "1"}), "same page twice"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_failure_names_its_cause_and_stores_nothing(hansard, service, fetch, page, reason):
    service.page = page
    result = fetch(expect=1)

    assert reason in result.err
    assert TOKEN not in result.out + result.err
    assert not hansard.context.store_path.exists()


def test_an_answer_about_another_session_is_refused(hansard):
    assert "did not describe" in hansard("import", "minimax-code-cloud", "--session", f"{ID}2", expect=1).err


@pytest.mark.parametrize(("limit", "value"), [("MAX_PAGES", 2), ("MAX_SESSION", 300)])
def test_a_session_past_a_limit_is_refused(fetch, monkeypatch, limit, value):
    monkeypatch.setattr(minimax_code_client, limit, value)

    assert "Hansard's limit" in fetch(expect=1).err


@pytest.mark.parametrize(
    ("variable", "value"),
    [
        (TOKEN_VARIABLE, " "),
        (TOKEN_VARIABLE, f"{TOKEN}\r\nx-other: 1"),
        (ORIGIN_VARIABLE, "http://agent.minimax.io"),
        (ORIGIN_VARIABLE, "https://agent.minimax.io.example"),
        (ORIGIN_VARIABLE, "https://agent.minimax.io@example.test"),
    ],
)
def test_nothing_is_sent_without_a_token_and_a_known_origin(service, fetch, monkeypatch, variable, value):
    monkeypatch.setenv(variable, value)
    result = fetch(expect=2)

    assert variable in result.err
    assert TOKEN not in result.err
    assert service.requests == []
