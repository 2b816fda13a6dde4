"""Command Code: pi's tree of entries around Anthropic's messages. Older files hold only the messages."""

from collections.abc import Iterator
from typing import Any

from memory.readers import omp
from memory.readers.base import Bundle, Conversation, Reader, Record, ToolCall, beside, feed_document, text_of, tokens
from memory.readers.omp import PiForkSession, replayed

_COUNTERS = "inputTokens outputTokens cacheReadTokens cacheWriteTokens"


def read(bundle: Bundle) -> Iterator[Conversation]:
    for file in bundle.find("*.jsonl"):
        if not file.name.endswith((".checkpoints.jsonl", ".prompts.jsonl")):
            session = _CommandCodeSession(Conversation(file.stem, file.path))
            feed_document(bundle, beside(bundle, file, f"{file.stem}.meta.json"), session.describe)
            yield replayed(bundle, file, bundle.records(file), session)


class _CommandCodeSession(PiForkSession):
    def describe(self, meta: Record) -> None:
        self.conversation.title = meta.get("title")

    def entry(self, record: Record) -> None:
        messages = self.conversation.messages
        start = len(messages)
        super().entry({**record, "type": "message", "message": record} if "role" in record else record)
        for reply in messages[start:]:
            if reply.role == "reply" and (usage := tokens(record.get("usage"), _COUNTERS, input_includes_cache=True)):
                reply.model, reply.usage, usage.cost = record.get("model"), usage, record["usage"].get("costUsd")

    def message(self, message: Record, id: str | None, time: Any) -> None:
        self.anthropic(message, id=id, time=time)

    def result(self, call_id: str | None, content: Any, *, failed: bool = False) -> ToolCall | None:
        return super().result(call_id, content, failed=failed or text_of(content).startswith("Exit code: "))


READER = Reader(read, builds_on=omp.READER)
