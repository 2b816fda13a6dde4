"""Files on anything that rclone reaches."""

import json
import os
import re
import shutil
import subprocess
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path

from backup.errors import HansardError
from backup.remotes.carriers.folder import FolderCarrier
from backup.store.network import TransferFailed
from backup.system import NO_WINDOW

_OPTIONS = ("--ask-password=false", "--retries=1", "--low-level-retries=3", "--contimeout=30s", "--timeout=2m")
# Downloads need no drafts. Before 1.63 rclone makes none, and refuses the flag `--inplace`, but ignores its variable.
_IN_PLACE = {"RCLONE_INPLACE": "true"}
_NO_FOLDER = 3  # rclone's exit code


class RcloneCarrier:
    def __init__(self, address: str, work: Path) -> None:
        self._address = address
        self._downloads = work / "downloads"

    def files(self) -> dict[str, int]:
        options = ("--recursive", "--max-depth=4", "--files-only", "--no-modtime", "--no-mimetype")
        listing = _run("lsjson", options, self._address, absent_is_fine=True)
        return {entry["Path"]: entry["Size"] for entry in json.loads(listing or "[]")}

    def reader(self, names: Sequence[str]) -> Callable[[str], bytes]:
        if names:
            # Asking for a few by name beats listing their folders, and for many it is the other way round.
            options = ("--files-from-raw=-", "--ignore-times", "--transfers=16", "--buffer-size=1M")
            few = ("--no-traverse",) if len(names) < 50 else ("--use-server-modtime",)
            _run("copy", (*options, *few), self._address, str(self._downloads), names=names, variables=_IN_PLACE)
        return FolderCarrier(self._downloads).reader(names)

    def put(self, folder: str, files: Sequence[Path]) -> None:
        options = ("--files-from-raw=-", "--no-traverse", "--ignore-times")
        _run("copy", options, str(files[0].parent), self._below(folder), names=(file.name for file in files))

    def remove(self, folder: str) -> None:
        _run("purge", (), self._below(folder), absent_is_fine=True)

    def close(self) -> None:
        shutil.rmtree(self._downloads, ignore_errors=True)

    def _below(self, folder: str) -> str:
        return self._address + ("" if self._address.endswith((":", "/")) or not folder else "/") + folder


def _run(
    command: str,
    options: Sequence[str],
    *places: str,
    names: Iterable[str] = (),
    absent_is_fine: bool = False,
    variables: Mapping[str, str] = {},
) -> bytes:
    try:
        done = subprocess.run(
            ["rclone", command, *_OPTIONS, *options, "--", *places],
            input="".join(f"{name}\n" for name in names).encode(),
            capture_output=True,
            env={**os.environ, **variables},
            creationflags=NO_WINDOW,
        )
    except FileNotFoundError:
        raise HansardError("rclone was not found", "Install rclone 1.60 or newer and put it on PATH.") from None
    if done.returncode == _NO_FOLDER and absent_is_fine:
        return b""
    if done.returncode:
        errors = done.stderr.decode(errors="replace").strip()
        last = (errors.splitlines() or ["it was stopped"])[-1]
        raise TransferFailed(re.sub(r"^[\d/]+ [\d:]+ ([A-Z]+ ?: )?", "", last), errors)
    return done.stdout
