"""Cortex Code: a document for each conversation. A long one keeps its messages in a file beside it."""

from collections.abc import Iterator
from functools import partial

from memory.readers.base import Bundle, Chat, Conversation, File, Record, feed_document, moment, text_of


def read(bundle: Bundle) -> Iterator[Conversation]:
    for file in bundle.find("*.json"):
        session = _CortexCodeSession(Conversation(file.stem, file.path))
        feed_document(bundle, file, partial(session.document, bundle, file))
        for log in () if session.conversation.messages else bundle.find("*.history.jsonl"):
            bundle.feed(log, bundle.records(log), session.message)
        yield session.conversation


class _CortexCodeSession(Chat):
    def document(self, bundle: Bundle, file: File, document: Record) -> None:
        conversation, title = self.conversation, text_of(document.get("title"))
        conversation.title = None if title.startswith("Chat for session:") else title
        conversation.project = document.get("working_directory")
        conversation.started, conversation.updated = map(moment, map(document.get, ("created_at", "last_updated")))
        bundle.feed(file, document.get("history") or (), self.message)

    def message(self, message: Record) -> None:
        blocks = [_as_anthropic(block) for block in message["content"] if not block.get("internalOnly")]
        self.anthropic({**message, "content": blocks}, id=message.get("id"), time=message.get("user_sent_time"))


def _as_anthropic(block: Record) -> Record:
    if block["type"] not in ("tool_use", "tool_result"):
        return block
    inner = block[block["type"]]
    return {**inner, "type": block["type"], "id": inner["tool_use_id"], "is_error": inner.get("status") == "error"}
