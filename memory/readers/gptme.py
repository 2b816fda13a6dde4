"""gptme: a message on each line. A tool is called in the text of a reply, and answers as the system."""

from collections.abc import Iterator

from memory.readers.base import Bundle, Chat, Conversation, Reader, Record, text_of, tokens

_COUNTERS = "input_tokens output_tokens cache_read_tokens cache_creation_tokens"


def read(bundle: Bundle) -> Iterator[Conversation]:
    for file in bundle.find("*/conversation.jsonl"):
        session = _GptmeSession(Conversation(file.folder.rpartition("/")[2], file.path))
        bundle.feed(file, bundle.records(file), session.message)
        yield session.conversation


class _GptmeSession(Chat):
    def message(self, line: Record) -> None:
        details, time = line.get("metadata") or {}, line.get("timestamp")
        if line["role"] == "system":
            if self.conversation.messages and not line.get("hide"):
                self.result(None, text_of(line["content"]))
        elif reply := self.openai(line, time=time):
            reply.model, reply.usage = details.get("model"), tokens(details.get("usage"), _COUNTERS)


READER = Reader(read, version=2)
