"""Makes a reader's output keep to the model's types: readers copy fields as they find them, and files hold anything."""

from typing import Any

from backup.paths import usual_spelling
from memory.model import Conversation, Found, Label, Message, ToolCall, Usage
from memory.readers.base import count, moment

_LONGEST_NAME = 4096


def coerce(found: Found) -> bool:
    """Correct it in place, and say whether it still names something."""
    found.project = usual_spelling(name_of(found.project))
    if isinstance(found, Conversation):
        _conversation(found)
        return bool(found.id)
    if isinstance(found, Label):
        found.conversation, found.title = name_of(found.conversation) or "", _text(found.title) or None
        found.started = moment(found.started)
        return bool(found.conversation)
    found.name, found.text, found.updated = name_of(found.name) or "", _text(found.text), moment(found.updated)
    return bool(found.name)


def name_of(value: Any) -> str | None:
    if type(value) is int:
        return str(value) if value.bit_length() < 128 else None
    return _text(value)[:_LONGEST_NAME] or None


def _conversation(conversation: Conversation) -> None:
    conversation.id, conversation.title = name_of(conversation.id) or "", _text(conversation.title).strip() or None
    conversation.parent = name_of(conversation.parent)
    if conversation.parent in (None, conversation.id):
        conversation.parent = conversation.relation = None
    conversation.started, conversation.updated = moment(conversation.started), moment(conversation.updated)
    for message in conversation.messages:
        _message(message)
    for charge in conversation.charges:
        charge.id, charge.model, charge.time = name_of(charge.id), name_of(charge.model), moment(charge.time)
        _usage(charge.usage)


def _message(message: Message) -> None:
    message.text, message.reasoning = _text(message.text), _text(message.reasoning)
    message.id, message.key, message.model = name_of(message.id), name_of(message.key), name_of(message.model)
    message.time, message.removed = moment(message.time), bool(message.removed)
    if message.usage:
        _usage(message.usage)
    for call in message.calls:
        _call(call)


def _call(call: ToolCall) -> None:
    call.name, call.id, call.child = name_of(call.name) or "unknown", name_of(call.id), name_of(call.child)
    if (result := call.result) is not None and (mended := _text(result)) != result:
        call.result = mended
    call.command, call.failed = _text(call.command) or None, bool(call.failed)
    call.files = [path for path in map(name_of, call.files) if path]
    for edit in call.edits:
        edit.path, edit.diff = name_of(edit.path) or "", _text(edit.diff)


def _usage(usage: Usage) -> None:
    usage.input, usage.output, usage.reasoning = count(usage.input), count(usage.output), count(usage.reasoning)
    usage.cache_read, usage.cache_write = count(usage.cache_read), count(usage.cache_write)
    if usage.cost is not None:
        try:
            usage.cost = cost if 0 <= (cost := float(usage.cost)) < 1e9 else None
        except (TypeError, ValueError, OverflowError):
            usage.cost = None


def _text(value: Any) -> str:
    if type(value) is not str:
        return ""
    if value.isascii():
        return value
    # Through UTF-16, half a surrogate pair becomes U+FFFD. SQLite would refuse it.
    return value.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace")
