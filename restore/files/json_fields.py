"""Changing a few values in JSON text, and no other byte. Parsing and writing it again would change many."""

import json
import re
from collections.abc import Callable, Mapping
from typing import Any

Changes = Mapping[str, Callable[[Any], Any]]

# A string or key, a bracket, a whole number, or the start of a string that the text breaks off in.
_TOKEN = re.compile(rb'("[^"\\]*+(?:\\.[^"\\]*+)*+")(\s*+:)?|([{}])|(?<![\w.+-])(\d++)(?![.eE])|"', re.DOTALL)
_MAX_DEPTH = 12


def change_fields(text: bytes, changes: Changes) -> bytes:
    """Pass the strings and whole numbers at some dotted fields through a function each.

    Lists are seen through: `roots` means each item of that list. The text may be cut short.
    """
    wanted = {tuple(f'"{name}"'.encode() for name in field.split(".") if name): fix for field, fix in changes.items()}
    keys: list[bytes] = []
    pieces: list[bytes] = []
    copied = 0
    for token in _TOKEN.finditer(text):
        string, colon, bracket, number = token.groups()
        if bracket == b"{":
            keys.append(b"")
        elif bracket:
            del keys[-1:]
        elif colon:
            keys[-1:] = [string]
        elif not (string or number):
            break
        elif len(keys) <= _MAX_DEPTH and (fix := wanted.get(tuple(keys))):
            try:
                old = json.loads(token[0].decode("utf-8", "surrogateescape"))
            except ValueError:
                continue
            if (new := fix(old)) != old:
                pieces += (text[copied : token.start()], _encoded(new))
                copied = token.end()
    return b"".join([*pieces, text[copied:]]) if pieces else text


def change_fields_in_text(text: str, changes: Changes) -> str:
    if not any(all(f'"{name}"' in text for name in field.split(".") if name) for field in changes):
        return text
    return change_fields(text.encode("utf-8", "surrogateescape"), changes).decode("utf-8", "surrogateescape")


def read_field(text: bytes, field: str) -> Any:
    """The first string or whole number at a dotted field, or None."""
    found: list[Any] = []

    def note(value: Any) -> Any:
        found.append(value)
        return value

    change_fields(text, {field: note})
    return found[0] if found else None


def _encoded(value: object) -> bytes:
    return json.dumps(value, ensure_ascii=False).encode("utf-8", "backslashreplace")  # a surrogate as JSON spells it
