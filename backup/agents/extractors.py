"""Ways to tell which conversation or project a file belongs to.

An extractor only labels a file. One that finds nothing never keeps the file out of the store.
"""

import contextlib
import io
import json
import os
import posixpath
import re
from collections.abc import Callable, Collection, Iterator
from itertools import islice
from typing import Any

import msgspec

from backup.files import open_regular, read_start

_START = 4096
_MAX_LINE = 1 << 20
_MAX_LINES = 200
_MAX_LABEL = 4096
_MAX_FOLDERS = 200


class FileProbe:
    """What an extractor may look at: a file's place, its neighbours, and the projects known so far."""

    def __init__(self, root: str, path: str, projects: Collection[str] = ()) -> None:
        self.root, self.path, self.projects = root, path, projects

    def ask(self, extractor: "Extractor | None") -> str | None:
        """The extractor's answer, or None if it has none, fails, or gives something that cannot be a label."""
        try:
            answer = extractor(self) if extractor else None
        except (OSError, ValueError, RecursionError):
            return None
        return answer if answer and len(answer) <= _MAX_LABEL and "\0" not in answer else None

    def first_lines(self) -> Iterator[bytes]:
        return islice(self._lines(os.path.join(self.root, self.path)), _MAX_LINES)

    @staticmethod
    def _lines(path: str) -> Iterator[bytes]:
        """Most questions are answered within the first few thousand bytes."""
        start = read_start(path, _START)
        whole = start.rfind(b"\n") + 1
        yield from io.BytesIO(start[:whole])
        with open_regular(path) as file:
            file.seek(whole)
            yield from iter(lambda: file.readline(_MAX_LINE), b"")

    def text(self, path: str) -> str:
        """The start of a file below the root."""
        with open_regular(os.path.join(self.root, path)) as file:
            return file.read(_MAX_LINE).decode("utf-8-sig", "surrogateescape")


Extractor = Callable[[FileProbe], str | None]


def in_path(pattern: str) -> Extractor:
    """The first group of a regular expression, searched for in the path below the root."""

    def extract(file: FileProbe) -> str | None:
        match = re.search(pattern, file.path, re.IGNORECASE)
        return match[1] if match else None

    return extract


def in_lines(field: str) -> Extractor:
    """A dotted field of the first JSON line that has it."""
    name = f'"{field.rpartition(".")[2]}"'.encode()

    def extract(file: FileProbe) -> str | None:
        for line in file.first_lines():
            if name in line and (value := field_of(line, field)):
                return value
        return None

    return extract


def in_file(path: str, field: str | None = None, *, below: str | None = None) -> Extractor:
    """The text of another file, or a dotted field of it.

    `path` starts at this file's folder or, with `below`, at whatever that regular expression matches at the start
    of this file's path. `{name}` in it stands for this file's name.
    """

    def extract(file: FileProbe) -> str | None:
        folder, name = posixpath.split(file.path)
        if below is not None:
            if not (match := re.match(below, file.path, re.IGNORECASE)):
                return None
            folder = match[0]
        text = file.text(posixpath.normpath(posixpath.join(folder, path.replace("{name}", name))))
        return field_of(text, field) if field else text.strip("\r\n")

    return extract


def named_after_project(pattern: str, encode: Callable[[str], str]) -> Extractor:
    """The folder whose encoded name is the group that `pattern` finds in the path.

    Such names lose information, so they can be recognised but not decoded. Known projects and the folders above
    them are tried first, then the disk.
    """
    folder_name = in_path(pattern)

    def extract(file: FileProbe) -> str | None:
        name, candidates = folder_name(file), set(file.projects)
        while name and candidates:
            if found := [path for path in candidates if encode(path) == name]:
                return min(found)
            candidates = {parent for path in candidates if (parent := os.path.dirname(path)) != path}
        return _on_disk(name, encode, os.path.splitdrive(file.root)[0] + os.sep) if name else None

    return extract


def _on_disk(name: str, encode: Callable[[str], str], top: str) -> str | None:
    folders = [top]
    for folder in islice(folders, _MAX_FOLDERS):
        if encode(folder) == name:
            return folder
        with contextlib.suppress(OSError), os.scandir(folder) as entries:
            # An encoding may close the name with dashes, or cut a long one short.
            near = (entry for entry in entries if name.startswith(encode(entry.path).rstrip("-")[:200]))
            folders += sorted(entry.path for entry in near if entry.is_dir(follow_symlinks=False))
    return None


def first_of(*extractors: Extractor) -> Extractor:
    return lambda file: next(filter(None, map(file.ask, extractors)), None)


def field_of(document: str | bytes, field: str) -> str | None:
    """A dotted field of a JSON document, if it is text. A number picks from a list."""
    try:
        value = _parsed(document)
        for name in field.split("."):
            value = value[int(name)] if isinstance(value, list) else value[name]
    except (ValueError, LookupError, TypeError, RecursionError):
        return None
    return value if isinstance(value, str) else None


def _parsed(document: str | bytes) -> Any:
    try:
        return msgspec.json.decode(document)
    except (msgspec.DecodeError, UnicodeError):  # it is the faster, but refuses byte-order marks, surrogates and NaN
        return json.loads(document)
