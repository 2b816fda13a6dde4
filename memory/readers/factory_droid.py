"""Factory Droid: a header, then Anthropic's messages. The model and the total usage are in a file beside them."""

from collections.abc import Iterator

from memory.readers.base import Bundle, Conversation, Reader, Record, UnknownRecord, text_of
from memory.readers.base.chats import Chat, beside, feed_document, tokens

_COUNTERS = "inputTokens outputTokens cacheReadTokens cacheCreationTokens thinkingTokens"


def read(bundle: Bundle) -> Iterator[Conversation]:
    for file in bundle.find("*.jsonl"):
        session = _FactoryDroidSession(Conversation(file.stem, file.path))
        bundle.feed(file, bundle.records(file), session.record)
        feed_document(bundle, beside(bundle, file, f"{file.stem}.settings.json"), session.settings)
        yield session.conversation


class _FactoryDroidSession(Chat):
    def record(self, record: Record) -> None:
        kind, id, time = record["type"], record.get("id"), record.get("timestamp")
        if kind == "message":
            if reply := self.anthropic(record["message"], id=id, time=time):
                reply.model = reply.model or record["message"].get("modelId")
        elif kind == "session_start":
            title = record.get("sessionTitle") or record.get("title")
            self.conversation.title = None if title == "New Session" else title
            self.conversation.project = record.get("cwd")
            self.descends_from(record.get("callingSessionId"), "subagent")
        elif kind == "compaction_state":
            self.add("summary", text_of(record.get("summaryText")), id=id, time=time)
        elif kind not in ("todo_state", "session_end", "agent_turn_outcome"):
            raise UnknownRecord(kind)

    def settings(self, settings: Record) -> None:
        for message in self.conversation.messages:
            if message.role == "reply":
                message.model = message.model or settings.get("model")
        self.charge(tokens(settings.get("tokenUsage"), _COUNTERS), model=settings.get("model"))


READER = Reader(read, version=3, texts=("specs/*.md",))
