"""CodeWhale: one document of Anthropic's messages, which have no times or usage of their own."""

from collections.abc import Iterator
from functools import partial

from memory.readers.base import Bundle, Chat, Conversation, File, Record, feed_document, moment, picked


def read(bundle: Bundle) -> Iterator[Conversation]:
    for file in bundle.find("*.json"):
        if "/artifacts/" not in file.path:
            session = _CodeWhaleSession(Conversation(file.stem, file.path))
            feed_document(bundle, file, partial(session.document, bundle, file))
            yield session.conversation


class _CodeWhaleSession(Chat):
    injected = ("turn_meta", "system-reminder")

    def document(self, bundle: Bundle, file: File, document: Record) -> None:
        conversation, meta = self.conversation, document["metadata"]
        conversation.title, conversation.project = meta.get("title"), meta.get("workspace")
        conversation.started, conversation.updated = moment(meta.get("created_at")), moment(meta.get("updated_at"))
        conversation.metadata |= picked(meta, "model", "total_tokens")
        self.descends_from(meta.get("parent_session_id"), "fork")
        bundle.feed(file, document["messages"], self.anthropic)
