"""Amp: one document for each thread, with Anthropic's messages and tool results of its own."""

import json
from collections.abc import Iterator
from functools import partial

from memory.readers._file_uris import path_of
from memory.readers.base import (
    Bundle,
    Chat,
    Conversation,
    File,
    Message,
    Reader,
    Record,
    feed_document,
    images_in,
    moment,
    text_of,
    tokens,
)

_COUNTERS = "inputTokens outputTokens cacheReadInputTokens cacheCreationInputTokens"


def read(bundle: Bundle) -> Iterator[Conversation]:
    for file in bundle.find("*.json"):
        thread = _AmpThread(Conversation(file.stem, file.path))
        feed_document(bundle, file, partial(thread.document, bundle, file))
        yield thread.conversation


class _AmpThread(Chat):
    def __init__(self, conversation: Conversation) -> None:
        super().__init__(conversation)
        self._numbered: dict[int | None, Message] = {}

    def document(self, bundle: Bundle, file: File, thread: Record) -> None:
        self.conversation.title, self.conversation.started = thread.get("title"), moment(thread.get("created"))
        bundle.feed(file, thread["messages"], self._message)
        bundle.feed(file, (thread.get("usageLedger") or {}).get("events") or (), self._billed)
        if trees := thread.get("env", {}).get("initial", {}).get("trees"):
            self.conversation.project = path_of(trees[0].get("uri"))

    def _message(self, message: Record) -> None:
        if message["role"] == "info":
            return
        usage, blocks = message.get("usage") or {}, list(map(_as_anthropic, message["content"]))
        time = usage.get("timestamp") or (message.get("meta") or {}).get("sentAt")
        if reply := self.anthropic({"role": message["role"], "content": blocks}, time=time):
            reply.model, reply.usage = usage.get("model"), tokens(usage or None, _COUNTERS)
            self._numbered[message.get("messageId")] = reply

    def _billed(self, event: Record) -> None:
        """The ledger repeats the replies' usage. In older threads only it has their models and times."""
        usage, time, model = tokens(event.get("tokens"), "input output"), event.get("timestamp"), event.get("model")
        reply = self._numbered.get(event.get("toMessageId", -1))
        if reply and usage and (reply.usage or usage).output == usage.output:
            reply.usage, reply.model = reply.usage or usage, reply.model or model
            reply.time = reply.time or moment(time)
        elif "toMessageId" in event or not any(reply.usage for reply in self._numbered.values()):
            self.charge(usage, id=event.get("id"), time=time, model=model)


def _as_anthropic(block: Record) -> Record:
    if "run" not in block:
        return block
    run = block["run"]
    result = run.get("result") or (run.get("error") or {}).get("message")
    failed = run.get("status") != "done"
    if isinstance(result, dict):
        failed |= result.get("exitCode") not in (None, 0, -1)
        result = next((result[name] for name in ("output", "content", "diff") if name in result), result)
    if result and not isinstance(result, str) and not text_of(result) and not images_in(result):
        result = json.dumps(result, ensure_ascii=False)  # such as the hits of a search
    return {"type": "tool_result", "tool_use_id": block["toolUseID"], "content": result, "is_error": failed}


READER = Reader(read, version=2)
