"""Cutting a JSON list of any length into the exact bytes of its elements, one at a time."""

import json
import re
from collections.abc import Iterator
from typing import IO, Any

MAX_ELEMENT = 128 << 20
_BLOCK = 4 << 20
_LONGEST_TOKEN = 16  # an error nearer than this to the end of what was read may be only that end
_SPACE = re.compile(r"[ \t\r\n]*")
_START = re.compile(r'(\{\s*"conversations"\s*:\s*)?\[')
_BYTE_ORDER_MARK = "\xef\xbb\xbf"
_decode = json.JSONDecoder(strict=False).raw_decode


def elements(stream: IO[bytes]) -> Iterator[tuple[bytes, Any]]:
    """Each element's bytes and its value, of which only ASCII is to be trusted. A lone object is a list of one.

    Raises ValueError, with the reason, after the last element that is whole.
    """
    window = _Window(stream)
    window.at = len(_BYTE_ORDER_MARK) * window.text.startswith(_BYTE_ORDER_MARK)
    if not (first := window.next_character()):
        raise ValueError("it is empty")
    if first not in "[{" or "\0" in window.text[:4]:
        raise ValueError("it is not JSON in UTF-8")
    if start := _START.match(window.text, window.at):
        window.at = start.end()
        while window.next_character() != "]":
            yield window.value()
            if (following := window.next_character()) not in (",", "]"):
                raise window.invalid(window.at) if following else ValueError("it is cut short")
            window.at += following == ","
        window.at += 1
    else:
        yield window.value()
    if not (start and start[1]) and window.next_character():
        raise window.invalid(window.at)


class _Window:
    """The part of a stream that is being read. As Latin-1 it has a character for each byte, so that offsets agree."""

    def __init__(self, stream: IO[bytes]) -> None:
        self._stream, self._before = stream, 0
        self.text, self.at = "", 0
        self._widen()

    def next_character(self) -> str:
        """Move to the next that is not a space. It is empty at the end of the stream."""
        while True:
            self.at = space.end() if (space := _SPACE.match(self.text, self.at)) else self.at
            if self.at < len(self.text) or not self._widen():
                return self.text[self.at : self.at + 1]

    def value(self) -> tuple[bytes, Any]:
        while True:
            try:
                value, end = _decode(self.text, self.at)
                if end == len(self.text) and isinstance(value, int | float) and self._widen():
                    continue  # the number may go on
            except RecursionError:
                raise ValueError("it is nested too deeply") from None
            except json.JSONDecodeError as error:
                if error.pos < len(self.text) - _LONGEST_TOKEN and not error.msg.startswith("Unterminated"):
                    raise self.invalid(error.pos) from None
                if len(self.text) - self.at >= MAX_ELEMENT:
                    raise ValueError(f"it has a record of more than {MAX_ELEMENT >> 20} MiB") from None
                if not self._widen():
                    raise ValueError("it is cut short") from None
            else:
                data, self.at = self.text[self.at : end].encode("latin-1"), end
                return data, value

    def invalid(self, at: int) -> ValueError:
        return ValueError(f"it is not valid JSON at byte {self._before + at:,}")

    def _widen(self) -> bool:
        """Drop what has been read, and at least double the rest, so that a large element takes few attempts."""
        rest = self.text[self.at :]
        more = self._stream.read(min(max(_BLOCK, len(rest)), MAX_ELEMENT - len(rest)))
        if more:
            self._before += self.at
            self.text, self.at = rest + more.decode("latin-1"), 0
        return bool(more)
