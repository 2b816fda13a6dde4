"""Claw Code: messages of Anthropic's blocks, one to a line or, before that, all in one document."""

from collections.abc import Iterator
from functools import partial

from memory.readers import claude_code
from memory.readers.base import Bundle, Conversation, File, Reader, Record, UnknownRecord, moment, text_of
from memory.readers.base.chats import Chat, feed_document
from memory.readers.claude_code import usage_of


def read(bundle: Bundle) -> Iterator[Conversation]:
    for file in bundle.find("*.jsonl") or bundle.find("*.json"):
        session = _ClawCodeSession(Conversation(bundle.id or file.stem, file.path))
        if file.name.endswith(".jsonl"):
            bundle.feed(file, bundle.records(file), session.record)
        elif file.name.endswith((".meta.json", ".deleted.json")):
            continue
        else:
            feed_document(bundle, file, partial(session.document, bundle, file))
        yield session.conversation


class _ClawCodeSession(Chat):
    def document(self, bundle: Bundle, file: File, document: Record) -> None:
        self._describe(document)
        bundle.feed(file, document["messages"], self._message)

    def record(self, record: Record) -> None:
        kind = record["type"]
        if kind == "session_meta":
            self._describe(record)
        elif kind == "message":
            self._message(record["message"])
        elif kind == "compaction":
            self.add("summary", text_of(record.get("summary")))
        elif kind != "prompt_history":
            raise UnknownRecord(kind)

    def _describe(self, meta: Record) -> None:
        self.conversation.project = meta.get("workspace_root")
        self.conversation.started = moment(meta.get("created_at_ms"))

    def _message(self, message: Record) -> None:
        blocks = [{**block, "content": block.get("output")} for block in message["blocks"]]
        if reply := self.anthropic({"role": message["role"], "content": blocks}):
            reply.usage = usage_of(message.get("usage"))


READER = Reader(read, builds_on=claude_code.READER)
