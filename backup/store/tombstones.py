"""What was forgotten, as hashes: enough to recognise a thing when it turns up again, without naming it.

Every snapshot of a branch holds the same list, so the list at a tip says what the whole branch is free of.
"""

import hashlib
import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import lru_cache

from backup.files import replacing
from backup.fork_ids import fork_family, is_fork
from backup.paths import comparable
from backup.store.records import DamagedStore, Item
from backup.store.store import Store

FILE = "forgotten.txt"
# In the store's folder from the moment a `forget` is agreed to until its last byte is gone.
UNFINISHED = "forgetting.txt"

FILE_STATE, COMPANION = "file", "companion"

_UNIQUE_ID = 16  # an id this long means the same conversation in any source, such as its copy in a cloud
_MAX_NAME = 4096
_STRING = re.compile(rb'"([^"\\]*(?:\\.[^"\\]*)*)"')


def of_conversation(source: str, conversation: str) -> str:
    return _mark("conversation", "" if len(conversation) >= _UNIQUE_ID else source, conversation)


def of_copy(source: str, conversation: str) -> str:
    """A conversation as one source has it, whatever its id."""
    return _mark("conversation", source, conversation)


def of_forks(conversation: str) -> str:
    """Every fork that a sync has made of a conversation, or will make."""
    return _mark("forks", fork_family(conversation))


def of_project(path: str) -> str:
    return _mark("project", comparable(path))


def of_source(source: str) -> str:
    return _mark("source", source)


def of_state(kind: str, item: Item, content: str) -> str:
    """One state of an item that belongs to no conversation. Once its content changes, it is a new thing.

    The first hash spares a look at the content of nearly every other item.
    """
    return f"{_mark(kind, item.source, item.location, item.part or str(item.size))}:{content}"


def of_line(source: str, line: bytes) -> str:
    return "line:" + hashlib.sha256(source.encode() + b"\0" + line.rstrip(b"\r\n")).hexdigest()[:32]


@lru_cache(maxsize=4096)
def _mark(kind: str, *parts: str) -> str:
    return f"{kind}:" + hashlib.sha256("\0".join(parts).encode("utf-8", "surrogatepass")).hexdigest()[:32]


class Tombstones(frozenset[str]):
    """Lines of `kind:hash`. Those of an unknown kind cover nothing, and are carried along."""

    @classmethod
    def parse(cls, data: bytes | None) -> "Tombstones":
        return cls((data or b"").decode(errors="replace").split())

    def text(self) -> bytes:
        return "".join(f"{line}\n" for line in sorted(self)).encode()

    def joined(self, *others: Iterable[str]) -> "Tombstones":
        return Tombstones(self.union(*others))

    def contents(self) -> set[str]:
        """The digests of the forgotten files' bytes, wherever those files were."""
        return {line.rpartition(":")[2] for line in self if line.startswith(f"{FILE_STATE}:")}

    def cover_source(self, source: str) -> bool:
        return of_source(source) in self

    def cover_conversation(self, source: str, conversation: str | None) -> bool:
        if not self or conversation is None:
            return False
        if is_fork(conversation) and of_forks(conversation) in self:
            return True
        return of_conversation(source, conversation) in self or of_copy(source, conversation) in self

    def cover_project(self, path: str | None) -> bool:
        """Whether this folder, or one above it, is a forgotten project."""
        rest = comparable(path) if self and path else ""
        while rest:
            if of_project(rest) in self:
                return True
            rest = rest.rpartition("/")[0]
        return False

    def cover_line(self, source: str, line: bytes) -> bool:
        """Whether a line of a shared log is forgotten, or names a conversation that is. It need not be whole JSON."""
        return of_line(source, line) in self or any(self.cover_conversation(source, one) for one in values_in(line))


def values_in(line: bytes, longest: int = _MAX_NAME) -> Iterator[str]:
    """The texts that are values of fields."""
    for match in _STRING.finditer(line):
        start, end = match.span()
        if end - start <= longest and b":" in line[max(start - 2, 0) : start]:
            try:
                yield json.loads(match[0]) if b"\\" in match[1] else match[1].decode()
            except ValueError:
                continue


def of_branch(store: Store, commit: str) -> Tombstones:
    return Tombstones.parse(store.top_file(commit, FILE))


def of_store(store: Store, tips: Iterable[str]) -> Tombstones:
    """All that these branches have forgotten, and that an interrupted `forget` was about to."""
    found = unfinished(store)
    for tip in tips:
        with suppress(DamagedStore):  # the others hold the same list
            found = found.joined(of_branch(store, tip))
    return found


def unfinished(store: Store) -> Tombstones:
    try:
        return Tombstones.parse((store.path / UNFINISHED).read_bytes())
    except FileNotFoundError:
        return Tombstones()


def begin(store: Store, tombstones: Tombstones) -> None:
    with replacing(store.path / UNFINISHED) as out:
        out.write(tombstones.text())


def end(store: Store) -> None:
    (store.path / UNFINISHED).unlink(missing_ok=True)
