"""A reader's input: the stored files and rows of one conversation, and bounded ways to read them."""

import io
import json
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from itertools import islice
from typing import IO, Any, NamedTuple

import zstandard

from backup.agents.history_signs import could_be_message, holds_message, holds_reply
from memory.model import Found
from memory.readers.base.compressed import compressed
from memory.readers.base.values import loads

MAX_LINE = 80 * 2**20
MAX_DOCUMENT = 256 * 2**20
_BUFFER = 2**18
_MOST_UNREAD = 50
_OUTERMOST = re.compile(rb'\{"(?<![:,\[ ]\{")(?=\w)')  # an object that is not the value or element of another

Record = dict[str, Any]
# What code that expects one shape of JSON raises on another.
_MISSHAPEN = (AttributeError, LookupError, TypeError, ValueError, ArithmeticError, RecursionError)


class Rejected(Exception):
    """Nothing in this bundle can be trusted. The message is the reason, as the user will see it."""

    def __init__(self, reason: str, where: str = "") -> None:
        super().__init__(reason)
        self.where = where  # the file or table at fault


class UnknownRecord(Exception):
    """A record of a type that the reader has not heard of. The message is that type."""


class Skip(NamedTuple):
    path: str
    reason: str
    serious: bool  # history is missing because of it, so the run is incomplete


@dataclass(frozen=True, slots=True)
class File:
    path: str  # POSIX, relative to its root
    open: Callable[[], IO[bytes]]  # the exact bytes
    root: str = ""
    size: int = 0
    mtime: float | None = None
    project: str | None = None
    gone: bool = False

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]

    @property
    def folder(self) -> str:
        return self.path.rpartition("/")[0]

    @property
    def stem(self) -> str:
        """The name without its extension, and without that of its compression."""
        name = self.name.removesuffix(".zst").removesuffix(".zstd")
        return name.rpartition(".")[0] or name


@dataclass(slots=True)
class Bundle:
    """Everything that one machine stored under one conversation id.

    A file or a set of rows that belongs to no single conversation is a bundle by itself, with `id` None. A reader
    may yield any number of conversations from a bundle, and the same one twice: copies are merged.
    """

    source: str
    id: str | None = None
    project: str | None = None
    files: Sequence[File] = ()
    tables: Mapping[str, Sequence[Record]] = field(default_factory=dict)
    lookup: Callable[[str, str], File | None] = lambda root, path: None
    skips: Counter[Skip] = field(default_factory=Counter)
    # For telling a conversation in a new shape from one that is empty.
    opened: dict[str, File] = field(default_factory=dict)
    unread: list[Any] = field(default_factory=list)  # the first records that no handler understood
    has_known_record: bool = False
    is_huge: bool = False

    def find(self, *patterns: str) -> list[File]:
        """The files whose path matches one of these `fnmatch` patterns, where `*` also matches `/`."""
        return [file for file in self.files if any(fnmatchcase(file.path, pattern) for pattern in patterns)]

    def rows(self, table: str) -> Sequence[Record]:
        return self.tables.get(table, ())

    def hold(self, record: Record) -> Record:
        """The form in which to keep a record until all have been read. `expanded` gives it back."""
        return compressed(record) if self.is_huge else record

    def neighbour(self, file: File, path: str) -> File | None:
        """Another stored file of the same root, in or outside this bundle.

        The bundle is read again whenever that file changes, so a list that changes often is better read by itself,
        into labels.
        """
        return self.lookup(file.root, path)

    def skip(self, where: File | str, reason: str, *, serious: bool = False) -> None:
        """Count one thing that was left out of a file or table. The reason must not quote the transcript."""
        self.skips[Skip(where.path if isinstance(where, File) else where, reason, serious)] += 1

    def lines(self, file: File) -> Iterator[bytes]:
        """Each line with its line end, decompressed if the name ends in `.zst` or `.zstd`."""
        with self._reading(file) as stream:
            while line := stream.readline(MAX_LINE + 1):
                if len(line) <= MAX_LINE:
                    yield line
                    continue
                self.skip(file, f"a line longer than {MAX_LINE >> 20} MiB", serious=True)
                while line and not line.endswith(b"\n"):
                    line = stream.readline(_BUFFER)

    def records(self, file: File, *, ignore: Callable[[bytes], object] | None = None) -> Iterator[Record]:
        """Each JSON object of a JSON Lines file. A line that `ignore` accepts is not even parsed."""
        for line in self.lines(file):
            if ignore is not None and ignore(line):
                continue
            try:
                record = loads(line)
            except RecursionError:
                self.skip(file, "a line nested too deeply", serious=True)
                continue
            except ValueError:
                record = self._salvage(file, line)
                if record is None:
                    continue
            if isinstance(record, dict):
                yield record
            else:
                self.skip(file, "a line that is not a JSON object")

    def text(self, file: File) -> str:
        """A whole file as text, or "" if it is too large."""
        return self._whole(file).decode("utf-8-sig", "replace")

    def document(self, file: File | None) -> Any:
        """A whole file as JSON, or None if it is missing, empty or unreadable."""
        if file is None or not (data := self._whole(file)) or data.isspace():
            return None
        try:
            return loads(data)
        except RecursionError:
            self.skip(file, "a file nested too deeply", serious=True)
        except ValueError:
            self.skip(file, "a file that is not valid JSON")
        return None

    def feed(self, where: File | str, records: Iterable[Any], handle: Callable[[Any], object]) -> None:
        """Hand each record to `handle`, which may assume the usual shape: one that has another costs only itself."""
        for record in records:
            try:
                handle(record)
                self.has_known_record = True
            except UnknownRecord as unknown:
                kind = str(unknown)
                named = len(kind) <= 30 and kind.replace("-", "_").replace(".", "_").isidentifier()
                self.skip(where, f"a record of the unknown type {kind}" if named else "a record of an unknown type")
                self.unread += [record] * (len(self.unread) < _MOST_UNREAD)
            except _MISSHAPEN:
                self.skip(where, "a record of an unexpected shape")
                self.unread += [record] * (len(self.unread) < _MOST_UNREAD)

    def seems_to_hold_messages(self) -> bool:
        """For a bundle in which its reader found none. A session that was opened and closed again has none either."""
        for record in self.unread:
            with suppress(*_MISSHAPEN):
                text = json.dumps(record, default=str).encode()
                if holds_message(text) or (could_be_message(text) and not self.has_known_record):
                    return True
        for file in list(self.opened.values()):
            with self._reading(file) as stream:
                if holds_reply(stream.read(_BUFFER)):
                    return True
        return False

    def _salvage(self, file: File, line: bytes) -> Any:
        """A crash can leave a run of NULs or half a line, directly followed by the record that the agent wrote next."""
        _, nul, rest = line.rpartition(b"\0")
        if nul:
            self.skip(file, "a run of NUL bytes")
        if not rest.removeprefix(b"\xef\xbb\xbf").strip():
            return None
        try:
            return loads(rest)
        except (ValueError, RecursionError):
            self.skip(file, "a line that is not valid JSON" if line.endswith(b"\n") else "an unfinished last line")
        if rest.endswith(b"\n"):
            for start in islice(_OUTERMOST.finditer(rest, 1), min(20, MAX_LINE // len(rest))):
                with suppress(ValueError, RecursionError):
                    return loads(rest[start.start() :])
        return None

    def _whole(self, file: File) -> bytes:
        data = bytearray()
        with self._reading(file) as stream:
            while len(data) <= MAX_DOCUMENT and (block := stream.read(_BUFFER)):
                data += block
        if len(data) > MAX_DOCUMENT:
            self.skip(file, f"a file larger than {MAX_DOCUMENT >> 20} MiB", serious=True)
            return b""
        return bytes(data)

    @contextmanager
    def _reading(self, file: File) -> Iterator[IO[bytes]]:
        self.opened[file.path] = file
        with file.open() as stream:
            if not file.path.endswith((".zst", ".zstd")):
                yield stream
                return
            try:
                frames = zstandard.ZstdDecompressor().stream_reader(stream, read_across_frames=True)
                yield io.BufferedReader(frames, _BUFFER)  # type: ignore[arg-type,type-var,unused-ignore]
            except zstandard.ZstdError:
                self.skip(file, "damaged compressed data", serious=True)


@dataclass(frozen=True, slots=True)
class Reader:
    """`read` depends on its bundle alone. Raising `version` makes the next replay read the whole source again."""

    read: Callable[[Bundle], Iterable[Found]]
    version: int = 1
    builds_on: "Reader | None" = None  # one whose code it uses, so that a new version of that is one of this too
    # Bulk that is not loaded beside these files: rows with one of the marks in their table or key.
    ignored_rows: Callable[[Sequence[File]], tuple[bytes, ...]] = lambda files: ()
    needed_rows: tuple[bytes, ...] = ()  # those of them that are loaded after all, by a mark anywhere in the row
    # Patterns, as for `find`, of files that are searched as they are: plans, pastes, attachments and long output.
    texts: tuple[str, ...] = ()

    @property
    def full_version(self) -> str:
        return f"{self.version}.{self.builds_on.full_version}" if self.builds_on else str(self.version)
