"""Cherry Studio: Claude Code's records, with a reply written again each time that more of it has arrived."""

from collections.abc import Iterator

from memory.readers import claude_code
from memory.readers.base import Bundle, Conversation, Message, Reader


def read(bundle: Bundle) -> Iterator[Conversation]:
    for file in bundle.find("*.jsonl"):
        session = _CherryStudioSession(bundle, file)
        bundle.feed(file, bundle.records(file), session.record)
        yield session.finish()


class _CherryStudioSession(claude_code.ClaudeCodeSession):
    def say(self, reply: Message, text: str) -> None:
        reply.text, text = _without_repeat(reply.text, text)
        super().say(reply, text)

    def think(self, reply: Message, text: str) -> None:
        reply.reasoning, text = _without_repeat(reply.reasoning, text)
        super().think(reply, text)


def _without_repeat(before: str, text: str) -> tuple[str, str]:
    """Where one text is an earlier state of another, keep only the longer."""
    text = text.strip("\n")
    if text.startswith(before):
        return "", text
    return before, "" if before.startswith(text) or before.endswith(text) else text


READER = Reader(read, builds_on=claude_code.READER)
