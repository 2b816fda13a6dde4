"""The transcripts that Cursor wrote as plain text, before it wrote JSON Lines."""

import re
from collections.abc import Iterator
from textwrap import dedent

from memory.readers.base import Record

_SPEAKER = re.compile(r"^(user|assistant|A):[ \t]*$", re.MULTILINE)
# What belongs to such a heading follows it indented.
_SECTION = re.compile(r"^\[(Thinking|Tool call|Tool result)\] ?(.*)((?:\n++[ \t].*)*+)", re.MULTILINE)
_ARGUMENT = re.compile(r"^(\w+)(?:: |=)", re.MULTILINE)


def as_records(text: str) -> Iterator[Record]:
    """Each message, as a line of the newer transcripts would have it."""
    _, *pieces = _SPEAKER.split(text.replace("\r\n", "\n"))
    for speaker, said in zip(pieces[::2], pieces[1::2], strict=True):
        content = said if speaker == "user" else list(_blocks(said))
        yield {"role": "user" if speaker == "user" else "assistant", "message": {"content": content}}


def _blocks(said: str) -> Iterator[Record]:
    at = 0
    for section in _SECTION.finditer(said):
        kind, heading, body = section[1], section[2].strip(), dedent(section[3]).strip()
        yield {"type": "text", "text": said[at : section.start()].strip()}
        if kind == "Thinking":
            yield {"type": "thinking", "thinking": f"{heading}\n{body}"}
        elif kind == "Tool call":
            yield {"type": "tool_use", "name": heading, "input": _arguments(body)}
        elif body:
            yield {"type": "tool_result", "content": body}
        at = section.end()
    yield {"type": "text", "text": said[at:].strip()}


def _arguments(body: str) -> Record | str:
    before, *pieces = _ARGUMENT.split(body)
    return body if before else dict(zip(pieces[::2], map(str.strip, pieces[1::2]), strict=True))
