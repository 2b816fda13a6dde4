"""Calling a scheduler's or the desktop's own program."""

import os
import subprocess
import sys
from collections.abc import Mapping
from typing import NamedTuple

from backup.errors import HansardError, reason_of
from backup.system import NO_WINDOW

_PATIENCE = 60


class ProgramResult(NamedTuple):
    ok: bool
    output: str
    complaint: str  # in one line, if it failed


def ask(*command: str, given: str = "", variables: Mapping[str, str] | None = None) -> ProgramResult:
    """A program that is missing or hangs has failed like any other."""
    try:
        done = subprocess.run(
            command,
            input=os.fsencode(given),
            capture_output=True,
            env={**os.environ, **(variables or {})},
            timeout=_PATIENCE,
            creationflags=NO_WINDOW,
        )
    except FileNotFoundError:
        return ProgramResult(False, "", f"{command[0]} is not installed")
    except subprocess.TimeoutExpired:
        return ProgramResult(False, "", f"{command[0]} did not answer in {_PATIENCE} seconds")
    except OSError as error:
        return ProgramResult(False, "", f"{command[0]}: {reason_of(error)}")
    # Any bytes survive, since a crontab is written back. Windows answers in a code page, and is only shown.
    output = done.stdout.decode(errors="surrogateescape" if os.name == "posix" else "replace")
    complaint = " ".join(done.stderr.decode(errors="replace").split())[:300]
    return ProgramResult(done.returncode == 0, output, complaint or f"{command[0]} exited with {done.returncode}")


def user_id() -> int:
    if sys.platform == "win32":
        raise OSError("Windows has no user ids")
    return os.getuid()


def demand(*command: str, given: str = "") -> None:
    if not (answer := ask(*command, given=given)).ok:
        hint = "Your snapshots are unaffected. Put that right and repeat the command."
        raise HansardError(f"`{' '.join(command)}` failed: {answer.complaint}", hint)
