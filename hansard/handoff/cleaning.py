"""Turns messages into utterances that every provider accepts, and counts what that leaves out."""

import os
import re
from collections.abc import Iterable, Iterator
from itertools import count
from typing import Any

import msgspec

from hansard.handoff.records import CarriedCall, Omissions, Utterance
from memory.handoff_marker import NOTE_HEADING, SUMMARY_HEADING
from memory.index.records import IndexedCall, IndexedMessage
from memory.model import IMAGE
from memory.redaction import REDACTED

NO_OUTPUT = "[No output.]"
NO_RESULT = "[No result was recorded.]"

_MAX_NAME = 64
_MAX_DEPTH = 32


def cleaned(messages: Iterable[IndexedMessage], left_out: Omissions) -> Iterator[Utterance]:
    ids = _call_ids()
    waiting: IndexedMessage | None = None  # a note that may turn out to be what the next reply answers
    is_answered = True
    for message in messages:
        if message.removed:
            left_out.removed += 1
            continue
        left_out.reasoning += bool(message.reasoning)
        utterances = list(_utterances(message, ids))
        if message.role == "note" and not utterances:
            left_out.notes += 1
            waiting = message if is_answered and message.text else None
        if not utterances:
            continue
        if waiting and message.role == "reply":
            # Nothing else asked for this reply, so the note did: it is a slash command or a scheduled task.
            left_out.notes -= 1
            utterances.insert(0, Utterance(waiting.position, True, NOTE_HEADING + waiting.text))
        waiting, is_answered = None, message.role == "reply" and not message.calls
        left_out.subagents += sum(bool(call.child) for call in message.calls)
        _count_placeholders(message, left_out)
        yield from utterances


def _utterances(message: IndexedMessage, ids: Iterator[str]) -> Iterator[Utterance]:
    position, text = message.position, message.text.strip()
    if message.role == "reply":
        # Several agents lose a result of parallel calls, so each call gets a reply of its own.
        for call in message.calls:
            yield Utterance(position, False, text, _call(call, next(ids)))
            text = ""
        if text:
            yield Utterance(position, False, text)
    elif message.role == "prompt" and text:
        yield Utterance(position, True, text + f"\n{IMAGE}" * (message.images - text.count(IMAGE)))
    elif message.role == "summary" and text:
        yield Utterance(position, True, SUMMARY_HEADING + text)
    elif text.startswith(NOTE_HEADING):
        yield Utterance(position, True, text)
    elif ran := [f"The user ran `{call.command}`:\n{_result(call)}" for call in message.calls if call.command]:
        yield Utterance(position, True, NOTE_HEADING + "\n".join(ran))


def _call(call: IndexedCall, id: str) -> CarriedCall:
    name = re.sub(r"[^A-Za-z0-9_-]", "_", call.name)
    name = name if re.match("[A-Za-z_]", name) else f"_{name}"
    return CarriedCall(id, name[:_MAX_NAME], as_object(call.arguments), _result(call), call.failed)


def _result(call: IndexedCall) -> str:
    if call.result is None:
        return NO_RESULT
    return call.result if call.result.strip() else NO_OUTPUT


def as_object(arguments: str) -> dict[str, Any]:
    """Providers take only a JSON object, so anything else, such as a patch, is put inside one."""
    try:
        value = msgspec.json.decode(arguments or "{}")
    except (msgspec.DecodeError, RecursionError):
        value = None
    return value if isinstance(value, dict) and _is_shallow(value, _MAX_DEPTH) else {"input": arguments}


def _is_shallow(value: Any, depth: int) -> bool:
    if not isinstance(value, dict | list):
        return True
    inner = value.values() if isinstance(value, dict) else value
    return depth > 0 and all(_is_shallow(one, depth - 1) for one in inner)


def _call_ids() -> Iterator[str]:
    """Nine letters and digits, which is all that the strictest provider, Mistral, takes."""
    return (f"h{number:08x}" for number in count(int.from_bytes(os.urandom(4)) // 2))


def _count_placeholders(message: IndexedMessage, left_out: Omissions) -> None:
    texts = [message.text, *(text for call in message.calls for text in (call.arguments, call.result or ""))]
    left_out.images += max(message.images, sum(text.count(IMAGE) for text in texts))
    left_out.credentials += sum(text.count(REDACTED) for text in texts)
