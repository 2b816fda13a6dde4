"""Reads a session from MiniMax Code's service, as its desktop client does."""

import hashlib
import json
import re
import time
from collections.abc import Mapping
from typing import Any
from urllib.parse import quote, urlencode

from backup.cloud import http
from backup.errors import HansardError, UsageError

TOKEN_VARIABLE = "MINIMAX_CODE_ACCESS_TOKEN"
ORIGIN_VARIABLE = "HANSARD_MINIMAX_CODE_CLOUD_ORIGIN"
ORIGINS = ("https://agent.minimax.io", "https://agent.minimax.cn", "https://agent.minimaxi.com")
PAGE_SIZE = 100
MAX_PAGES = 2000
MAX_SESSION = 200 << 20
_MAX_ID = 200
# No secret: every copy of the published client signs with it.
_SIGNATURE_SUFFIX = "I*7Cf%WZ#S&%1RlZJ&C2"
_LATER = "Try again later."
_CHANGED = "The service may have changed: upgrade Hansard, or report this."
_ELSEWHERE = f"Check the id, and that {ORIGIN_VARIABLE} names your account's region."
_SIGN_IN = f"Set {TOKEN_VARIABLE} to a current access token, and check that {ORIGIN_VARIABLE} names its region."

Json = dict[str, Any]


class NotFetched(HansardError):
    """One session could not be fetched whole. The message is only the reason."""


def signature(timestamp: str) -> str:
    return hashlib.md5(f"{timestamp}{_SIGNATURE_SUFFIX}".encode(), usedforsecurity=False).hexdigest()


def field(record: Json, name: str) -> Any:
    """The service spells its keys in both snake and camel case."""
    value = record.get(name)
    return record.get(re.sub("_(.)", lambda letter: letter[1].upper(), name)) if value is None else value


def is_session_id(id: str) -> bool:
    return id not in ("", ".", "..") and len(id) <= _MAX_ID and id.isprintable()


class Client:
    def __init__(self, environ: Mapping[str, str]) -> None:
        self.origin = environ.get(ORIGIN_VARIABLE, "").strip().lower().removesuffix("/") or ORIGINS[0]
        if self.origin not in ORIGINS:
            raise UsageError(f"{ORIGIN_VARIABLE} must be one of {', '.join(ORIGINS)}", "Nothing was sent.")
        self._token = environ.get(TOKEN_VARIABLE, "").strip().removeprefix("Bearer ")
        if not self._token:
            raise UsageError(f"{TOKEN_VARIABLE} is not set", "Set it to the access token of your MiniMax Code account.")
        if not re.fullmatch("[!-~]{8,}", self._token):
            hint = "Nothing was sent. A token is one long word of ASCII characters: copy it again."
            raise UsageError(f"{TOKEN_VARIABLE} does not hold a token", hint)

    def fetch(self, id: str) -> list[bytes]:
        """The answer that describes the session, then each page of its messages."""
        body, described = self._get(id, "", {})
        session = described.get("session")
        if not isinstance(session, dict) or field(session, "session_id") != id:
            raise NotFetched("the answer did not describe that session", _CHANGED)
        answers, size = [body], len(body)
        query = {"limit": str(PAGE_SIZE), "include_attachment_read_urls": "false"}
        cursors: set[str] = set()
        while len(answers) <= MAX_PAGES and size <= MAX_SESSION:
            body, page = self._get(id, "/message", query)
            answers.append(body)
            size += len(body)
            if (cursor := _next_cursor(page)) is None:
                if size <= MAX_SESSION:
                    return answers
            elif cursor in cursors:
                raise NotFetched("the service sent the same page twice", _LATER)
            else:
                cursors.add(cursor)
                query["before"] = cursor
        raise NotFetched(f"it has more than {MAX_PAGES:,} pages or {MAX_SESSION >> 20} MiB", "That is Hansard's limit.")

    def _get(self, id: str, part: str, query: Mapping[str, str]) -> tuple[bytes, Json]:
        now = str(int(time.time()))
        url = f"{self.origin}/minimax-cloud/api/v1/session/{quote(id, safe='')}{part}"
        headers = {"Authorization": f"Bearer {self._token}", "x-timestamp": now, "x-signature": signature(now)}
        try:
            status, body = http.get(f"{url}?{urlencode({**query, 'client': 'desktop'}, errors='replace')}", headers)
        except http.NoResponse as error:
            raise NotFetched(f"{self.origin} did not answer: {error}", "Check the connection, and try again.") from None
        if not 200 <= status < 300:
            raise _refusal(status, f"HTTP {status}")
        # The one change to the bytes: the token is never stored, even where a message quotes it.
        body = body.replace(self._token.encode(), b"[access token]")
        try:
            answer = json.loads(body.decode("utf-8-sig"))
        except (ValueError, RecursionError):
            answer = None
        outcome = (field(answer, "base_resp") or {}) if isinstance(answer, dict) else None
        if not isinstance(outcome, dict):
            raise NotFetched("the answer was not a JSON object", _CHANGED)
        if (code := field(outcome, "status_code")) not in (None, 0):
            raise _refusal(code, f"error {code}") if isinstance(code, int) else _refusal(0, "an error")
        return body, answer


def _next_cursor(page: Json) -> str | None:
    messages, more, cursor = page.get("messages"), field(page, "has_more"), field(page, "next_cursor")
    cursor = cursor if isinstance(cursor, str) and cursor else None
    if messages is None and more is False:
        return None
    if not isinstance(messages, list) or not all(map(_has_id, messages)):
        raise NotFetched("a page had no list of messages with ids", _CHANGED)
    if not isinstance(more, bool | None) or (more and cursor is None):
        raise NotFetched("a page did not say how to go on", _CHANGED)
    return None if more is False else cursor


def _has_id(message: Any) -> bool:
    return isinstance(message, dict) and isinstance(id := field(message, "msg_id"), str) and bool(id)


def _refusal(code: int, named: str) -> NotFetched:
    if code in (401, 403):
        return NotFetched(f"the service refused the token ({named})", _SIGN_IN)
    if code == 404:
        return NotFetched(f"the service has no such session ({named})", _ELSEWHERE)
    if 300 <= code < 400:
        hint = f"The token follows no redirect. Set {ORIGIN_VARIABLE} to another of {', '.join(ORIGINS)}."
        return NotFetched(f"the service redirected the request ({named})", hint)
    return NotFetched(f"the service answered with {named}", _LATER)
