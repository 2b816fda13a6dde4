"""ChatGPT's account export: `mapping` is a tree of messages, and `current_node` ends the branch that is shown."""

import re
from collections.abc import Iterator
from typing import Any

from memory.model import IMAGE
from memory.readers._branches import copies_in, in_reading_order
from memory.readers.base import (
    Bundle,
    Chat,
    Conversation,
    Reader,
    Record,
    ToolCall,
    UnknownRecord,
    moment,
    picked,
    text_of,
)

# Private characters enclose what the page shows as a citation or a card. An entity's second value is its name.
_ENTITY = re.compile(r'\ue200entity\ue202\["[^"]*",\s*"([^"]*)"[^\ue200\ue201]*\ue201')
_MARKUP = re.compile("\ue200[^\ue200\ue201]*\ue201|[\ue200-\ue206]")
# The user's standing instructions and memories, which are added to every conversation, and "Thought for 5 seconds".
_NOT_SAID = ("user_editable_context", "model_editable_context", "reasoning_recap", "app_pairing_content")


def read(bundle: Bundle) -> Iterator[Conversation]:
    if not (copies := copies_in(bundle)):
        return
    file, newest = copies[-1]
    conversation = Conversation(bundle.id or file.stem, file.path, title=newest.get("title"))
    conversation.started, conversation.updated = moment(newest.get("create_time")), moment(newest.get("update_time"))
    conversation.metadata |= picked(newest, "gizmo_id", "is_archived")
    nodes = {id: node for _, copy in copies for id, node in copy["mapping"].items() if isinstance(node, dict)}
    order = in_reading_order({id: node.get("parent") for id, node in nodes.items()}, newest.get("current_node"))
    chat = _ChatGpt(conversation)
    bundle.feed(file, ((nodes[id], is_abandoned) for id, is_abandoned in order), lambda step: chat.node(*step))
    yield conversation


class _ChatGpt(Chat):
    injected = ()
    _last_node: object = None
    _last_call: ToolCall | None = None
    _was_abandoned = False

    def node(self, node: Record, is_abandoned: bool) -> None:
        if node.get("parent") != self._last_node or is_abandoned != self._was_abandoned:  # another branch begins
            self.open_reply = self._last_call = None
        self._last_node, self._was_abandoned = node.get("id"), is_abandoned
        if (message := node.get("message")) and message["content"].get("content_type") not in _NOT_SAID:
            with self.marking(removed=is_abandoned):
                self._message(message, message["content"], message.get("metadata") or {})

    def _message(self, message: Record, content: Record, metadata: Record) -> None:
        role, stamp = message["author"]["role"], {"id": message.get("id"), "time": message.get("create_time")}
        recipient = message.get("recipient") or "all"
        is_hidden = metadata.get("is_visually_hidden_from_conversation")
        if role == "tool":
            self._result(message["author"].get("name") or "tool", content, stamp)
        elif role == "system" or (is_hidden and recipient == "all"):
            return
        elif role == "user":
            attached = (one for one in metadata.get("attachments") or () if not _is_picture(one))
            files = [f"[file: {one.get('name')}]" for one in attached]
            self.prompt("\n".join([_text(content), *files]), images=_images(content), **stamp)
            self._last_call = None
        elif role != "assistant":
            raise UnknownRecord(role)
        elif text := _text(content) or IMAGE * _images(content):
            reply = self.step(**stamp)
            reply.model = metadata.get("model_slug") or reply.model
            if recipient != "all":
                self._last_call = self.call(reply, recipient, text, id=stamp["id"])
            elif content.get("content_type") == "thoughts":
                self.think(reply, text)
            else:
                self.say(reply, text)

    def _result(self, tool: str, content: Record, stamp: dict[str, Any]) -> None:
        """A result names no call, and one call can have several. Some tools answer without having been called."""
        if not (text := "\n".join(filter(None, [_text(content), *[IMAGE] * _images(content)]))):
            return
        call = self._last_call
        if call is None or call.name.partition(".")[0] != tool.partition(".")[0]:
            call = self._last_call = self.call(self.step(**stamp), tool, id=stamp["id"])
        call.result = "\n".join(filter(None, [call.result, text]))
        call.failed |= content.get("content_type") == "system_error"
        self.open_reply = None


def _text(content: Record) -> str:
    thoughts = (text_of([one.get("summary"), one.get("content")]) for one in content.get("thoughts") or ())
    fields = (content.get(name) for name in ("title", "url", "parts", "text", "result"))
    return _MARKUP.sub("", _ENTITY.sub(r"\1", text_of([*thoughts, *fields]))).strip()


def _images(content: Record) -> int:
    parts = content.get("parts") or ()
    return sum(isinstance(part, dict) and part.get("content_type") == "image_asset_pointer" for part in parts)


def _is_picture(attachment: Record) -> bool:
    return text_of(attachment.get("mime_type") or attachment.get("mimeType")).startswith("image/")


READER = Reader(read, version=2, texts=("attachments/*",))
