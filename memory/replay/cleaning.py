"""Takes out of a text what the index must not hold: credentials, recalled history, images, colours and sheer bulk."""

import json
import re
from contextlib import suppress
from typing import Any

import msgspec

from memory.index.filters import storable
from memory.readers.base import loads, without
from memory.redaction import Credential, redact

MAX_MESSAGE = 1_000_000
MAX_TOOL_TEXT = 64_000
RECALLED = "[recalled from the archive]"

_RECALL_TAG = "hansard-recall"
_ESCAPED_TAG = re.compile(rf"&lt;(/?{_RECALL_TAG}[^&<>\n]{{0,40}})&gt;")
_OWN_TOOL = re.compile(r"(?i)(?:^|[\W_])hansard[\W_]")
_OWN_COMMAND = re.compile(
    r"(?m)(?:^|[;&|(/]|-m) {0,3}hansard (?:--store \S+ )?(?:search|show|recall|conversations|blame)\b"
)
_ESCAPE_SEQUENCE = re.compile(r"\x1b(?:\[[0-?]{0,60}[ -/]?[@-~]|\][^\x07\x1b\n]{0,2000}(?:\x07|\x1b\\))")
_DATA_URL = re.compile(r";base64,[A-Za-z0-9+/]{100,}=*")
# How PNG, JPEG, GIF and WebP files begin, in base64.
_BARE_IMAGE = re.compile(r'"(?:iVBORw0KGg|/9j/|R0lGOD|UklGR)[A-Za-z0-9+/]{100,}=*')


class Cleaner:
    """Collects the credentials of all that it cleans."""

    def __init__(self, *, redacting: bool = True) -> None:
        self._redacting = redacting
        self.findings: dict[str, Credential] = {}

    def text(self, text: str, limit: int = MAX_TOOL_TEXT) -> str:
        # Redacted before it is clipped, or half a key would no longer be recognised.
        return clipped(self._redacted(text), limit) if text else text

    def line(self, text: str, limit: int = 200) -> str:
        line = " ".join(self._redacted(text)[: limit * 20].split())
        return line if len(line) <= limit else line[: limit - 1].rstrip() + "…"

    def json(self, value: Any) -> str:
        """As JSON, since a value's name may be what shows it to be a secret. A string stays as it is."""
        if value is None or isinstance(value, str):
            return self.text(storable(value or ""))
        text = self._redacted(encoded(value))
        if len(text) > MAX_TOOL_TEXT:
            with suppress(AttributeError, ValueError, RecursionError):  # so that it stays JSON where it can
                text = encoded({name: _shortened(one) for name, one in loads(text).items()})
        return clipped(text, MAX_TOOL_TEXT)

    def _redacted(self, text: str) -> str:
        if "\x1b" in text:
            text = _ESCAPE_SEQUENCE.sub("", text)
        if ";base64," in text:
            text = _DATA_URL.sub(";base64,…", text)
        if len(text) > 200 and '":' in text:
            text = _BARE_IMAGE.sub('"[image]', text)
        text = without_recall(text)
        text, findings = redact(text) if self._redacting else (text, ())
        for finding in findings:
            self.findings[finding.fingerprint] = finding
        return text


def without_recall(text: str) -> str:
    if _RECALL_TAG not in text:
        return text
    text = _ESCAPED_TAG.sub(r"<\1>", text)  # some agents escape what a hook adds
    # An agent that shortens a hook's output cuts off the closing tag.
    return f"\n{without(text, _RECALL_TAG)}".partition(f"\n<{_RECALL_TAG}")[0].strip()


def is_recall(tool: str, command: str | None, arguments: Any) -> bool:
    """Whether a call's result came from this index. Some agents call every MCP tool through one of their own."""
    if command:
        return "hansard" in command and bool(_OWN_COMMAND.search(command))
    server = isinstance(arguments, dict) and (arguments.get("server_name") or arguments.get("server"))
    return server == "hansard" or bool(_OWN_TOOL.search(tool))


def clipped(text: str, limit: int) -> str:
    """The beginning, and the end, where errors are."""
    if len(text) <= limit:
        return text
    tail = limit // 4
    return f"{text[: limit - tail]}\n[… {len(text) - limit:,} characters are only in the store …]\n{text[-tail:]}"


def _shortened(value: Any) -> Any:
    return clipped(value, MAX_TOOL_TEXT // 3) if isinstance(value, str) else value


def encoded(value: Any) -> str:
    try:
        try:
            return msgspec.json.encode(value).decode()
        except (TypeError, ValueError, OverflowError):  # a lone surrogate
            return storable(json.dumps(value, ensure_ascii=False, separators=(",", ":"), default=str, skipkeys=True))
    except RecursionError:
        return '"[nested too deeply]"'
