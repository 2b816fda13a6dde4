"""Antigravity's log of steps. Its databases and `.pb` files are protobuf without a public schema, and stay raw."""

import re
from collections import deque
from collections.abc import Iterator
from typing import Any

from memory.model import Conversation, Edit, Label, ToolCall, Usage
from memory.readers.base import Bundle, Record, Transcript, count, loads, text_of, without

_STEP_HEADER = re.compile(r"(?:(?:Created|Completed) At: .*\n)+")
_FAILED = re.compile(r"The command exited with code [1-9]")


def read(bundle: Bundle) -> Iterator[Conversation | Label]:
    for file in bundle.find("history.jsonl"):
        projects = {text_of(line.get("conversationId")): line.get("workspace") for line in bundle.records(file)}
        yield from (Label(id, project=project) for id, project in projects.items() if id)
    # The shorter log cuts long fields.
    logs = bundle.find("brain/*/logs/transcript_full.jsonl") or bundle.find("brain/*/logs/transcript.jsonl")
    for file in logs:
        steps = AntigravitySteps(Conversation(file.path.split("/")[1], file.path))
        bundle.feed(file, bundle.records(file), steps.step)
        yield steps.conversation
    if not logs:
        for file in bundle.find("conversations/*.pb"):
            bundle.skip(file, "an encrypted conversation, kept raw")


class AntigravitySteps(Transcript):
    def __init__(self, conversation: Conversation) -> None:
        super().__init__(conversation)
        self._unanswered: deque[ToolCall] = deque()

    def step(self, step: Record) -> None:
        source, kind, text = step.get("source"), step.get("type"), text_of(step.get("content"))
        id, time = f"{self.conversation.id}:{len(self.conversation.messages)}", step.get("created_at")
        if source == "USER_EXPLICIT" and kind in (None, "USER_INPUT"):
            text = without(text, "ADDITIONAL_METADATA", "USER_SETTINGS_CHANGE").strip()
            self.prompt(text.removeprefix("<USER_REQUEST>").removesuffix("</USER_REQUEST>"), id=id, time=time)
        elif source == "MODEL" and kind in (None, "PLANNER_RESPONSE"):
            self._plan(step, text, id)
        elif source == "MODEL" and self._unanswered:
            # A result does not name its call. They come in the same order.
            call, header = self._unanswered.popleft(), _STEP_HEADER.match(text)
            call.result = text[header.end() :].lstrip("\n") if header else text
            call.failed = step.get("status") == "ERROR" or bool(_FAILED.search(text, 0, 500))
        elif kind == "CHECKPOINT" and text:
            self.add("summary", text, id=id, time=time)
        elif text and (source == "MODEL" or kind == "ERROR_MESSAGE"):
            self.add("note", text, id=id, time=time)

    def _plan(self, step: Record, text: str, id: str) -> None:
        reply = self.reply(id=id, time=step.get("created_at"), model=step.get("model"))
        self.think(reply, text_of(step.get("thinking")))
        self.say(reply, text)
        if any(tokens := [count(step.get(f"{name}_tokens")) for name in ("input", "output", "cache_read")]):
            reply.usage = Usage(*tokens)
        for made in step.get("tool_calls") or ():
            arguments = {name: _unquoted(value) for name, value in (made.get("args") or {}).items()}
            call = self.call(reply, made["name"], arguments)
            if path := text_of(arguments.get("TargetFile")):
                call.edits = [Edit(path, _diff(arguments))]
            elif path := text_of(arguments.get("AbsolutePath")):
                call.files = [path]
            self.conversation.project = self.conversation.project or arguments.get("Cwd")
        self._unanswered = deque(reply.calls)


def _diff(arguments: Record) -> str:
    sides = (("-", "TargetContent"), ("+", "ReplacementContent"), ("+", "CodeContent"))
    return "\n".join(
        ["@@", *(sign + line for sign, name in sides for line in text_of(arguments.get(name)).splitlines())]
    )


def _unquoted(value: Any) -> Any:
    """The shorter log holds each argument as JSON inside a string."""
    try:
        return loads(value) if isinstance(value, str) and value.startswith('"') else value
    except ValueError:
        return value
