"""CodeBuddy Code and WorkBuddy: a line for each item of OpenAI's Agents SDK."""

import re
from collections.abc import Iterator
from typing import Any

from memory.readers.base import Bundle, Chat, Conversation, Record, ToolCall, Usage, count, picked, text_of

_TITLES = ("customTitle", "aiTitle", "topic")  # best first
_SILENT = {"turn-metrics", "file-history-snapshot", "session-meta"}
_NOT_TYPED = ("skipRun", "isMeta", "isCompactInternal", "isCompacted", "isSummary", "compactType", "teammateMessage")
_EXIT_CODE = re.compile(r"^Exit Code: (?!0$)\S+$", re.MULTILINE)


def read(bundle: Bundle) -> Iterator[Conversation]:
    for file in bundle.find("*.jsonl"):
        session = _CodeBuddySession(Conversation(file.stem, file.path))
        if file.folder.endswith("/subagents"):
            session.descends_from(file.folder.split("/")[-2], "subagent")
        bundle.feed(file, bundle.records(file), session.record)
        session.conversation.title = next(filter(None, map(session.titles.get, _TITLES)), None)
        yield session.conversation


class _CodeBuddySession(Chat):
    injected = (
        *("system-reminder", "command-name", "command-message", "command-args", "local-command-stdout"),
        *("teammate-message", "task-notification"),
    )

    def __init__(self, conversation: Conversation) -> None:
        super().__init__(conversation)
        self.titles: Record = {}

    def record(self, record: Record) -> None:
        kind, time, details = record["type"], record.get("timestamp"), record.get("providerData") or {}
        self.conversation.project = self.conversation.project or record.get("cwd")
        if kind in ("custom-title", "ai-title", "topic"):
            self.titles |= picked(record, *_TITLES)
        elif kind == "summary":
            self.add("summary", text_of(record.get("summary")), id=record.get("id"), time=time)
        elif kind not in _SILENT and not (record.get("role") == "user" and _is_plumbing(details)):
            id = details.get("messageId") or record.get("id")
            if reply := self.response_item(kind, record, id=id, time=time):
                reply.model = details.get("model") or reply.model
                reply.usage = _usage(details["usage"]) if details.get("usage") else reply.usage

    def result(self, call_id: str | None, content: Any, *, failed: bool = False) -> ToolCall | None:
        return super().result(call_id, content, failed=_EXIT_CODE.search(text_of(content)[-200:]) is not None)


def _is_plumbing(details: Record) -> bool:
    return details.get("agent") == "compact" or any(map(details.get, _NOT_TYPED))


def _usage(usage: Record) -> Usage:
    cached = sum(count(part.get("cached_tokens")) for part in usage.get("inputTokensDetails") or ())
    reasoning = sum(count(part.get("reasoning_tokens")) for part in usage.get("outputTokensDetails") or ())
    fresh = max(count(usage.get("inputTokens")) - cached, 0)
    return Usage(fresh, count(usage.get("outputTokens")), cached, reasoning=reasoning)
