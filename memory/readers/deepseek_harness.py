"""DeepSeek Harness: a header, then events. Plugins add their own kinds, so no kind is reported as unknown."""

import re
from collections.abc import Iterator
from typing import Any

from memory.readers.base import Bundle, Chat, Conversation, File, Record, moment, text_of, tokens

_COUNTERS = "inputTokens outputTokens cacheReadTokens cacheWriteTokens reasoningTokens"


def read(bundle: Bundle) -> Iterator[Conversation]:
    if files := bundle.find("*.jsonl", "*.jsonl.zstd"):
        file = max(files, key=_format)  # a migration leaves the older ones in place
        session = _DeepSeekSession(Conversation(file.folder.rpartition("/")[2], file.path))
        bundle.feed(file, bundle.records(file), session.event)
        session.keep_unfinished()
        yield session.conversation


def _format(file: File) -> int:
    found = re.search(r"\.v(\d{1,6})\.", file.name)
    return int(found[1]) if found else 0


class _DeepSeekSession(Chat):
    def __init__(self, conversation: Conversation) -> None:
        super().__init__(conversation)
        self._streamed: list[str] = []

    def event(self, event: Record) -> None:
        kind, data, time = event["type"], event.get("data") or {}, event.get("time")
        if kind == "session":
            self._header(event)
        elif kind == "session/title":
            self.conversation.title = data["title"]
        elif kind == "user/message" and data["source"]["kind"] == "user":
            self.keep_unfinished()
            self.prompt(text_of(data["content"]), id=data.get("id"), time=time)
        elif kind == "assistant/message":
            self._assistant(data["message"], data.get("usage"), time)
        elif kind == "assistant/chunk" and data["chunk"]["type"] == "text-delta":
            self._streamed.append(text_of(data["chunk"]))
        elif kind == "text-chunks":
            self._streamed += map(text_of, data["texts"])
        elif kind == "tool/call" and data["callId"] not in self.calls:
            self.call(self.step(time=time), data["name"], data.get("arguments"), id=data["callId"])
        elif kind == "tool/result":
            self._result(data["message"])
        elif kind == "compaction/summary":
            self.add("summary", text_of(data.get("summary")), time=time)
            self.charge(tokens(data.get("usage"), _COUNTERS), time=time, model=data.get("model"))

    def keep_unfinished(self) -> None:
        """In the first format, an answer that was interrupted exists only as its chunks."""
        if self._streamed:
            self.say(self.reply(), "".join(self._streamed))
            self._streamed.clear()

    def _header(self, header: Record) -> None:
        conversation = self.conversation
        conversation.id, conversation.project = header["id"], header.get("cwd")
        conversation.started = moment(header.get("createdAt"))
        self.descends_from(header.get("parentSession"), "subagent" if header.get("origin") == "subagent" else "fork")

    def _assistant(self, message: Record, usage: Any, time: Any) -> None:
        self._streamed.clear()
        reply = self.reply(id=message.get("id"), time=time, model=(message.get("source") or {}).get("model"))
        self.open_reply, reply.usage = reply, tokens(usage, _COUNTERS)
        for block in message["content"]:
            if block["type"] == "tool-call":
                self.call(reply, block["name"], block.get("arguments"), id=block.get("id"))
            else:
                (self.think if block["type"] == "reasoning" else self.say)(reply, text_of(block))

    def _result(self, message: Record) -> None:
        wrapped = [block for block in message["content"] if block.get("type") == "tool-result"]
        for result in wrapped or [message]:
            call_id = result.get("toolCallId") or message["source"]["callId"]
            self.result(call_id, result["content"], failed=bool(result.get("isError")))
