"""Windsurf's transcripts, which have a step on each line and no times. Its own record is encrypted, and stays raw."""

from collections.abc import Iterator

from memory.model import Conversation
from memory.readers._file_uris import path_of
from memory.readers.base import Bundle, Chat, Reader, Record, text_of

_OUTPUTS = ("output", "content", "result")


def read(bundle: Bundle) -> Iterator[Conversation]:
    for file in bundle.find("transcripts/*.jsonl"):
        steps = _WindsurfSteps(Conversation(file.stem, file.path))
        bundle.feed(file, bundle.records(file), steps.record)
        yield steps.conversation


class _WindsurfSteps(Chat):
    def record(self, step: Record) -> None:
        kind = step["type"]
        details = step.get(kind) or {}
        if kind == "user_input":
            self.prompt(text_of(details.get("user_response")))
        elif kind == "planner_response":
            self.open_reply = None
            self.say(self.step(), text_of(details.get("response")))
        else:
            self._tool(kind, details, failed=step.get("status") == "error")

    def _tool(self, name: str, details: Record, *, failed: bool) -> None:
        """A step has its arguments and its outcome side by side."""
        arguments = {key: value for key, value in details.items() if key not in _OUTPUTS}
        if path := path_of(details.get("path")):
            arguments["path"] = path
        if name == "code_action":  # in the spelling from which the index works out an edit
            name = "edit"
            arguments |= {"before": arguments.pop("original_content", ""), "after": arguments.pop("new_content", None)}
        call = self.call(self.step(), name, arguments)
        call.result = text_of([details.get(key) for key in _OUTPUTS])
        call.failed = failed or bool(details.get("exit_code") or details.get("user_rejected"))


READER = Reader(read, version=2, texts=("*.md",))
