"""The text of files and rows that no reader gets a message from, so that it can still be searched and read."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from memory.model import Message
from memory.readers.base import Bundle, File

_SAMPLE = 4096  # bytes
_PIECE = 50_000  # characters, after which a message ends at the next boundary
# Credentials are looked for in each message alone, so no boundary may lie within a private key.
_BOUNDARY = re.compile(r"\n(?![ \t]*(?:[A-Za-z0-9+/=]+\s*\n|-----END))|(?<=\}),(?=\{)")
# Left alone, JSON's `\n` would join the word after it, and `\u00e9` would hide a letter.
_ESCAPES = re.compile(r'(?:\\u[0-9a-fA-F]{4})+|\\[nrt"\\/]')
_READABLE_RUN = re.compile(r"[^\x00-\x08\x0e-\x1f\x7f\ufffd]{12,}")
_WORDS = re.compile(r"[^\W\d_]{2} [^\W\d_]{2,30} [^\W\d_]{2,30} |[\u3040-\u9fff]{5}")
_PROSE = re.compile(r'[^\W\d_]{2} [^\W\d_]{3}|[\u3040-\u9fff]{3}|"(?:text|content|prompt|message)": ?"[^"]')


def raw_messages(bundle: Bundle) -> list[Message]:
    """Notes that each begin with the name of their file or table. There are none if nothing reads like words."""
    texts = [(name, text) for name, text in _texts(bundle) if text.strip()]
    if not any(_PROSE.search(text) for _, text in texts):
        return []
    return [Message("note", f"{name}\n{piece}") for name, text in texts for piece in _pieces(text)]


def notes_of(bundle: Bundle, file: File) -> list[Message]:
    """A file that a reader names among its `texts`. There are none for a picture or other binary data."""
    with file.open() as stream:
        if b"\0" in stream.read(_SAMPLE):
            return []
    pieces = _pieces(_plain(_readable(bundle.text(file))))
    return [Message("note", f"{file.name}\n{piece}") for piece in pieces]


def _texts(bundle: Bundle) -> Iterator[tuple[str, str]]:
    bundle = replace(bundle, skips=Counter(), opened={})  # A file's faults have been counted once already.
    for file in bundle.files:
        yield file.name, _plain(_readable(bundle.text(file)))
    for table, rows in bundle.tables.items():
        values = (f"{column}: {_value(value)}" for row in rows for column, value in row.items() if value)
        yield table, "\n".join(values)


def _value(value: object) -> str:
    return _plain(_readable(value.decode("utf-8", "replace")) if isinstance(value, bytes) else str(value))


def _plain(text: str) -> str:
    return _unescaped(text) if text.lstrip().startswith(("{", "[")) else text


def _readable(text: str) -> str:
    """Of binary data, only the stretches that have a few words, which encrypted bytes do not make by chance."""
    if "\0" not in text and text.count("\ufffd") <= len(text) / 20:
        return text
    return "\n".join(filter(_WORDS.search, _READABLE_RUN.findall(text)))


def _unescaped(text: str) -> str:
    plain = _ESCAPES.sub(lambda escape: str(json.loads(f'"{escape[0]}"')), text)
    return plain.encode("utf-8", "replace").decode()


def _pieces(text: str) -> Iterator[str]:
    start = 0
    while boundary := _BOUNDARY.search(text, start + _PIECE):
        yield text[start : boundary.start()]
        start = boundary.end()
    if text[start:].strip():
        yield text[start:]
