"""The stat cache: a local list of what each branch holds, with how each item looked on disk when last read.

It names the commits that it describes and catches up by itself. Losing it costs only time.
"""

import json
import os
import sqlite3
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from itertools import chain, islice
from pathlib import Path

import msgspec

from backup.paths import database_uri
from backup.store import ROWS, DamagedStore, Item, Store

_NAME = "catalog-2.sqlite"
_ROWS_AT_ONCE = 64  # in one statement, since each statement waits its turn for the interpreter
SEARCHED = "searched:"  # starts a note that holds only while the store has what that search found
_SCHEMA = """
PRAGMA synchronous = NORMAL;
PRAGMA cache_size = -12000;
CREATE TABLE IF NOT EXISTS entries (machine, folder, conversation, entry, PRIMARY KEY (machine, folder));
CREATE INDEX IF NOT EXISTS by_conversation ON entries (conversation) WHERE conversation IS NOT NULL;
CREATE TABLE IF NOT EXISTS notes (name PRIMARY KEY, value) WITHOUT ROWID;
"""

# An item's root, path, part and, for one conversation's rows, that conversation.
Key = tuple[str, str, str | None, str | None]


class CatalogFailed(Exception):
    """Not an SQLite error, which a backup would blame on the agent's database that it is reading."""


@contextmanager
def blaming_catalog() -> Iterator[None]:
    try:
        yield
    except sqlite3.Error as error:
        raise CatalogFailed from error


class CatalogEntry(msgspec.Struct, frozen=True, array_like=True, gc=False):
    source: str
    folder: str
    kind: str
    root: str
    path: str
    part: str | None
    conversation: str | None
    project: str | None
    gone: bool
    signature: str  # empty if it must be read again

    @classmethod
    def of(cls, folder: str, item: Item, signature: str = "") -> "CatalogEntry":
        place = (item.root, item.path, item.part, item.conversation, item.project)
        return cls(item.source, folder, str(item.kind), *place, item.gone is not None, signature)

    @property
    def key(self) -> Key:
        return self.root, self.path, self.part, self.conversation if self.part == ROWS else None


class Catalog:
    def __init__(self, folder: Path | None, *, keep: bool) -> None:
        """Without `keep`, this is a copy in memory and the cache on disk stays as it is. Raises sqlite3.Error."""
        if folder and keep:
            with suppress(OSError):  # SQLite will say that it cannot open the file
                folder.mkdir(parents=True, exist_ok=True, mode=0o700)
        self._db = sqlite3.connect(folder / _NAME if folder and keep else ":memory:")
        try:
            if folder and not keep and os.path.exists(folder / _NAME):
                with closing(sqlite3.connect(database_uri(folder / _NAME, "mode=ro"), uri=True)) as original:
                    original.backup(self._db)
            self._db.executescript(_SCHEMA)
        except sqlite3.Error:
            self.close()
            raise

    @staticmethod
    def discard(folder: Path) -> None:
        for file in folder.glob(f"{_NAME}*"):
            file.unlink()

    def close(self) -> None:
        self._db.close()

    def catch_up(self, store: Store | None, tips: dict[str, str], on_damage: Callable[[DamagedStore], None]) -> None:
        described = {name[4:]: value for name, value in self._db.execute("SELECT * FROM notes WHERE name GLOB 'tip:*'")}
        for machine in described.keys() | tips.keys():
            old, new = described.get(machine), tips.get(machine)
            if old == new:
                continue
            if not (store and old and new and store.has(old)):
                old = None
                self._db.execute("DELETE FROM entries WHERE machine = ?", (machine,))
                self._db.execute("DELETE FROM notes WHERE name GLOB ?", (f"{SEARCHED}*",))
            try:
                for folder, stored in store.changed(old, new, on_damage=on_damage) if store and new else ():
                    if stored:
                        self.record(machine, [CatalogEntry.of(folder, stored.item)])
                    else:
                        self._db.execute("DELETE FROM entries WHERE machine = ? AND folder = ?", (machine, folder))
            except DamagedStore as error:
                on_damage(error)
                new = None
            self.save(machine, new)

    def entries(self, machine: str) -> Iterator[CatalogEntry]:
        """SQLite joins thousands at a time, which takes less than handing them over one by one."""
        # With `+`, they come in the table's order.
        some = "SELECT rowid, entry FROM entries WHERE +machine = ? AND rowid > ? ORDER BY rowid LIMIT 2000"
        query, last = f"SELECT max(rowid), group_concat(entry) FROM ({some})", 0
        while (row := self._db.execute(query, (machine, last)).fetchone())[0]:
            last = row[0]
            yield from _entries(row[1:])

    def of_conversation(self, source: str, conversation: str) -> list[tuple[str, CatalogEntry]]:
        """Its items on every machine."""
        query = "SELECT machine, entry FROM entries WHERE conversation = ?"
        rows = self._db.execute(query, (_escaped(conversation),)).fetchall()
        found = zip((machine for machine, _ in rows), _entries(entry for _, entry in rows), strict=True)
        return [(machine, entry) for machine, entry in found if entry.source == source]

    def note(self, name: str) -> str | None:
        found = self._db.execute("SELECT value FROM notes WHERE name = ?", (_escaped(name),)).fetchone()
        return found[0] if found else None

    def set_note(self, name: str, value: str | None) -> None:
        self._db.execute("REPLACE INTO notes VALUES (?, ?)", (_escaped(name), value))

    def record(self, machine: str, entries: Iterable[CatalogEntry]) -> None:
        rows = ((machine, one.folder, one.conversation and _escaped(one.conversation), _text(one)) for one in entries)
        while some := list(islice(rows, _ROWS_AT_ONCE)):
            slots = ", ".join(["(?, ?, ?, ?)"] * len(some))
            self._db.execute(f"REPLACE INTO entries VALUES {slots}", list(chain.from_iterable(some)))

    def save(self, machine: str, commit: str | None) -> None:
        """Keep all that was recorded, as describing this commit."""
        if self.note(f"tip:{machine}") != commit:
            self.set_note(f"tip:{machine}", commit)
        self._db.commit()


def _text(entry: CatalogEntry) -> str:
    try:
        return msgspec.json.encode(entry).decode()
    except UnicodeEncodeError:  # msgspec is the faster, but refuses the surrogates in a name that is not UTF-8
        return json.dumps(msgspec.structs.astuple(entry))


def _entries(texts: Iterable[str]) -> list[CatalogEntry]:
    try:
        text = f"[{','.join(texts)}]"
        with suppress(msgspec.DecodeError):
            return msgspec.json.decode(text, type=list[CatalogEntry])
        return [CatalogEntry(*fields) for fields in json.loads(text)]
    except (ValueError, TypeError) as error:
        raise sqlite3.DatabaseError(error) from None


def _escaped(text: str) -> str:
    """SQLite takes only valid Unicode, and a file's name need not be."""
    return text.encode("utf-8", "backslashreplace").decode()
