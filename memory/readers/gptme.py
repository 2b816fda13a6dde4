"""gptme: a message on each line. A tool is called in the text of a reply, and answers as the system."""

import re
from collections.abc import Iterator

from memory.readers.base import Bundle, Chat, Conversation, Reader, Record, ToolCall, beside, text_of, tokens, without

_COUNTERS = "input_tokens output_tokens cache_read_tokens cache_creation_tokens reasoning_tokens"
_CALL = re.compile(r"^@([\w.-]+)\(([\w:.-]+)\): (\{.*)$", re.MULTILINE)
_CODE_BLOCK = re.compile(r"^```(shell|ipython|save|append|patch)(?: (\S.*))?\n((?:(?!```).*\n)*)", re.MULTILINE)
_ARGUMENTS = {"shell": "command", "ipython": "code", "patch": "patch"}


def read(bundle: Bundle) -> Iterator[Conversation]:
    for file in bundle.find("*conversation.jsonl"):
        session = _GptmeSession(Conversation(file.folder.rpartition("/")[2], file.path))
        whole = beside(bundle, file, "lossless.jsonl") or file  # It is written once a compaction shortens the other.
        bundle.feed(whole, bundle.records(whole), session.message)
        yield session.conversation


class _GptmeSession(Chat):
    injected = ("system",)

    def __init__(self, conversation: Conversation) -> None:
        super().__init__(conversation)
        self._unanswered: list[ToolCall] = []  # A code block has no id, so results go to them in order.

    def message(self, line: Record) -> None:
        text, time = text_of(line["content"]), line.get("timestamp")
        if line["role"] == "assistant":
            self._reply(text, time, line.get("metadata") or {})
        elif line["role"] != "system":
            self.openai(line, time=time)
        elif self.conversation.messages and not line.get("hide"):
            if self._unanswered:
                self._unanswered.pop(0).result = text
            else:
                self.result(line.get("call_id"), text)

    def _reply(self, text: str, time: object, details: Record) -> None:
        reply = self.reply(time=time, model=details.get("served_model") or details.get("model"))
        if usage := tokens(details.get("usage"), _COUNTERS):
            reply.usage, usage.cost = usage, details.get("cost")
        self.think(reply, text.partition("<think>")[2].partition("</think>")[0])
        text = without(text, "think")
        self.say(reply, _CALL.sub("", text))
        for name, id, arguments in _CALL.findall(text):
            self.call(reply, name, arguments, id=id)
        self._unanswered = [
            self.call(reply, name, {_ARGUMENTS.get(name, "content"): body} | ({"path": path} if path else {}))
            for name, path, body in _CODE_BLOCK.findall(text)
        ]


READER = Reader(read, version=4, texts=("*/attachments/*", "*/tool-outputs/*"))
