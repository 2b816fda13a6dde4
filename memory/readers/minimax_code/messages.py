"""The two shapes of a message: as the model was sent it, and as the interface showed it."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from memory.model import Conversation, Edit, Message, ToolCall, Usage
from memory.readers.base import (
    Record,
    Transcript,
    UnknownRecord,
    count,
    images_in,
    maybe_json,
    text_of,
    with_images,
    without,
)
from memory.readers.base.compressed import expanded
from memory.readers.minimax_code.history import Envelope

_INJECTED = ("system-reminder", "background-task-finished", "plugin-hook-context")
_SCHEDULED = re.compile(r"\s*\[(?:System CronTask|Cron Report)\b")
_DISPLAY_COUNTERS = ("input_tokens", "output_tokens", "cache_read", "cache_write")
_FAILED_CALL = 3
_SYSTEM_EVENT = 3


@dataclass(frozen=True, slots=True)
class Mirror:
    """A reply, and the copy of its token counters that the transcript holds."""

    reply: Message
    turn: str | None
    usage: Usage | None


class MiniMaxSession(Transcript):
    def __init__(self, conversation: Conversation) -> None:
        super().__init__(conversation)
        self.mirrors: list[Mirror] = []
        self._seen: set[str] = set()
        self._programs: dict[str | None, Message] = {}  # the reply that made each call of `run_code`
        self._nested: dict[str, ToolCall] = {}  # the calls that those programs made

    def envelope(self, envelope: Envelope) -> None:
        """Only the first copy of a message counts, because compactions shorten the later ones."""
        if envelope.id in self._seen:
            return
        self._seen.add(envelope.id)
        before = len(self.conversation.messages)
        self._message(expanded(envelope.message), envelope.id, envelope.turn)
        if envelope.removed:
            for message in self.conversation.messages[before:]:
                message.removed = True

    def displayed(self, message: Record) -> None:
        id, time = message["msg_id"], message.get("timestamp") or message.get("created_at")
        text, role = text_of(message.get("msg_content")), message.get("role")
        if message.get("kind") == "compaction":
            self.add("summary", text, id=id, time=time)
        elif role == "user" and message.get("msg_type") != _SYSTEM_EVENT:
            self._typed(without(text, *_INJECTED), id, time)
        elif role == "assistant" and message.get("msg_type") != _SYSTEM_EVENT:
            self._displayed_reply(self.reply(id=id, time=time), text, message)
        elif text:
            self.add("note", text, id=id, time=time)

    def complete_nested_calls(self, message: Record) -> None:
        """Of a program's calls the model's history has only the path or command. The interface's has the rest."""
        for shown in message.get("tool_calls") or ():
            if call := self._nested.get(shown.get("tool_call_id")):
                if isinstance(arguments := maybe_json(shown.get("tool_call_args")), dict):
                    call.arguments = arguments
                _take_shown_result(call, shown)

    def _displayed_reply(self, reply: Message, text: str, message: Record) -> None:
        self.say(reply, text)
        self.think(reply, text_of(message.get("thinking_content")))
        counters, usage = message.get("usage"), None
        if isinstance(counters, dict):
            # Here `total_tokens` and `context_window` say how full the context is, not what was used.
            usage = Usage(*(count(counters.get(key)) for key in _DISPLAY_COUNTERS))
            if window := count(counters.get("context_window")):
                self.conversation.metadata["context_window"] = window
        self.mirrors.append(Mirror(reply, message.get("turnId") or message.get("turn_id"), usage))
        for shown in message.get("tool_calls") or ():
            call = self.call(reply, shown["tool_name"], shown.get("tool_call_args"), id=shown.get("tool_call_id"))
            call.failed = shown.get("tool_call_status") == _FAILED_CALL
            _take_shown_result(call, shown)

    def _message(self, message: Record, id: str, turn: str) -> None:
        role, content, time = message["role"], message.get("content"), message.get("timestamp")
        if role == "assistant":
            reply = self.reply(id=id, time=time, model=message.get("responseModel") or message.get("model"))
            self.mirrors.append(Mirror(reply, turn, _usage(message.get("usage"))))
            self.blocks(reply, content)
            self._programs |= {call.id: reply for call in reply.calls if call.name == "run_code"}
            if error := message.get("errorMessage"):
                self.add("note", text_of(error), id=id, time=time)
        elif role == "toolResult":
            text = with_images(without(text_of(content), "plugin-hook-context"), content)
            call = self.result(message.get("toolCallId"), text, failed=bool(message.get("isError")))
            if call is not None and isinstance(details := message.get("details"), dict):
                _take_details(call, details)
                if caller := self._programs.pop(call.id, None):
                    self._add_nested_calls(caller, (details.get("ptc") or {}).get("child_calls") or ())
        elif role == "compactionSummary":
            self.add("summary", text_of(message.get("summary")), id=id, time=time)
        elif role == "user" and (marker := message.get("archonCompaction")):
            summary = "" if message.get("archonLegacyContextBoundary") else text_of(marker.get("summary"))
            self.add("summary", summary, id=id, time=time)
        elif role == "user":
            if not id.startswith("msg-control-"):
                self._typed(typed_text(message), id, time, images_in(content))
        elif role != "custom":
            raise UnknownRecord(role)

    def _add_nested_calls(self, reply: Message, records: Iterable[Record]) -> None:
        for record in records:
            id = record["child_tool_call_id"]
            call = self._nested[id] = self.call(reply, record["tool_name"], record.get("input"), id=id)
            call.result, call.failed = record.get("result_ref") or "", record["status"] == "failed"

    def _typed(self, text: str, id: str, time: Any, images: int = 0) -> None:
        if _SCHEDULED.match(text):
            self.conversation.scheduled = True
            self.add("note", text.strip(), id=id, time=time)
        else:
            self.prompt(text, id=id, time=time, images=images if text.strip() else 0)


def typed_text(message: Record) -> str:
    """What the person wrote, out of the reminders that the runtime puts round it."""
    if isinstance(genuine := message.get("genuineUserQueryText"), str):
        return genuine
    content = message.get("content") or ""
    if not isinstance(content, str):
        content = "\n".join(block["text"] for block in content if block.get("type") == "text")
    match message.get("canonicalTextRange"):
        case {"startOffset": int(start), "endOffset": int(end)} if 0 <= start <= end:
            units = content.encode("utf-16-le", "surrogatepass")
            if 2 * end <= len(units):
                return units[2 * start : 2 * end].decode("utf-16-le", "replace")
    return without(content, *_INJECTED)


def _take_shown_result(call: ToolCall, shown: Record) -> None:
    if not isinstance(result := shown.get("tool_call_result_data"), str):
        return
    parsed = maybe_json(result)
    text = text_of(parsed.get("content") if isinstance(parsed, dict) else parsed) or result
    call.result = without(text, "plugin-hook-context")
    if isinstance(parsed, dict) and isinstance(details := parsed.get("details"), dict):
        _take_details(call, details)


def _take_details(call: ToolCall, details: Record) -> None:
    call.child = details.get("sub_session_id")
    # An edit's arguments may be a part of a line, where its patch has whole lines.
    if call.name == "edit" and isinstance(patch := details.get("patch"), str) and isinstance(call.arguments, dict):
        call.edits = [Edit(call.arguments.get("file_path") or call.arguments["path"], patch.rstrip("\n"))]


def _usage(usage: Any) -> Usage | None:
    """Read as the runtime does when it writes a usage row. It counts reasoning beside the output, not in it."""
    if not isinstance(usage, dict):
        return None
    cache, cost = usage.get("cache") or {}, usage.get("cost")
    input, output, reasoning = (count(usage.get(key)) for key in ("input", "output", "reasoning"))
    return Usage(
        input=input if input or output else count(usage.get("total_tokens")),
        output=output + reasoning,
        cache_read=count(usage.get("cacheRead") or cache.get("read") or usage.get("cache_read")),
        cache_write=count(usage.get("cacheWrite") or cache.get("write") or usage.get("cache_write")),
        reasoning=reasoning,
        cost=cost.get("total") if isinstance(cost, dict) else None,
    )
