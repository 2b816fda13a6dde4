"""How a handed-over conversation names its original, and which of its messages were carried over.

The marker is text at the end of the first prompt. Every agent keeps that, so it reaches any store and any index.
"""

import re
from typing import NamedTuple
from urllib.parse import quote, unquote

from memory.model import Conversation, Message

# Providers want prompts and replies to alternate. These stand where the original had none.
NO_PROMPT = "[The conversation began earlier.]"
NO_REPLY = "[No reply followed.]"
# Anything else that the original's model saw is carried as a prompt that starts with one of these.
SUMMARY_HEADING = "[Summary of earlier turns]\n"
NOTE_HEADING = "[Note from the earlier session]\n"

_OPENING = "[hansard-handoff "
_MARKER = re.compile(
    re.escape(_OPENING) + r"from=(\S{1,200}) id=([^\s\]]{1,2000})(?: to=(\S{1,200}) until=(\d{1,15}))?\]"
)
# Carried messages are given times a few milliseconds apart, so even the largest handoff spans less than this.
_LONGEST_SPAN_MS = 600_000


class HandoffMarker(NamedTuple):
    source: str  # the original's
    id: str
    # Neither is known for an agent that is only given a briefing to read.
    new_id: str | None = None
    until_ms: int = 0  # the time of the last carried message

    def __str__(self) -> str:
        carried = f" to={self.new_id} until={self.until_ms}" if self.new_id else ""
        return f"{_OPENING}from={quote(self.source)} id={quote(self.id)}{carried}]"


def recognise_handoff(conversation: Conversation) -> None:
    """Give a conversation with a marker its parent, and its carried messages the form that they had there."""
    first = next((message for message in conversation.messages if message.role in ("prompt", "summary")), None)
    if first is None or not (found := _split(first)):
        return
    first.text, marker = found
    # A fork of a handoff begins with the same marker, and its parent is that handoff.
    if marker.new_id in (None, conversation.id) and conversation.parent is None:
        conversation.parent, conversation.relation = marker.id, "handoff"
        conversation.parent_source = marker.source
    messages = conversation.messages
    end = next((at for at, message in enumerate(messages) if not _is_carried(message, marker)), len(messages))
    carried = [_as_it_was(one) for one in messages[:end] if one.calls or one.text not in (NO_PROMPT, NO_REPLY)]
    messages[:end] = carried
    conversation.carried = len(carried)


def _split(message: Message) -> tuple[str, HandoffMarker] | None:
    """The text before the marker, and the marker. None if there is none, or if a person only pasted one."""
    if not (found := list(_MARKER.finditer(message.text))):
        return None
    fields = found[-1]  # An earlier one is part of the carried prompt.
    marker = HandoffMarker(unquote(fields[1]), unquote(fields[2]), fields[3], int(fields[4] or 0))
    is_ours = _is_carried(message, marker) if marker.new_id else fields.end() == len(message.text.rstrip())
    return (message.text[: fields.start()].rstrip(), marker) if is_ours else None


def _is_carried(message: Message, marker: HandoffMarker) -> bool:
    """A reply that used tokens is the agent's own, whatever a marker or a slow clock says."""
    if message.time is None or (message.usage and (message.usage.input or message.usage.output)):
        return False
    return 0 <= marker.until_ms - round(message.time * 1000) <= _LONGEST_SPAN_MS


def _as_it_was(message: Message) -> Message:
    message.model = message.usage = None  # Some formats require them, but no model of this agent was called.
    if message.role == "prompt" and message.text.startswith(SUMMARY_HEADING):
        message.role, message.text = "summary", message.text.removeprefix(SUMMARY_HEADING)
    elif message.role == "prompt" and message.text.startswith(NOTE_HEADING):
        message.role = "note"
    return message
