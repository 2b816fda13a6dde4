"""Small things that many tests of backup need."""

import json
import os
import random
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from backup.store import ROWS

TRANSCRIPT = ".claude/projects/-work-app/s1.jsonl"
MEMORY = ".claude/CLAUDE.md"

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX")
windows_only = pytest.mark.skipif(os.name != "nt", reason="needs Windows")


def _is_wine():
    if sys.platform != "win32":
        return False
    import ctypes

    return hasattr(ctypes.windll.ntdll, "wine_get_version")


UNDER_WINE = _is_wine()


def not_under_wine(reason):
    """For what Windows can do, and Wine or the git of `just test-windows` cannot."""
    return pytest.mark.skipif(UNDER_WINE, reason=f"under Wine: {reason}")


def needs(*programs):
    missing = [program for program in programs if not shutil.which(program)]
    return pytest.mark.skipif(bool(missing), reason=f"{', '.join(missing)} is not installed")


def install_program(home, name, code):
    """A program in the home's `bin` that runs this Python. On Windows it is a batch file, as npm installs one."""
    command = [sys.executable, "-I", "-S", str(home.write(f"bin/stand-ins/{name}.py", code))]
    if os.name == "nt":
        home.write(f"bin/{name}.cmd", f"@{subprocess.list2cmdline(command)} %*\r\n")
    else:
        home.write(f"bin/{name}", f'#!/bin/sh\nexec {shlex.join(command)} "$@"\n').chmod(0o755)


def path_with_programs(home):
    return f"{home.path / 'bin'}{os.pathsep}{os.environ['PATH']}"


def as_advised(path):
    """How a command that Hansard advises names a path below the home. Windows' shells have no `~`."""
    return subprocess.list2cmdline([Path.home() / path]) if os.name == "nt" else f"~/{path}"


def words_of(command):
    """The words of a command that Hansard advises, as this system's shell would split them."""
    if os.name != "nt":
        return shlex.split(command)
    return [word[1:-1] if word[0] in "\"'" else word for word in shlex.split(command, posix=False)]


def lines(count, seed=0, width=100):
    """JSON lines that do not compress much."""
    rng = random.Random(seed)
    return "".join(json.dumps({"n": n, "text": rng.randbytes(width // 2).hex()}) + "\n" for n in range(count)).encode()


def stored_items(hansard):
    with hansard.store() as store:
        return [stored for tip in store.tips().values() for stored in store.items(tip)]


def stored_files(hansard):
    """The newest bytes of each stored file, by its path from the home."""
    with hansard.store() as store:
        files = (stored for stored in stored_items(hansard) if stored.item.part is None)
        return {hansard.home.relative(stored.item.location): store.read(stored) for stored in files}


def stored_item(hansard, relative):
    (found,) = (one for one in stored_items(hansard) if one.item.location == str(hansard.home.path / relative))
    return found


def stored_rows(hansard, conversation):
    with hansard.store() as store:
        found = (one for one in stored_items(hansard) if (one.item.part, one.item.conversation) == (ROWS, conversation))
        return [row for stored in found for row in store.rows(stored)]


def git(hansard, *arguments, **options):
    command = ["git", f"--git-dir={hansard.context.store_path}", *arguments]
    return subprocess.run(command, check=True, capture_output=True, **options).stdout


def damage(hansard, object_id):
    """Flip a byte in the middle of one object, where it lies in its pack."""
    for index in hansard.context.store_path.glob("objects/pack/*.idx"):
        listing = git(hansard, "show-index", input=index.read_bytes()).decode().splitlines()
        offsets = {line.split()[1]: int(line.split()[0]) for line in listing}
        if object_id in offsets:
            pack = index.with_suffix(".pack")
            data = bytearray(pack.read_bytes())
            end = min((at for at in offsets.values() if at > offsets[object_id]), default=len(data) - 20)
            data[(offsets[object_id] + end) // 2] ^= 0xFF
            pack.chmod(0o600)
            with pack.open("r+b") as file:  # Windows would not empty a pack that a running git has mapped
                file.write(data)
            return
    raise LookupError(object_id)
