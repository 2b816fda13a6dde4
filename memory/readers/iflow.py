"""iFlow CLI: Claude Code's records, with Gemini's tool results. Each line repeats the calls that are still running."""

from collections.abc import Iterator
from typing import Any

from memory.readers import claude_code
from memory.readers.base import Bundle, Conversation, Reader, Record, ToolCall


def read(bundle: Bundle) -> Iterator[Conversation]:
    for file in bundle.find("*.jsonl"):
        session = _IFlowSession(bundle, file)
        bundle.feed(file, bundle.records(file), session.record)
        yield session.finish()


class _IFlowSession(claude_code.ClaudeCodeSession):
    def assistant(self, record: Record) -> None:
        message = record["message"]
        if isinstance(blocks := message["content"], list):
            blocks = [block for block in blocks if block.get("id") not in self.calls]
        if blocks:
            super().assistant({**record, "message": {**message, "content": blocks}})

    def result(self, call_id: str | None, content: Any, *, failed: bool = False) -> ToolCall | None:
        if isinstance(content, dict) and "responseParts" in content:
            response = content["responseParts"]["functionResponse"]["response"]
            content, failed = response.get("output", response.get("error")), failed or "error" in response
        return super().result(call_id, content, failed=failed)


READER = Reader(read, builds_on=claude_code.READER)
