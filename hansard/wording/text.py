"""Paths, sizes, times and counts as people read them."""

import os
import re
from datetime import UTC, datetime
from pathlib import Path

# Control characters, and those that reorder text.
_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def plain(text: str, keep: str = "") -> str:
    """Text that a terminal can only show. `keep` names the control characters to leave, such as line breaks."""
    return _UNSAFE.sub(lambda match: match[0] if match[0] in keep else ascii(match[0])[1:-1], text)


def tilde(path: str | Path) -> str:
    """A path with `~` for the home."""
    text, home = str(path), str(Path.home())
    return "~" + text[len(home) :] if text == home or text.startswith(home + os.sep) else text


def quoted(argument: str | Path) -> str:
    """An argument for a command that the user may copy."""
    import shlex
    import subprocess

    if os.name == "nt":
        return subprocess.list2cmdline([argument])
    short = tilde(argument)
    return f"~/{shlex.quote(short[2:])}" if short != str(argument) and len(short) > 2 else shlex.quote(str(argument))


def size(count: float) -> str:
    import humanize

    return f"{count:.0f} B" if count < 1024 else humanize.naturalsize(count, binary=True)


def when(time: datetime) -> str:
    return f"{time.astimezone():%Y-%m-%d %H:%M}"


def instant(time: float | None) -> datetime | None:
    return datetime.fromtimestamp(time, UTC) if time and time > 0 else None


def money(cost: float | None) -> str:
    return "" if cost is None else f"${cost:,.4f}" if 0 < cost < 0.1 else f"${cost:,.2f}"


def ago(time: datetime) -> str:
    import humanize

    passed = datetime.now(UTC) - time
    return "just now" if abs(passed.total_seconds()) < 60 else humanize.naturaltime(passed)


def counted(number: int, noun: str, plural: str | None = None) -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"
