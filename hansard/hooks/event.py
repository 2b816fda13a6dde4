"""Reads what an agent gives a hook. Agents agree on the outer fields, and spell the inner ones in a few ways."""

import json
import os
import re
from collections.abc import Iterator
from typing import Any

MAX_INPUT = 8 << 20
_MOST_PATHS = 8
_PATHS = ("file_path", "filePath", "path", "absolute_path", "notebook_path")
_OUTPUTS = ("stdout", "stderr", "output", "llmContent", "content", "text", "error", "message")
_EXIT_CODES = ("exit_code", "exitCode")


class GiveUp(Exception):
    """The hook has nothing to say, for a reason that belongs in its log."""


class HookEvent:
    def __init__(self, data: bytes) -> None:
        if len(data) > MAX_INPUT:
            raise GiveUp(f"the input is over {MAX_INPUT >> 20} MiB")
        try:
            self._fields = json.loads(data)
        except (ValueError, RecursionError):
            raise GiveUp("the input is not JSON") from None
        self.name, self.session, self.cwd = (
            _text(self._fields, key) for key in ("hook_event_name", "session_id", "cwd")
        )
        if not self.session or not self.cwd:
            raise GiveUp("the input has no session_id or no cwd")
        self._tool = self._fields.get("tool_input")
        self.prompt = _text(self._fields, "prompt")
        self.command = _text(self._tool, "command", "cmd")

    def paths(self) -> list[str]:
        """The files that a tool is given. Of a command's words, those that name a file."""
        if path := _text(self._tool, *_PATHS):
            names = [path]
        elif "*** Begin Patch" in (patch := self.command or _text(self._tool, "patchText", "input")):
            names = re.findall(r"(?m)^\*\*\* (?:Update|Delete) File: (.*\S)", patch)
        else:
            words = map("".join, re.findall(r"""'([^']+)'|"([^"]+)"|([^\s;&|<>()=:]+)""", self.command[:2000]))
            names = [word for word in words if os.path.isfile(os.path.join(self.cwd, word))]
        return list(dict.fromkeys(os.path.normpath(os.path.join(self.cwd, name)) for name in names))[:_MOST_PATHS]

    def failure(self) -> str:
        """A command's output, unless the agent says that it succeeded. Some never say."""
        response = self._fields.get("tool_response")
        if not self.command or self._fields.get("is_interrupt") or _succeeded(response):
            return ""
        return "\n".join(_texts([self._fields.get("error"), response]))


def _text(fields: Any, *names: str) -> str:
    values = (fields.get(name) for name in names) if isinstance(fields, dict) else ()
    return next((value for value in values if isinstance(value, str)), "")


def _succeeded(response: Any) -> bool:
    if not isinstance(response, dict):
        return False
    details = response.get("details")
    execution = details.get("execution") if isinstance(details, dict) else None
    for fields in (one for one in (response, details, execution) if isinstance(one, dict)):
        for name in _EXIT_CODES:
            if isinstance(fields.get(name), int):
                return not fields[name]
    if isinstance(text := response.get("llmContent"), str):
        return not response.get("error") and not re.search(r"(?m)^Exit Code: -?[1-9]", text)
    return response.get("isError") is False


def _texts(value: Any, depth: int = 0) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, list | dict) and depth < 5:
        for inner in map(value.get, _OUTPUTS) if isinstance(value, dict) else value:
            yield from _texts(inner, depth + 1)
