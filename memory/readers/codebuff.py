"""Codebuff: the messages as its screen shows them. One answers a whole turn, with its subagents' work nested in it."""

from collections.abc import Iterator
from functools import partial

from memory.readers.base import Bundle, Chat, Conversation, Record, feed_document, text_of


def read(bundle: Bundle) -> Iterator[Conversation]:
    for file in bundle.find("*/chat-messages.json"):
        session = _CodebuffSession(Conversation(file.folder.rpartition("/")[2], file.path))
        feed_document(bundle, file, partial(bundle.feed, file, handle=session.message))
        yield session.conversation


class _CodebuffSession(Chat):
    def message(self, message: Record) -> None:
        """Its `timestamp` is only a time of day, as it was shown."""
        if message["variant"] == "user":
            self.prompt(message["content"], id=message.get("id"))
        elif message["variant"] == "error":
            self.add("note", message["content"])
        else:
            self._blocks(message.get("blocks") or [{"type": "text", "content": message["content"]}])

    def _blocks(self, blocks: list[Record]) -> None:
        for block in blocks:
            if block["type"] == "tool":
                self.call(self.step(), block["toolName"], block.get("input"), id=block["toolCallId"])
                self.result(block["toolCallId"], block.get("output"))
            elif block["type"] == "agent":
                self._blocks(block.get("blocks") or [])
            elif block["type"] in ("text", "plan") and (text := text_of(block["content"])):
                (self.think if block.get("textType") == "reasoning" else self.say)(self.step(), text)
