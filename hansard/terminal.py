"""Putting things on the terminal. Whatever came from a user's files goes through `plain` first."""

import json
import os
import re
import sys
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TextIO

from backup.errors import Problem
from backup.files import as_builtins
from hansard.wording.text import plain, tilde

PARTIAL = 3
_STYLES = {"bold": "1", "dim": "2", "red": "31", "green": "32", "yellow": "33", "cyan": "36"}
_STYLED = re.compile("\x1b\\[\\d+m")


def styled(text: str, style: str, stream: TextIO | None = None) -> str:
    colour = is_terminal(stream or sys.stdout) and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
    # The old Windows console shows escape sequences raw.
    colour = colour and (os.name != "nt" or "WT_SESSION" in os.environ)
    return f"\x1b[{_STYLES[style]}m{text}\x1b[0m" if colour and text else text


def is_terminal(stream: TextIO | None) -> bool:
    return stream is not None and stream.isatty()


def warn(message: str) -> None:
    print(f"{styled('warning:', 'yellow', sys.stderr)} {plain(message)}", file=sys.stderr)


def note(message: str) -> None:
    """A remark beside the result, such as that a list was cut short."""
    print(plain(message), file=sys.stderr)


def show_error(message: str, hint: str = "") -> None:
    print(f"{styled('error:', 'red', sys.stderr)} {plain(message)}", file=sys.stderr)
    if hint:
        print(plain(hint, keep="\n"), file=sys.stderr)


def warn_of(problems: Iterable[Problem], verb: str = "could not read") -> None:
    for problem in problems:
        warn(f"{verb} {tilde(problem.path)}: {problem.reason}")


def print_json(value: object) -> None:
    """Takes records, dataclasses, times and paths as they are."""
    print(json.dumps(as_builtins(value), indent=2))


def print_diff(lines: Iterable[str]) -> None:
    for line in lines:
        style = {"+": "green", "-": "red", "@": "cyan"}.get(line[:1])
        print(styled(plain(line, keep="\t"), style) if style else plain(line, keep="\t"))


def print_table(rows: Iterable[Sequence[object]], headings: Sequence[str] = (), right: Sequence[int] = ()) -> None:
    """Aligned columns; `right` has the places of those that hold numbers. A cell may be `styled`."""
    lines = [[cell if isinstance(cell, Styled) else plain(str(cell)) for cell in row] for row in rows]
    if headings and lines:
        lines.insert(0, [styled(heading, "dim") for heading in headings])
    widths = [max(map(width_of, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        padding = (" " * (width - width_of(cell)) for cell, width in zip(line, widths, strict=True))
        cells = (
            pad + cell if n in right else cell + pad for n, (cell, pad) in enumerate(zip(line, padding, strict=True))
        )
        print("  ".join(filter(None, cells)).rstrip())  # a column that is empty throughout takes no room


class Styled(str):
    """A table's cell with a style."""

    __slots__ = ()

    def __new__(cls, text: str, style: str) -> "Styled":
        return super().__new__(cls, styled(plain(text), style))


def unstyled(text: str) -> str:
    return _STYLED.sub("", text)


def width_of(text: str) -> int:
    text = unstyled(text)
    if text.isascii():
        return len(text)
    return sum(0 if unicodedata.combining(c) else 2 if unicodedata.east_asian_width(c) in "WF" else 1 for c in text)


@contextmanager
def progress_bar(label: str, *, in_bytes: bool = True) -> Iterator[Callable[[int, int], None]]:
    """Yields a function to tell how much is done, of how much. It shows only on a terminal, and only for long work."""
    import time

    bar, started = None, time.monotonic()

    def update(done: int, total: int) -> None:
        nonlocal bar
        if bar is None and time.monotonic() - started > 0.3:
            from rich import progress
            from rich.console import Console

            amount = progress.DownloadColumn(binary_units=True) if in_bytes else progress.MofNCompleteColumn()
            columns = (label, progress.BarColumn(), amount, progress.TimeElapsedColumn())
            bar = progress.Progress(*columns, console=Console(stderr=True), transient=True)
            bar.add_task(label, total=None)
            bar.start()
        if bar:
            bar.update(bar.task_ids[0], completed=done, total=total or None)

    try:
        yield update if is_terminal(sys.stderr) else lambda done, total: None
    finally:
        if bar:
            bar.stop()
