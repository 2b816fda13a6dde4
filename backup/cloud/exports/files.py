"""The files of an export, whether it is a zip, a folder or one file. Nothing is ever unpacked under its own name."""

import os
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from datetime import datetime
from functools import partial
from typing import IO, NamedTuple

from backup.errors import HansardError, reason_of
from backup.files import open_regular

MAX_FILES = 500_000
MAX_UNPACKED = 200 << 30
_MAX_DEPTH = 6
_BLOCK = 1 << 20
_ZIP_START = b"PK\x03\x04"
_NO_DATE = 1980  # the first year that a zip can have, which stands for none
# What reading a member can raise. The last two are for a password and an unknown compression.
UNREADABLE = (OSError, EOFError, zipfile.BadZipFile, zlib.error, RuntimeError, NotImplementedError)


class ExportFile(NamedTuple):
    holder: str  # the zip or the folder
    name: str  # within that, with `/`
    size: int
    modified: float  # 0 if it is not known
    open: Callable[[], IO[bytes]]
    is_zipped: bool = False
    is_named: bool = False  # by the user, so that it is read whatever it is called

    @property
    def label(self) -> str:
        return os.path.join(self.holder, self.name)

    @property
    def base_name(self) -> str:
        return self.name.rpartition("/")[2]

    @property
    def is_unsafe(self) -> bool:
        """Whether unpacking it would write outside the folder, which no service's export does."""
        return self.is_zipped and re.search(r"^/|^\w:|(^|/)\.\.(/|$)", self.name) is not None

    def check(self) -> None:
        """A zip's checksum is compared only at a file's end, by when damaged records would have been stored."""
        if self.is_zipped:
            with self.open() as stream:
                while stream.read(_BLOCK):
                    pass


def files_at(path: str, parts: str, stack: ExitStack) -> list[ExportFile]:
    """`parts` matches the zips that are opened in a folder. They stay open as long as `stack`."""
    files, total = [], 0
    try:
        for file in _in_folder(path, parts, stack) if os.path.isdir(path) else _in_file(path, stack):
            files.append(file)
            total += file.size
            if len(files) > MAX_FILES or total > MAX_UNPACKED:
                limit = f"{MAX_FILES:,} files or {MAX_UNPACKED >> 30} GiB"
                raise HansardError(f"{path} holds more than {limit}", "Nothing was stored. That is Hansard's limit.")
    except OSError as error:
        message = f"could not read {error.filename or path}: {reason_of(error)}"
        raise HansardError(message, "Nothing was stored.") from None
    return files


def _in_file(path: str, stack: ExitStack) -> Iterator[ExportFile]:
    with open_regular(path) as file:
        is_zip = file.read(len(_ZIP_START)) == _ZIP_START or path.lower().endswith(".zip")
    if is_zip:
        yield from _in_zip(path, stack)
    else:
        yield _on_disk(*os.path.split(path))._replace(is_named=True)


def _in_folder(top: str, parts: str, stack: ExitStack, below: str = "") -> Iterator[ExportFile]:
    """Links are not followed: one that came out of a zip could lead to any file of this machine."""
    for entry in sorted(os.scandir(os.path.join(top, below)), key=lambda entry: entry.name):
        if entry.is_dir(follow_symlinks=False) and below.count("/") < _MAX_DEPTH:
            yield from _in_folder(top, parts, stack, f"{below}{entry.name}/")
        elif entry.is_file(follow_symlinks=False):
            is_part = re.fullmatch(rf"(?:{parts}).*\.zip", entry.name, re.I)
            yield from _in_zip(entry.path, stack) if is_part else [_on_disk(top, below + entry.name)]


def _on_disk(folder: str, name: str) -> ExportFile:
    status = os.stat(path := os.path.join(folder, name))
    return ExportFile(folder, name, status.st_size, status.st_mtime, partial(open_regular, path))


def _in_zip(path: str, stack: ExitStack) -> Iterator[ExportFile]:
    try:
        archive = stack.enter_context(zipfile.ZipFile(path))
    except (zipfile.BadZipFile, NotImplementedError, ValueError):
        raise HansardError(f"{path} is not a whole zip file", "Nothing was stored. Download it again.") from None
    for member in archive.infolist():
        name, modified = member.filename.replace("\\", "/"), 0.0
        with suppress(ValueError, OverflowError):
            modified = datetime(*member.date_time).timestamp() if member.date_time[0] > _NO_DATE else 0
        if not name.endswith("/"):
            yield ExportFile(path, name, member.file_size, modified, partial(archive.open, member), is_zipped=True)
