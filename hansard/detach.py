"""Starting the routine in a process of its own. Light, since a hook does it while an agent waits."""

import os
import subprocess
import sys
from pathlib import Path

from hansard import python_options


def start_routine(store: Path | None = None) -> None:
    """Back up and index in the background, and return at once."""
    spawn_routine(store, push=False, output=subprocess.DEVNULL)


def spawn_routine(store: Path | None, *, push: bool, output: int | None = None) -> "subprocess.Popen[bytes]":
    """In a session of its own it has no terminal on which to ask, and outlives whoever started it."""
    command = [sys.executable, *python_options(), "-m", "hansard", "schedule", "run"]
    command += [] if push else ["--no-push"]
    command += [f"--store={os.path.abspath(store)}"] if store else []
    flags = 0
    if sys.platform == "win32":
        flags = subprocess.CREATE_NO_WINDOW | subprocess.BELOW_NORMAL_PRIORITY_CLASS
    return subprocess.Popen(
        command, stdin=subprocess.DEVNULL, stdout=output, stderr=output, start_new_session=True, creationflags=flags
    )
