"""Giving a stored conversation the id of a fork, in the places where its agent looks for the id and nowhere else."""

import hashlib
import json
import string
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, NamedTuple

from backup.store import Value
from restore.files.content import Content, line_heads

Values = dict[str, Value]

FORK_TITLE = "{} (fork)"
_ALPHABET = string.digits + string.ascii_uppercase + string.ascii_lowercase
_SHIFTED = 8  # characters at the end of a row's id. Agents sort by its start.


class Renaming(NamedTuple):
    old: str
    new: str
    title: str  # of the fork

    def row_id(self, id: str) -> str:
        """Another id for a row that the original has too. It is the same through whichever forks it is reached."""
        shifts = zip(id[-_SHIFTED:], _shift_of(self.old), _shift_of(self.new), strict=False)
        return id[:-_SHIFTED] + "".join(
            _ALPHABET[(_ALPHABET.index(one) - old + new) % len(_ALPHABET)] if one in _ALPHABET else one
            for one, old, new in shifts
        )


@dataclass(frozen=True, kw_only=True, eq=False)
class Forking:
    """How one agent holds a fork. Patterns are written as in a declaration."""

    files: tuple[str, ...] = ()  # where a JSON string that is the id, and nothing more, is changed
    row_ids: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # by table, ids unique in the whole database
    titles: Mapping[str, str] = field(default_factory=dict)  # by table, the column that the agent lists by
    # The record that names a conversation, given the start of the line that it follows.
    title_record: Callable[[Renaming, bytes], dict[str, Any]] | None = None

    def path(self, path: str, renaming: Renaming) -> str:
        """A file whose path stays the same is shared by both conversations."""
        return path.replace(renaming.old, renaming.new)

    def is_read_by_others(self, root: str, conversation: str, offset: int) -> bool:
        """Whether another conversation here begins with what this one's transcript has beyond an offset."""
        return False

    def content(self, path: str, raw: Content, renaming: Renaming) -> Content:
        """For one of `files`. The ids are equally long, so byte offsets stay right."""
        return lambda: _replaced(raw(), f'"{renaming.old}"'.encode(), f'"{renaming.new}"'.encode())

    def titled(self, content: Content, renaming: Renaming) -> Content:
        """A transcript that tells the agent's own list that it is the fork."""

        def blocks() -> Iterator[bytes]:
            last = b"\n"
            for block in content():
                last = block[-1:] or last
                yield block
            if self.title_record and last == b"\n":  # a torn line has no id to follow
                lines = deque((head for head, _ in line_heads(content())), maxlen=1)
                record = self.title_record(renaming, b"".join(lines))
                text = json.dumps(record, ensure_ascii=False, separators=(",", ":"))
                yield text.encode("utf-8", "backslashreplace") + b"\n"

        return blocks

    def row(self, table: str, values: Values, renaming: Renaming) -> Values:
        old, new, _ = renaming
        renamed = dict(values)
        for column, value in values.items():
            if not isinstance(value, str):
                continue
            if column in self.row_ids.get(table, ()):
                renamed[column] = renaming.row_id(value)
            else:
                renamed[column] = new if value == old else value.replace(f'"{old}"', f'"{new}"')
        if (column := self.titles.get(table, "")) in values:
            renamed[column] = renaming.title
        return renamed


@lru_cache(maxsize=16)
def _shift_of(conversation: str) -> bytes:
    return hashlib.sha256(conversation.encode()).digest()


def _replaced(blocks: Iterable[bytes], old: bytes, new: bytes) -> Iterator[bytes]:
    held = b""  # it may be the start of an id that ends in the next block
    for block in blocks:
        data = (held + block).replace(old, new)
        held = data[-len(old) :]
        yield data[: -len(old)]
    yield held
