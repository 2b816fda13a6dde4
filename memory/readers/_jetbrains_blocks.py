"""The blocks in which JetBrains' agents report their work. Each is sent again whenever it changes."""

from typing import Any

from memory.readers.base import Conversation, Message, Record, ToolCall, Transcript, maybe_json, text_of, without

_WORDS = {"MarkdownBlockUpdatedEvent": "text", "ResultBlockUpdatedEvent": "result"}
_THOUGHT = "AgentThoughtBlockUpdatedEvent"


class JetBrainsBlocks(Transcript):
    def __init__(self, conversation: Conversation) -> None:
        super().__init__(conversation)
        self.steps: dict[tuple[str, Any], Record] = {}
        self._thinking: Message | None = None

    def typed(self, text: Any, time: Any = None) -> None:
        self.steps["prompt", len(self.steps)] = {"kind": "prompt", "text": text, "time": time}

    def update(self, event: Record, time: Any = None) -> None:
        kind = event["kind"].rpartition(".")[2]  # the IDE writes the Java package too
        if kind.endswith("BlockUpdatedEvent"):
            step = self.steps.setdefault((kind, event.get("stepId") or len(self.steps)), {"time": time, "chunks": []})
            step.update(event, kind=kind)
            step["chunks"].append(text_of(event.get("textChunk")))

    def write(self, step: Record) -> None:
        """Add a step in its final form. A thought belongs to the reply that follows it."""
        kind, id = step["kind"], f"{self.conversation.id}:{len(self.conversation.messages)}"
        text = text_of(step.get(_WORDS.get(kind, "text"))) or "".join(step.get("chunks", ()))
        text = without(text, "additional_context").strip()
        if kind == "prompt":
            self._thinking = None
            self.prompt(text, id=id, time=step["time"])
        elif kind == "ContextCompactionBlockUpdatedEvent":
            self.add("summary", text, id=id, time=step["time"])
        elif (calls := _calls(kind, step)) or (text and (kind in _WORDS or kind == _THOUGHT)):
            reply = self._thinking or self.reply(id=id, time=step["time"])
            self._thinking = reply if kind == _THOUGHT else None
            for call in calls:
                call.failed = step.get("status") == "FAILED"
                reply.calls.append(call)
            if not calls:
                (self.think if kind == _THOUGHT else self.say)(reply, text)


def _calls(kind: str, step: Record) -> list[ToolCall]:
    match kind:
        case "TerminalBlockUpdatedEvent":
            return [ToolCall("terminal", {"command": step.get("command")}, held_result=step.get("output"))]
        case "ViewFilesBlockUpdatedEvent":
            paths = (file.get("relativePath") or file.get("path") for file in step.get("files") or ())
            return [ToolCall("view", {"path": path}) for path in paths]
        case "FileChangesBlockUpdatedEvent":
            return [ToolCall("edit", _changed_lines(change)) for change in step.get("changes") or ()]
        case "McpBlockUpdatedEvent":
            return [ToolCall(step["toolName"], maybe_json(step.get("details")))]
    return []


def _changed_lines(change: Record) -> Record:
    """A change holds the whole file twice. Only the lines between their common head and tail are of interest."""
    names = ("afterRelativePath", "afterPath", "beforeRelativePath", "beforePath")
    before, after = (text_of(change.get(side)).split("\n") for side in ("beforeContent", "afterContent"))
    head = _alike(before, after)
    tail = _alike(before[head:][::-1], after[head:][::-1])
    old, new = ("\n".join(lines[head : len(lines) - tail]) for lines in (before, after))
    return {"file_path": next(filter(None, map(change.get, names)), None), "old_string": old, "new_string": new}


def _alike(one: list[str], other: list[str]) -> int:
    differing = (number for number, (a, b) in enumerate(zip(one, other, strict=False)) if a != b)
    return next(differing, min(len(one), len(other)))
