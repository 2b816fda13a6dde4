"""Assembles a conversation from records that come one at a time."""

from collections import deque
from typing import Any

from memory.model import IMAGE, Conversation, Message, Role, ToolCall
from memory.readers.base.values import images_in, maybe_json, moment, text_of

_UNCOMPRESSED = 16 << 20  # characters of results that a conversation holds as they are
_RECENT_CALLS = 50  # whose results may still arrive or change


class Transcript:
    """Joins the pieces of a reply, and gives each tool result to its call. Times may be in any form `moment` takes."""

    def __init__(self, conversation: Conversation) -> None:
        self.conversation = conversation
        self.calls: dict[str, ToolCall] = {}
        self._replies: dict[str, Message] = {}
        self._recent_calls: deque[ToolCall] = deque()
        self._result_size = 0

    def add(self, role: Role, text: str = "", *, id: str | None = None, time: Any = None) -> Message:
        message = Message(role, text, id, moment(time))
        self.conversation.messages.append(message)
        return message

    def prompt(self, text: str, *, id: str | None = None, time: Any = None, images: int = 0) -> None:
        """Add what was typed, unless that is nothing."""
        if (text := text.strip()) or images:
            self.add("prompt", text or IMAGE, id=id, time=time).images = images

    def reply(self, *, id: str | None = None, time: Any = None, model: str | None = None) -> Message:
        """The reply with this id, which is new unless an earlier record began it."""
        message = self._replies.get(id) if id else None
        if message is None:
            message = self.add("reply", id=id, time=time)
            if id:
                self._replies[id] = message
        message.model = model or message.model
        return message

    def say(self, reply: Message, text: str) -> None:
        reply.text = _joined(reply.text, text)

    def think(self, reply: Message, text: str) -> None:
        reply.reasoning = _joined(reply.reasoning, text)

    def call(self, reply: Message, name: str, arguments: Any = None, *, id: str | None = None) -> ToolCall:
        """Add a call to the reply, or update the one that it already has under this id."""
        call = self.calls.get(id) if id else None
        if call is None or not any(call is other for other in reply.calls):
            call = ToolCall(name, id=id)
            reply.calls.append(call)
            self._compress_older_results(call)
            if id:
                self.calls[id] = call
        call.arguments = maybe_json(arguments)
        return call

    def result(self, call_id: str | None, content: Any, *, failed: bool = False) -> ToolCall | None:
        """Answer a call. A result whose call was lost is kept as a note."""
        call = self.calls.get(call_id) if call_id else None
        if call is not None:
            call.result, call.failed = with_images(text_of(content), content), failed
        elif text := text_of(content):
            self.add("note", id=call_id).calls.append(ToolCall("unknown", id=call_id, held_result=text, failed=failed))
        return call

    def blocks(self, reply: Message, content: Any) -> None:
        """Add a string, or content blocks in Anthropic's or pi's spelling, to a reply."""
        if isinstance(content, str):
            self.say(reply, content)
            return
        for block in content or ():
            match block.get("type"):
                case "text":
                    self.say(reply, block["text"])
                case "thinking":
                    self.think(reply, block.get("thinking") or "")
                case "tool_use" | "server_tool_use":
                    self.call(reply, block["name"], block.get("input"), id=block.get("id"))
                case "toolCall":
                    self.call(reply, block["name"], block.get("arguments"), id=block.get("id"))

    def results(self, content: Any) -> list[ToolCall]:
        """Take the `tool_result` blocks of an Anthropic user message, and return the calls that they answer."""
        answered = [
            self.result(block.get("tool_use_id"), block.get("content"), failed=bool(block.get("is_error")))
            for block in (content if isinstance(content, list) else ())
            if isinstance(block, dict) and block.get("type") == "tool_result"
        ]
        return [call for call in answered if call is not None]

    def _compress_older_results(self, newest: ToolCall) -> None:
        self._recent_calls.append(newest)
        if len(self._recent_calls) > _RECENT_CALLS:
            call = self._recent_calls.popleft()
            self._result_size += len(call.held_result) if isinstance(call.held_result, str) else 0
            if self._result_size > _UNCOMPRESSED:
                call.compress()


def with_images(text: str, content: Any) -> str:
    """A result's text, with a placeholder for each image among its blocks."""
    images = images_in(content)
    return "\n".join(filter(None, [text, *[IMAGE] * images])) if images else text


def _joined(before: str, text: str) -> str:
    text = text.strip("\n")
    return f"{before}\n\n{text}" if before and text else before or text
