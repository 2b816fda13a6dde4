"""Claude's account export. `chat_messages` has every branch, and newer exports give each message's parent."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from memory.readers._branches import copies_in, in_reading_order
from memory.readers.base import Bundle, Chat, Conversation, File, Record, ToolCall, UnknownRecord, moment, text_of
from memory.readers.base.transcript import with_images

_PICTURES = (".png", ".jpg", ".jpeg", ".gif", ".webp")
_MAY_BE_EMPTY = ("text", "thinking", "token_budget", "flag")


def read(bundle: Bundle) -> Iterator[Conversation]:
    if not (copies := copies_in(bundle)):
        return
    file, newest = copies[-1]
    conversation = Conversation(bundle.id or file.stem, file.path, title=newest.get("name") or None)
    conversation.started, conversation.updated = _time(newest.get("created_at")), _time(newest.get("updated_at"))
    messages: dict[str, Record] = {}
    parents: dict[str, Any] = {}
    for _, copy in copies:
        last = None
        listed = (one for one in copy["chat_messages"] if isinstance(one, dict))
        for number, message in enumerate(listed):
            id = str(message.get("uuid") or number)
            messages[id], parents[id], last = message, message.get("parent_message_uuid") or last, id
    # An export does not say which branch is shown. It is usually the one that was written last.
    order = in_reading_order(parents, newest.get("current_leaf_message_uuid") or last)
    chat = _Claude(conversation, bundle, file)
    bundle.feed(file, ((messages[id], is_abandoned) for id, is_abandoned in order), lambda step: chat.message(*step))
    yield conversation


class _Claude(Chat):
    injected = ()

    def __init__(self, conversation: Conversation, bundle: Bundle, file: File) -> None:
        super().__init__(conversation)
        self._feed = partial(bundle.feed, file)
        self._unanswered: list[ToolCall] = []
        self._steps = 0  # replies that the message has become: a tool's result ends one

    def message(self, message: Record, is_abandoned: bool) -> None:
        # Beside blocks, `text` repeats them, with a placeholder for each call.
        blocks = message.get("content") or [{"type": "text", "text": message.get("text") or ""}]
        with self.marking(removed=is_abandoned):
            if message["sender"] == "human":
                self._prompt(message, text_of(blocks) or text_of(message.get("text")))
            elif message["sender"] == "assistant":
                self.open_reply, self._unanswered, self._steps = None, [], 0
                self._feed(blocks, partial(self._block, message))
            else:
                raise UnknownRecord(message["sender"])

    def _prompt(self, message: Record, text: str) -> None:
        attached = message.get("attachments") or ()
        parts = [
            f"[file: {one.get('file_name') or 'pasted text'}]\n{one.get('extracted_content') or ''}" for one in attached
        ]
        names = [one.get("file_name") or "" for one in message.get("files") or ()]
        others = [name for name in names if not name.lower().endswith(_PICTURES)]
        parts += (
            f"[file: {name}]" for name in others if name and all(name != one.get("file_name") for one in attached)
        )
        time, images = _time(message.get("created_at")), len(names) - len(others)
        self.prompt("\n\n".join([text, *parts]), id=message.get("uuid"), time=time, images=images)

    def _block(self, message: Record, block: Record) -> None:
        if (kind := block["type"]) == "tool_result":
            self._result(block)
        elif kind == "tool_use" or block.get("text") or block.get("thinking"):
            self._steps += self.open_reply is None
            id = message.get("uuid") if self._steps == 1 else f"{message.get('uuid')}:{self._steps}"
            reply = self.step(id=id, time=_time(block.get("start_timestamp") or message.get("created_at")))
            if kind == "tool_use":
                self._unanswered.append(self.call(reply, block["name"], block.get("input"), id=block.get("id")))
            elif kind == "thinking":
                self.think(reply, block["thinking"])
            else:
                self.say(reply, block["text"])
        elif kind not in _MAY_BE_EMPTY:
            raise UnknownRecord(kind)

    def _result(self, block: Record) -> None:
        """Older exports give calls no ids, and there the results come in the order of the calls."""
        content, failed = block.get("content"), bool(block.get("is_error"))
        if isinstance(content, list):  # what a search found has a title and an address
            content = [{**one, "text": text_of([one.get("title"), one.get("url"), one])} for one in content]
        at = next((at for at, call in enumerate(self._unanswered) if call.id == block.get("tool_use_id")), None)
        if at is None:
            self.result(block.get("tool_use_id"), content, failed=failed)
        else:
            call, self.open_reply = self._unanswered.pop(at), None
            call.result, call.failed = with_images(text_of(content), content), failed


def _time(value: Any) -> float | None:
    return moment(value, utc=True)
