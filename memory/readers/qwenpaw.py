"""QwenPaw: the state of an agent, whose memory is a list of Anthropic's messages, each paired with its marks."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from memory.readers.base import Bundle, Chat, Conversation, File, Reader, Record, feed_document


def read(bundle: Bundle) -> Iterator[Conversation]:
    for file in bundle.find("*.json"):
        session = _QwenPawSession(Conversation(bundle.id or file.stem, file.path))
        feed_document(bundle, file, partial(session.document, bundle, file))
        yield session.conversation


class _QwenPawSession(Chat):
    def document(self, bundle: Bundle, file: File, state: Record) -> None:
        bundle.feed(file, state["agent"]["memory"]["content"], self._message)

    def _message(self, pair: list[Any]) -> None:
        message = pair[0]
        for block in message["content"] if message["role"] == "system" else ():
            if block["type"] == "tool_result":
                self.result(block["id"], block.get("output"))
        self.anthropic(message, id=message.get("id"), time=message.get("timestamp"))


READER = Reader(read, version=2)
