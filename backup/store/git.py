"""Running git on the store, untouched by the user's own git configuration and environment.

This starts git itself because GitPython can only add to the inherited environment, and an inherited
GIT_OBJECT_DIRECTORY makes git succeed while it writes somewhere else.
"""

import os
import re
import subprocess
from pathlib import Path

from backup.errors import HansardError, Remedy, disk_advice
from backup.system import NO_WINDOW

# Git knows this name on every system, while some of its Windows builds refuse `nul`.
NOTHING = "/dev/null"
OLDEST = (2, 34)
SYNCS_REFS = (2, 36)  # the first to know `core.fsync`
# Before 2.36 this setting can only name a program, so `false` would be run as one.
NO_FILE_MONITOR = "core.fsmonitor="
_SETTINGS = (
    f"core.hooksPath={NOTHING}",
    "core.longpaths=true",
    NO_FILE_MONITOR,
    "core.ignorecase=false",
    "core.logAllRefUpdates=false",
    # The defaults sync neither refs nor the loose objects into which a small import is unpacked.
    "core.fsync=all",
    "core.fsyncMethod=fsync",
    "fastimport.unpackLimit=0",
    # Unlimited, git maps whole packs and seems to use that much memory.
    "core.packedGitLimit=32m",
    "core.packedGitWindowSize=8m",
    "core.deltaBaseCacheLimit=16m",
    # A detached gc could outlive our lock.
    "gc.auto=0",
    "maintenance.auto=false",
    # A copied store could be set up as a partial clone, which fetches as it is read.
    "protocol.allow=never",
)
_BUFFER = 64 << 10
_VERSIONS: dict[tuple[str, str | None], tuple[int, int]] = {}  # by the program, and the PATH that led to it


class GitError(HansardError):
    def __init__(self, store: Path, output: bytes) -> None:
        lines = output.decode(errors="replace").strip().splitlines() or ["it was stopped"]
        cause = next((line for line in lines if line.startswith("fatal: ")), lines[0]).removeprefix("fatal: ")
        message = f"git failed in {store}: {cause}"
        hint = f"Earlier snapshots are unchanged. {disk_advice(' '.join(lines))}".rstrip()
        super().__init__(message, hint, remedy=Remedy.CHECK_STORE)
        self.cause = cause


class NoGit(HansardError):
    def __init__(self, message: str = "git was not found") -> None:
        super().__init__(message, f"Install git {OLDEST[0]}.{OLDEST[1]} or newer and put it on PATH.")


class Git:
    def __init__(self, path: Path) -> None:
        self.path = path
        # Children keep the lock open, so that it outlives us for as long as they might still write.
        self.lock_descriptor: int | None = None
        self.is_lasting = True  # or else it goes when this run ends, and its refs need not survive a power cut

    def start(self, *arguments: str, errors: int = subprocess.PIPE, writes: bool = True) -> "subprocess.Popen[bytes]":
        environment = {name: value for name, value in os.environ.items() if not name.upper().startswith("GIT_")}
        environment |= {
            "GIT_CONFIG_NOSYSTEM": "1",
            "GIT_CONFIG_GLOBAL": NOTHING,
            "GIT_ATTR_NOSYSTEM": "1",
            "GIT_NO_REPLACE_OBJECTS": "1",
            "LC_ALL": "C",
        }
        settings = [word for setting in _SETTINGS for word in ("-c", setting)]
        held = (self.lock_descriptor,) if writes and self.lock_descriptor is not None and os.name == "posix" else ()
        try:
            return subprocess.Popen(
                [git_program(), f"--git-dir={self.path}", *settings, *arguments],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=errors,
                bufsize=_BUFFER,
                cwd=None if _has_working_folder() else self.path.anchor,
                env=environment,
                pass_fds=held,
                creationflags=NO_WINDOW,
            )
        except FileNotFoundError:
            raise NoGit from None

    def run(self, *arguments: str, given: bytes = b"") -> bytes:
        process = self.start(*arguments)
        output, errors = process.communicate(given)
        if process.returncode:
            raise GitError(self.path, errors)
        return output

    def check_version(self) -> tuple[int, int]:
        """Git's version, provided that it is new enough to write with. An older one can still read a store."""
        program = (git_program(), os.environ.get("PATH"))
        if program not in _VERSIONS:
            found = re.search(r"(\d+)\.(\d+)", self.run("version").decode(errors="replace"))
            _VERSIONS[program] = (int(found[1]), int(found[2])) if found else OLDEST
        if (version := _VERSIONS[program]) < OLDEST:
            raise NoGit(f"git {version[0]}.{version[1]} is too old to write a store safely")
        return version


def _has_working_folder() -> bool:
    """Git refuses to start in a folder that has been deleted, as an agent's worktree often is."""
    try:
        os.getcwd()
    except OSError:
        return False
    return True


def abandon(process: "subprocess.Popen[bytes]") -> None:
    """Hasten the end of a git whose pipes are about to be closed.

    On Windows git.exe only starts the real git. Killed, it would no longer wait for that to close its files.
    """
    if os.name == "posix":
        process.kill()


def git_program() -> str:
    return os.environ.get("GIT_PYTHON_GIT_EXECUTABLE") or "git"
