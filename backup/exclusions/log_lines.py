"""What a line of a shared log, such as a prompt history or an index of titles, says about its origin."""

import json
import re
from collections.abc import Iterator
from typing import NamedTuple

from backup.paths import is_absolute, path_of_uri

# Only these fields count. A prompt that merely holds a project's path may have been typed in any other.
_PROJECT_FIELD = re.compile(r"project|cwd|work(space|ing|_?dir)|^directory$", re.IGNORECASE)
_CONVERSATION_FIELD = re.compile(r"((session|conversation|thread|task)_?)?id", re.IGNORECASE)
_FIELD = re.compile(rb'"(\w+)"\s*:\s*("[^"\\]*(?:\\.[^"\\]*)*")')
_SHORTEST_PROMPT = 16  # a shorter one, such as "go on", is typed everywhere


class LogLine(NamedTuple):
    projects: list[str]
    conversations: list[str]
    prompts: list[str]  # what the user typed or pasted, if the line names neither of those

    @classmethod
    def parse(cls, line: bytes) -> "LogLine":
        try:
            value = json.loads(line)
        except (ValueError, RecursionError):
            value = None
        fields = value.items() if isinstance(value, dict) else _fields_of_damaged(line)
        projects, conversations = [], []
        for name, text in fields:
            if not isinstance(text, str) or "\0" in text:
                continue
            if _CONVERSATION_FIELD.fullmatch(name):
                conversations.append(text)
            elif _PROJECT_FIELD.search(name) and is_absolute(path := path_of_uri(text) or text):
                projects.append(path)
        if projects or conversations:
            return cls(projects, conversations, [])
        texts = [text.strip() for text in _texts_in(line.decode(errors="replace") if value is None else value)]
        # After the prompt itself come pastes, but also such words as a media type, which have no space.
        prompts = [*texts[:1], *(text for text in texts[1:] if " " in text)]
        return cls([], [], [text for text in prompts if len(text) >= _SHORTEST_PROMPT and not is_absolute(text)])


def is_unfinished(line: bytes) -> bool:
    """Whether it breaks off, perhaps before the field that would tell whose it is."""
    if line.endswith(b"\n") or not line.lstrip(b"\xef\xbb\xbf \t").startswith((b"{", b"[", b'"')):
        return False
    try:
        json.loads(line)
    except (ValueError, RecursionError):
        return True
    return False


def _fields_of_damaged(line: bytes) -> Iterator[tuple[str, object]]:
    for name, text in _FIELD.findall(line):
        try:
            yield name.decode(), json.loads(text)
        except ValueError:
            continue


def _texts_in(value: object) -> Iterator[str]:
    pending = [value]
    while pending:
        if isinstance(value := pending.pop(), str):
            yield value
        elif isinstance(value, dict | list):
            pending += reversed(value.values() if isinstance(value, dict) else value)
