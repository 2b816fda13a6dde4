"""Showing output that does not fit the terminal through the user's pager."""

import io
import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, TextIO

from hansard.terminal import is_terminal, unstyled, warn, width_of

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer

_COULD_NOT_RUN = (126, 127)  # from a POSIX shell
_ROWS_FOR_PROMPT = 1


class _HeldOutput(io.BytesIO):
    """Stands in for the terminal, so that a command lays out and colours its text as it would there."""

    def __init__(self, errors: TextIO) -> None:
        super().__init__()
        self._errors = errors

    def isatty(self) -> bool:
        return True

    def write(self, data: "ReadableBuffer", /) -> int:
        # Progress and questions come before the result, and show at once. Remarks on the result wait until after it.
        if bytes(data).strip() and is_terminal(sys.stderr):
            sys.stderr = self._errors
        return super().write(data)


class _HeldErrors(io.StringIO):
    def isatty(self) -> bool:
        return True


@contextmanager
def paged() -> Iterator[None]:
    """The command runs to its end first, so leaving the pager early changes no exit code and holds no file open."""
    command = _pager_command()
    if not (command and is_terminal(sys.stdout) and is_terminal(sys.stdin)) or os.environ.get("TERM") == "dumb":
        yield
        return
    out, err, remarks = sys.stdout, sys.stderr, _HeldErrors()
    held = _HeldOutput(remarks)
    sys.stdout = stand_in = io.TextIOWrapper(held, out.encoding, "backslashreplace", "\n", write_through=True)
    try:
        yield
    finally:
        sys.stdout, sys.stderr = out, err
        text = held.getvalue().decode(stand_in.encoding, errors="replace")
        if _fits(text) or not _show_in(command, text):
            out.write(text)
            out.flush()
        err.write(remarks.getvalue())


def _pager_command() -> str:
    """Empty for none."""
    for name in ("HANSARD_PAGER", "PAGER"):
        if name in os.environ:
            return "" if (chosen := os.environ[name].strip()) == "cat" else chosen
    return next((name for name in ("less", "more") if shutil.which(name)), "")


def _fits(text: str) -> bool:
    columns, rows = shutil.get_terminal_size()
    lines = text.removesuffix("\n").split("\n", rows)
    needed = (max(1, -(-width_of(line.expandtabs()) // columns)) for line in lines)
    return len(lines) <= rows and sum(needed) <= rows - _ROWS_FOR_PROMPT


def _show_in(command: str, text: str) -> bool:
    """Returns whether the pager could be started."""
    program = command[1:].partition('"')[0] if command.startswith('"') else command.split()[0]
    encoding = sys.stdout.encoding
    if os.path.basename(program).lower() in ("more", "more.com"):
        text = unstyled(text)
        encoding = "oem" if os.name == "nt" else encoding
    # These are git's settings, and `-R` lets less show colours whatever else the user has set.
    environment = os.environ | {"LESS": "-R " + os.environ.get("LESS", "-FX")}
    if os.name == "posix" or shutil.which(program):  # cmd.exe has no exit code for a missing program
        pager = subprocess.Popen(command, shell=True, stdin=subprocess.PIPE, env=environment)
        with suppress(KeyboardInterrupt, OSError):  # the reader has left early
            pager.communicate(text.encode(encoding, errors="backslashreplace"))
        if _wait_for(pager) not in _COULD_NOT_RUN:
            return True
    warn(f"could not run the pager `{command}`. Set PAGER to another, or to nothing")
    return False


def _wait_for(pager: "subprocess.Popen[bytes]") -> int:
    """Ctrl-C only ends a search in less. Leaving then would give the shell a terminal that less still uses."""
    while True:
        with suppress(KeyboardInterrupt):
            if pager.stdin:
                with suppress(OSError):
                    pager.stdin.close()
            return pager.wait()
