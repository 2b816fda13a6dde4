"""Amp: one document for each thread, with Anthropic's messages and tool results of its own."""

from collections.abc import Iterator
from functools import partial

from memory.readers._file_uris import path_of
from memory.readers.base import Bundle, Chat, Conversation, File, Record, feed_document, moment, tokens

_COUNTERS = "inputTokens outputTokens cacheReadInputTokens cacheCreationInputTokens"


def read(bundle: Bundle) -> Iterator[Conversation]:
    for file in bundle.find("*.json"):
        thread = _AmpThread(Conversation(file.stem, file.path))
        feed_document(bundle, file, partial(thread.document, bundle, file))
        yield thread.conversation


class _AmpThread(Chat):
    def document(self, bundle: Bundle, file: File, thread: Record) -> None:
        self.conversation.title, self.conversation.started = thread.get("title"), moment(thread.get("created"))
        bundle.feed(file, thread["messages"], self._message)
        if trees := thread.get("env", {}).get("initial", {}).get("trees"):
            self.conversation.project = path_of(trees[0].get("uri"))

    def _message(self, message: Record) -> None:
        if message["role"] == "info":
            return
        usage, blocks = message.get("usage") or {}, list(map(_as_anthropic, message["content"]))
        time = usage.get("timestamp") or (message.get("meta") or {}).get("sentAt")
        if reply := self.anthropic({"role": message["role"], "content": blocks}, time=time):
            reply.model, reply.usage = usage.get("model"), tokens(usage or None, _COUNTERS)


def _as_anthropic(block: Record) -> Record:
    if "run" not in block:
        return block
    run = block["run"]
    result = run.get("result") or (run.get("error") or {}).get("message")
    failed = run.get("status") != "done"
    if isinstance(result, dict):
        failed |= result.get("exitCode") not in (None, 0, -1)
        result = result.get("output") or result.get("content") or result.get("diff")
    return {"type": "tool_result", "tool_use_id": block["toolUseID"], "content": result, "is_error": failed}
