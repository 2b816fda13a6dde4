"""Messages in the spellings of the model APIs, which most agents store as they are, inside envelopes of their own."""

import json
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from io import BytesIO
from typing import Any

from memory.model import Charge, Conversation, Message, Relation, ToolCall, Usage
from memory.readers.base.bundle import Bundle, File, Record, UnknownRecord
from memory.readers.base.transcript import Transcript
from memory.readers.base.values import count, images_in, moment, text_of, without

_NOT_SPOKEN = ("system", "developer")


def tokens(usage: Any, names: str, *, input_includes_cache: bool = False) -> Usage | None:
    """`names` are the agent's own, in the order input, output, cache read, cache write and reasoning."""
    if not isinstance(usage, dict):
        return None
    counted = Usage(*(count(usage.get(name)) for name in names.split()))
    if input_includes_cache:
        counted.input = max(counted.input - counted.cache_read - counted.cache_write, 0)
    return counted


def feed_document(bundle: Bundle, file: File | None, handle: Callable[[Any], object]) -> None:
    """Hand over a whole JSON file, if it is there."""
    if file and (document := bundle.document(file)) is not None:
        bundle.feed(file, [document], handle)


def beside(bundle: Bundle, file: File, name: str) -> File | None:
    path = f"{file.folder}/{name}".lstrip("/")
    return next((other for other in bundle.files if (other.root, other.path) == (file.root, path)), None)


def in_order(rows: Iterable[Record], column: str) -> list[Record]:
    """The rows, sorted by a column of whole numbers."""
    return sorted(rows, key=lambda row: value if isinstance(value := row.get(column), int) else 0)


def blob_file(table: str, data: Any, *, compressed: bool) -> File:
    """A value of a row as a file, so that the bundle's limits apply to it."""
    content = data if isinstance(data, bytes) else text_of(data).encode("utf-8", "surrogateescape")
    return File(f"{table}.zst" if compressed else table, lambda: BytesIO(content))


def _as_json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False) if value else ""


class Chat(Transcript):
    """Each method that takes a message returns the reply that it added to, if it was the model's."""

    injected: tuple[str, ...] = ("system-reminder",)  # tags of what the agent adds to a prompt

    def __init__(self, conversation: Conversation) -> None:
        super().__init__(conversation)
        self.open_reply: Message | None = None

    def prompt(self, text: str, *, id: str | None = None, time: Any = None, images: int = 0) -> None:
        self.open_reply = None
        super().prompt(without(text, *self.injected), id=id, time=time, images=images)

    def result(self, call_id: str | None, content: Any, *, failed: bool = False) -> ToolCall | None:
        self.open_reply = None
        return super().result(call_id, content, failed=failed)

    def step(self, *, id: str | None = None, time: Any = None) -> Message:
        """The reply for a format that logs each piece by itself. A prompt or a tool's result ends it."""
        if self.open_reply is None:
            self.open_reply = self.reply(id=id, time=time)
        return self.open_reply

    def charge(self, usage: Usage | None, *, id: str | None = None, time: Any = None, model: str | None = None) -> None:
        if usage:
            self.conversation.charges.append(Charge(usage, id, moment(time), model))

    def descends_from(self, parent: Any, relation: Relation) -> None:
        if parent:
            self.conversation.parent, self.conversation.relation = str(parent), relation

    @contextmanager
    def marking(self, *, removed: bool) -> Iterator[None]:
        """Set `removed` on every message that is added inside the block."""
        start = len(self.conversation.messages)
        yield
        for message in self.conversation.messages[start:]:
            message.removed = removed

    def anthropic(self, message: Record, *, id: str | None = None, time: Any = None) -> Message | None:
        role, content = message["role"], message["content"]
        if role == "assistant":
            reply = self.reply(id=id, time=time, model=message.get("model"))
            self.blocks(reply, content)
            return reply
        if role == "user":
            self.results(content)
            self.prompt(text_of(content), id=id, time=time, images=images_in(content))
        elif role == "tool":
            if not self.results(content):
                self.result(None, content)
        elif role not in _NOT_SPOKEN:
            raise UnknownRecord(role)
        return None

    def openai(self, message: Record, *, id: str | None = None, time: Any = None) -> Message | None:
        role, content = message["role"], message.get("content")
        if role == "assistant":
            reply = self.reply(id=id, time=time)
            self.think(reply, text_of(message.get("reasoning_content") or message.get("reasoning")))
            self.say(reply, text_of(content))
            for call in message.get("tool_calls") or ():
                function = call.get("function", call)
                self.call(reply, function["name"], function.get("arguments"), id=call.get("id"))
            return reply
        if role == "user":
            self.prompt(text_of(content), id=id, time=time, images=images_in(content))
        elif role == "tool":
            self.result(message.get("tool_call_id"), content)
        elif role not in _NOT_SPOKEN:
            raise UnknownRecord(role)
        return None

    def ai_sdk(self, message: Record, *, time: Any = None) -> Message | None:
        """A message of Vercel's AI SDK."""
        parts = message["content"]
        if message["role"] == "tool":
            for part in parts:
                output = part.get("output") or {"value": part.get("content")}
                failed = bool(part.get("isError")) or text_of(output.get("type")).startswith("error")
                value = output.get("value")
                self.result(part["toolCallId"], text_of(value) or _as_json(value), failed=failed)
            return None
        if message["role"] != "assistant" or isinstance(parts, str):
            return self.openai(message, time=time)
        reply = self.reply(time=time)
        for part in parts:
            if part["type"] == "tool-call":
                self.call(reply, part["toolName"], part.get("input"), id=part["toolCallId"])
            else:
                (self.think if part["type"] == "reasoning" else self.say)(reply, text_of(part))
        return reply

    def response_item(self, kind: str, item: Record, *, id: str | None = None, time: Any = None) -> Message | None:
        """An item of OpenAI's Responses API, or of its Agents SDK."""
        call_id = item.get("call_id") or item.get("callId")
        if kind in ("function_call_output", "function_call_result"):
            self.result(call_id, item["output"])
        elif kind == "function_call":
            self.call(self.step(id=id, time=time), item["name"], item.get("arguments"), id=call_id)
        elif kind == "reasoning":
            thought = text_of(item.get("content")) or text_of(item.get("rawContent")) or text_of(item.get("summary"))
            self.think(self.step(id=id, time=time), thought)
        elif kind != "message":
            raise UnknownRecord(kind)
        elif item["role"] == "assistant":
            self.say(self.step(id=id, time=time), text_of(item["content"]))
        elif item["role"] == "user":
            self.prompt(text_of(item["content"]), id=id, time=time, images=images_in(item["content"]))
        return self.open_reply
