"""Agents' loose JSON values as plain Python ones."""

import json
import math
from collections.abc import Mapping
from typing import Any

import msgspec

from backup.times import read_time

_decode = msgspec.json.Decoder().decode
_YEAR_3000 = 32_503_680_000
_MOST_TOKENS = 10**12


def loads(data: bytes | str) -> Any:
    """Parse JSON. Raises ValueError, or RecursionError for absurd nesting."""
    try:
        return _decode(data)
    except (msgspec.DecodeError, UnicodeError):
        # JavaScript writes a lone surrogate when it cuts a string, and only the slower parser takes that.
        return json.loads(data.decode("utf-8-sig", "replace") if isinstance(data, bytes) else data)


def maybe_json(value: Any) -> Any:
    """The object or list that a string spells, else the value itself: tool arguments come both ways."""
    if isinstance(value, str) and value.lstrip()[:1] in ("{", "["):
        try:
            return loads(value)
        except (ValueError, RecursionError):
            pass
    return value


def moment(value: Any, *, utc: bool = False) -> float | None:
    """Seconds since the epoch, from ISO text (see `read_time` for `utc`) or a count of seconds, ms, µs or ns."""
    if isinstance(value, str):
        try:
            seconds = read_time(value, utc=utc).timestamp()
            return seconds if 0 < seconds < _YEAR_3000 else None
        except (ValueError, OverflowError, OSError):
            try:
                value = float(value)
            except ValueError:
                return None
    if type(value) in (int, float) and value > 0:
        for unit in (1, 10**3, 10**6, 10**9):
            if value < _YEAR_3000 * unit:
                return float(value / unit)
    return None


def count(value: Any) -> int:
    """A number of tokens. Anything else, a missing value included, is 0."""
    if type(value) is str and value.isdecimal() and len(value) < 20:
        value = int(value)
    if type(value) is int or (type(value) is float and math.isfinite(value)):
        return int(value) if 0 < value < _MOST_TOKENS else 0
    return 0


def text_of(content: Any) -> str:
    """The text of a string, a block with `text`, or a list of these. Images and other blocks give nothing."""
    if isinstance(content, str):
        return content
    if isinstance(content, dict):
        text = content.get("text")
        return text if isinstance(text, str) else ""
    if isinstance(content, list):
        return "\n".join(filter(None, map(text_of, content)))
    return ""


def images_in(content: Any) -> int:
    """How many of a list's blocks are images, in any of the model APIs' spellings."""
    return sum(map(_is_image, content)) if isinstance(content, list) else 0


def _is_image(block: Any) -> bool:
    if not isinstance(block, dict):
        return False
    inline = block.get("inlineData")
    media = inline.get("mimeType") if isinstance(inline, dict) else block.get("mime") or block.get("mediaType")
    return block.get("type") in ("image", "image_url", "input_image") or text_of(media).startswith("image/")


def without(text: str, *tags: str) -> str:
    """The text less each `<tag ...>...</tag>` element, which is how agents mark the context that they inject."""
    for tag in tags:
        opening, closing = f"<{tag}", f"</{tag}>"
        kept, at = [], 0
        while (start := text.find(opening, at)) >= 0 and (end := text.find(closing, start)) >= 0:
            kept.append(text[at:start])
            at = end + len(closing)
        if kept:
            text = "".join(kept) + text[at:]
    return text


def picked(record: Mapping[str, Any], *names: str) -> dict[str, Any]:
    """Those of the named fields that have a value, for a conversation's metadata."""
    return {name: record[name] for name in names if record.get(name) not in (None, "")}
