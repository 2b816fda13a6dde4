"""Whether a running agent has a conversation open. Even an idle one would write its next turn to the old state."""

import os
import re
import sys
import threading
import time
from collections.abc import Collection, Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path, PurePath

import msgspec
import psutil

from backup.agents.declaration import Source
from backup.files import from_json, open_regular
from backup.paths import comparable

_INTERPRETERS = ("node", "bun", "deno", "python")
_PACKAGE = re.compile(r"node_modules[\\/](?:@[^\\/]+[\\/])?([a-z0-9]+)")  # the first word of its name
_SHORTEST_REUSE = 0.1  # seconds
_CLOCK_SLACK = 5  # seconds, since a process's start is worked out from the time of the boot
_MAX_RECORD = 1 << 16
_SHARING_VIOLATION = 32


class _ProcessRecord(msgspec.Struct, rename="camel"):
    pid: int
    session_id: str


class RunningAgents:
    """Looking at every process is slow, so one look answers the questions that follow it closely."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._processes, self._valid_until = _Processes(), float("-inf")

    def has_open(
        self, source: Source, conversation: str | None, *, root: str, files: Collection[str], project: str | None
    ) -> bool:
        """`files` are the conversation's, or a shared log. `root` holds them, and `project` is its folder here."""
        with self._lock:
            started = time.monotonic()
            if is_new := started > self._valid_until:
                self._processes = _Processes()
            is_open = any(map(self._processes.is_writing, files)) or bool(
                conversation and self._processes.has_conversation(source, conversation, root, project)
            )
            if is_new:
                now = time.monotonic()
                self._valid_until = now + max(_SHORTEST_REUSE, 2 * (now - started))
            return is_open


class _Processes:
    """The other processes at one moment. Those that the system does not let us look into are passed over."""

    def __init__(self) -> None:
        self._recorded: dict[tuple[str, str], set[str]] = {}

    def is_writing(self, path: str) -> bool:
        if sys.platform == "win32":
            return _is_shared_on_windows(path)
        return os.path.realpath(path) in self._open_files

    def has_conversation(self, source: Source, conversation: str, root: str, project: str | None) -> bool:
        if source.locks:
            return self.is_writing(os.path.join(root, source.locks.format(id=conversation)))
        if pattern := source.process_records:
            if (pattern, root) not in self._recorded:
                self._recorded[pattern, root] = set(_recorded_conversations(Path(root).glob(pattern)))
            return conversation in self._recorded[pattern, root]
        # An agent that leaves no trace may have picked any conversation of the folder in which it runs.
        folder = project and comparable(os.path.realpath(project))
        own = ((process, words) for names, process, words in self._programs if names & set(source.resume[:1]))
        return any(conversation in words or _runs_in(process, folder) for process, words in own)

    @cached_property
    def _open_files(self) -> set[str]:
        found: set[str] = set()
        for process in _others():
            with suppress(psutil.Error, OSError):
                # Only Linux tells the mode.
                found.update(file.path for file in process.open_files() if getattr(file, "mode", "w") != "r")
        return found

    @cached_property
    def _programs(self) -> list[tuple[set[str], psutil.Process, list[str]]]:
        found = []
        for process in _others():
            # On Windows, psutil passes on a plain OSError for some processes, such as one that is ending.
            with suppress(psutil.Error, OSError):
                words = process.cmdline()
                found.append((_names(words), process, words))
        return found


def _others() -> Iterator[psutil.Process]:
    return (process for process in psutil.process_iter() if process.pid != os.getpid())


def _names(command: list[str]) -> set[str]:
    """What the user may have typed, which for a script follows its interpreter's name.

    On Windows npm starts a script by its path in the package, such as `gemini-cli\\dist\\index.js`.
    """
    words = (word.lower() for word in command if not word.startswith("-"))
    program = next(words, "")
    if PurePath(program).name.lstrip(".").startswith(_INTERPRETERS):
        program = next(words, "")
    return {PurePath(program).stem.lstrip("."), *_PACKAGE.findall(program)[-1:]}


def _runs_in(process: psutil.Process, folder: str | None) -> bool:
    try:
        return comparable(process.cwd()) == folder
    except (psutil.Error, OSError):
        return False


def _recorded_conversations(files: Iterator[Path]) -> Iterator[str]:
    """A record outlives an agent that was killed, and a later process may be given the same number."""
    for file in files:
        with suppress(OSError, ValueError, OverflowError, psutil.Error), open_regular(str(file)) as opened:
            record = from_json(opened.read(_MAX_RECORD), _ProcessRecord)
            process, written = psutil.Process(record.pid), os.fstat(opened.fileno()).st_mtime
            if process.create_time() <= written + _CLOCK_SLACK and process.status() != psutil.STATUS_ZOMBIE:
                yield record.session_id


if sys.platform == "win32":

    def _is_shared_on_windows(path: str) -> bool:
        """Windows refuses to open a file for readers only while anyone may write to it. Listing handles can hang."""
        import _winapi

        share_read = 1
        try:
            handle = _winapi.CreateFile(path, _winapi.GENERIC_READ, share_read, 0, _winapi.OPEN_EXISTING, 0, 0)
        except OSError as error:
            return error.winerror == _SHARING_VIOLATION
        _winapi.CloseHandle(handle)
        return False
