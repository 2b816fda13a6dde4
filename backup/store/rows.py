"""Database rows as a log of changes in JSON Lines. Values keep their exact type and bytes."""

import base64
import hashlib
import json
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import msgspec

# Text that was not valid UTF-8 keeps its bytes as lone surrogates (`surrogateescape`).
Value = None | int | float | str | bytes

# Made-up tables in a database's schema item, beside its bookkeeping rows.
DEFINITIONS = "sqlite_master"
PRAGMAS = "sqlite_pragma"

_PLAIN = frozenset((str, int, type(None)))  # never tagged
_ROW, _DELETED = b',"row":{', b',"deleted":true'


class Row(NamedTuple):
    table: str
    key: tuple[Value, ...]  # the natural key and, for a repeat of it, which one
    values: dict[str, Value]
    deleted: bool = False
    wipe: bool = False  # deleted along with most of the database


class LiveRow(msgspec.Struct, rename={"values": "row"}, gc=False):
    """As JSON, this is a line of the log."""

    table: str
    key: Sequence[Value]
    values: Mapping[str, Value]


_Plain = None | int | float | str


class _PlainRow(msgspec.Struct, gc=False):
    table: str
    key: tuple[_Plain, ...]
    row: dict[str, _Plain]


_decode_plain_row = msgspec.json.Decoder(_PlainRow).decode


def fold(lines: Iterable[bytes], hold: Callable[[dict[str, Value]], dict[str, Value]] | None = None) -> list[Row]:
    """Each row's last state, in order of first appearance. Raises ValueError for a line that is not ours.

    `hold` gives the form in which a row's values are kept, for a caller that has to save memory.
    """
    rows: dict[bytes, Row] = {}
    for line in lines:
        identity, is_row = _identity(line)
        try:
            if is_row:
                table, key, values = _decoded_row(line)
                rows[identity] = Row(table, key, hold(values) if hold else values)
                continue
            wipe = bool(_decoded(line).get("wipe"))
            if identity in rows:
                rows[identity] = rows[identity]._replace(deleted=True, wipe=wipe)
        except (KeyError, TypeError, AttributeError, RecursionError) as error:
            raise ValueError(f"a line of rows is malformed ({error!r})") from None
    return list(rows.values())


class LogUpdate:
    """Works out the lines that bring a log up to date, holding only a hash of each row."""

    def __init__(self, old_lines: Iterable[bytes]) -> None:
        self._unseen: dict[bytes, bytes] = {}
        for line in old_lines:
            identity, is_row = _identity(line)
            if is_row:
                self._unseen[identity] = hashlib.sha256(line).digest()
            else:
                self._unseen.pop(identity, None)
        self.tables: set[str] = set()

    def changes(self, rows: Iterable[LiveRow]) -> Iterator[bytes]:
        repeats: dict[tuple[object, ...], int] = {}
        for row in rows:
            self.tables.add(row.table)
            name = (row.table, *row.key)
            repeat = repeats[name] = repeats.get(name, 0) + 1
            line = _line(row if repeat == 1 else LiveRow(row.table, [*row.key, repeat], row.values))
            old = self._unseen.pop(_identity(line)[0], None) if self._unseen else None
            if old is None or old != hashlib.sha256(line).digest():
                yield line

    def digests(self) -> list[bytes]:
        """The hash of each row that the log ends in, in an order that does not depend on how it got there."""
        return sorted(self._unseen.values())

    def emptied(self, table: str) -> bool:
        """Whether the log has rows of a table of which `changes` saw none."""
        start = _start(table)
        return table not in self.tables and any(identity.startswith(start) for identity in self._unseen)

    def deletions(self, *, wipe: bool, unread: Iterable[str] = ()) -> Iterator[bytes]:
        """Lines for the rows that `changes` did not see, except in tables that could not be read."""
        spared = tuple(map(_start, unread))
        for identity in self._unseen:
            if not identity.startswith(spared):
                yield identity + _DELETED + (b',"wipe":true}\n' if wipe else b"}\n")


def _start(table: str) -> bytes:
    return b'{"table":%s,' % _encoded(table)


def _identity(line: bytes) -> tuple[bytes, bool]:
    # Quotes inside JSON strings are escaped, so neither mark can occur within a table's name or a key.
    if (end := line.find(_ROW)) >= 0:
        return line[:end], True
    if (end := line.find(_DELETED)) >= 0:
        return line[:end], False
    raise ValueError("a line of rows is malformed")


def _decoded_row(line: bytes) -> tuple[str, tuple[Value, ...], dict[str, Any]]:
    try:
        plain = _decode_plain_row(line)
    except msgspec.DecodeError:  # a value is tagged, or is not valid UTF-8
        record = _decoded(line)
        values = {column: _untagged(value) for column, value in record["row"].items()}
        return str(record["table"]), tuple(map(_untagged, record["key"])), values
    return plain.table, plain.key, plain.row


def _decoded(line: bytes) -> Any:
    try:
        return msgspec.json.decode(line)
    except msgspec.DecodeError:  # it is the faster, but refuses the surrogates that stand for invalid UTF-8
        return json.loads(line)


def _line(row: LiveRow) -> bytes:
    if not _PLAIN.issuperset(map(type, row.values.values())):
        values = {column: _tagged(value) for column, value in row.values.items()}
        row = LiveRow(row.table, list(map(_tagged, row.key)), values)
    return _encoded(row) + b"\n"


def _tagged(value: Value) -> Any:
    if isinstance(value, bytes):
        return {"blob": base64.b64encode(value).decode()}
    if isinstance(value, float) and math.isinf(value):
        return {"real": repr(value)}
    return value


def _untagged(value: Any) -> Value:
    if isinstance(value, dict):
        return base64.b64decode(value["blob"]) if "blob" in value else float(value["real"])
    if isinstance(value, list):
        raise TypeError("a list is not a value")
    return value  # type: ignore[no-any-return]


def _encoded(value: object) -> bytes:
    try:
        return msgspec.json.encode(value)
    except UnicodeEncodeError:  # `backslashreplace` spells a surrogate as JSON does
        text = json.dumps(msgspec.to_builtins(value), ensure_ascii=False, separators=(",", ":"))
        return text.encode("utf-8", "backslashreplace")
