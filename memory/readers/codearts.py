"""CodeArts: a message on each line, whose parts are tagged by their only key."""

from collections.abc import Iterator

from memory.readers.base import Bundle, Chat, Conversation, Record, beside, feed_document, moment, text_of


def read(bundle: Bundle) -> Iterator[Conversation]:
    for file in bundle.find("*/history.jsonl"):
        session = _CodeArtsSession(Conversation(file.folder.rpartition("/")[2], file.path))
        feed_document(bundle, beside(bundle, file, "meta.json"), session.describe)
        bundle.feed(file, bundle.records(file), session.message)
        yield session.conversation


class _CodeArtsSession(Chat):
    def describe(self, meta: Record) -> None:
        self.conversation.title, self.conversation.project = meta.get("title"), meta.get("working_directory")
        self.conversation.started = moment(meta.get("created_at"))

    def message(self, line: Record) -> None:
        parts = line["content"].get("MultiPart") or [line["content"]["SinglePart"]]
        for result in (part["ToolResult"] for part in parts if "ToolResult" in part):
            self.result(result["tool_call_id"], result["result"].get("tool_output"))
        message = {
            **line,
            "role": line["role"].lower(),
            "content": text_of([part.get("Text") for part in parts]),
            "tool_calls": [part["ToolCall"] for part in parts if "ToolCall" in part],
        }
        self.openai(message, id=line.get("id"), time=line.get("timestamp"))
