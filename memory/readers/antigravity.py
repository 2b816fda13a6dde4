"""Antigravity's log of steps. Its databases and `.pb` files have no public schema, and only usage is read there."""

import re
from collections import deque
from collections.abc import Iterator
from typing import Any

from memory.model import Charge, Conversation, Edit, Label, ToolCall, Usage
from memory.readers._protobuf import field_at
from memory.readers.base import Bundle, Reader, Record, Transcript, count, loads, moment, text_of, without

_STEP_HEADER = re.compile(r"(?:(?:Created|Completed) At: .*\n)+")
_LOGS = ("transcript_full.jsonl", "transcript.jsonl", "overview.txt")  # the later ones cut long fields
_FAILED = re.compile(r"The command exited with code [1-9]")


def read(bundle: Bundle) -> Iterator[Conversation | Label]:
    for file in bundle.find("history.jsonl"):
        projects = {text_of(line.get("conversationId")): line.get("workspace") for line in bundle.records(file)}
        yield from (Label(id, project=project) for id, project in projects.items() if id)
    logs = next(filter(None, (bundle.find(f"brain/*/logs/{name}") for name in _LOGS)), [])
    for file in logs:
        steps = AntigravitySteps(Conversation(file.path.split("/")[1], file.path))
        bundle.feed(file, bundle.records(file), steps.step)
        if not any(message.usage for message in steps.conversation.messages):
            bundle.feed("gen_metadata", bundle.rows("gen_metadata"), steps.generation)
        if steps.conversation.messages or not file.name.endswith(".txt"):  # that one has not always been JSON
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

    def generation(self, row: Record) -> None:
        """One call of the model. Field 1 describes it, with the tokens in 4, the time in 9 and the model in 19."""
        call = row["data"]
        fresh, output, written, read = (count(field_at(call, 1, 4, number)) for number in (2, 3, 4, 5))
        if fresh or output:
            name = field_at(call, 1, 19)
            time = moment(field_at(call, 1, 9, 4, 1))
            id, model = f"{self.conversation.id}:{row['idx']}", name.decode() if isinstance(name, bytes) else None
            self.conversation.charges.append(Charge(Usage(fresh, output, read, written), id, time, model))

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


READER = Reader(read, version=2)
