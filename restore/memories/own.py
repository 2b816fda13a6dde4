"""This machine's side of a memory: the file that is here, as its last snapshot and any note since describe it."""

import os
from contextlib import suppress
from enum import Enum, auto
from functools import cached_property
from typing import NamedTuple

from backup.arrivals import Arrival, Arrivals, lineage_now
from backup.capture.file_items import is_stump
from backup.context import Context
from backup.files import open_regular
from backup.machine import known_id
from backup.store import DamagedStore, Kind, Store
from backup.store.chunks import MAX_CHUNK, digest_of
from backup.store.lineage import edited
from restore.entry import grouped
from restore.memories.ancestry import StoredCopy, TextVersion
from restore.records import Refused

TOO_LARGE = f"it is over {MAX_CHUNK >> 20} MiB, too large to merge"


class Presence(Enum):
    HERE = auto()
    CUT = auto()  # it is here, as a stump
    DELETED = auto()
    WIPED = auto()
    UNSAVED_LOSS = auto()  # it has gone since the last backup, which would tell whether it was deleted or wiped
    ABSENT = auto()  # it never was here, or went in a way that says nothing about the memory


class OwnSide(NamedTuple):
    presence: Presence
    version: TextVersion | None
    copy: StoredCopy | None

    @property
    def has_file(self) -> bool:
        return self.presence in (Presence.HERE, Presence.CUT)


class OwnMemories:
    """`store` is this machine's, if it has one. A restore may be reading another, which lags behind."""

    def __init__(self, context: Context, store: Store | None) -> None:
        self._store, self._machine = store, known_id(context)
        self.arrivals = Arrivals(context)

    def side(self, location: str) -> OwnSide:
        """Raises OSError or Refused if the file cannot be read."""
        copy, arrival = self.copies.get(os.path.normpath(location)), self.arrivals.of(location)
        stored = copy.version() if copy else None
        if (text := _read(location)) is None:
            return OwnSide(_absence(copy, stored, arrival), _deletion(arrival) or stored, copy)
        item = copy.stored.item if copy else None
        lineage = lineage_now(digest_of(text), item, stored.lineage if stored else None, arrival)
        if arrival and arrival.lineage == lineage:
            is_cut = arrival.is_cut
        else:
            is_cut = item is not None and is_stump(item, len(text))
        return OwnSide(Presence.CUT if is_cut else Presence.HERE, TextVersion(lineage, lambda: text), copy)

    def note_undoing(self, location: str, earlier: str | None) -> None:
        """Have the next backup see no edit and no deletion when the file `earlier`, or none, takes this place again."""
        if earlier is None or os.path.getsize(earlier) > MAX_CHUNK or (text := _read(earlier)) is None:
            self.arrivals.note(location, Arrival())
            return
        copy, content = self.copies.get(os.path.normpath(location)), digest_of(text)
        history = copy.past() if copy else []
        if past := next((past for past in reversed(history) if past.lineage.content == content), None):
            self.arrivals.note(location, Arrival(past.lineage, is_cut=past.item.shrunk is not None))
        elif history and history[-1].lineage.content == _content_at(location):
            self.arrivals.note(location, Arrival(edited(content)))  # no snapshot ever had it, so nothing is known
        else:
            self.arrivals.discard(location)  # no backup has seen what is being undone

    def sharing_file_with(self, location: str) -> set[str]:
        """This memory, and those that links make one file with it."""
        return {location, *self._by_target.get(os.path.realpath(location), ())}

    @cached_property
    def _by_target(self) -> dict[str, list[str]]:
        return {os.path.realpath(group[0]): group for group in grouped(self.copies, os.path.realpath)}

    @cached_property
    def copies(self) -> dict[str, StoredCopy]:
        """By location."""
        store = self._store
        if not store or not (tip := store.tips().get(self._machine or "")):
            return {}
        found = []
        with suppress(DamagedStore):
            found = list(store.items(tip, kinds=(Kind.MEMORY, Kind.INSTRUCTIONS), on_damage=lambda error: None))
        # Where a file was stored below two roots, the item that is not gone counts.
        found.sort(key=lambda stored: stored.item.gone is None)
        return {os.path.normpath(one.item.location): StoredCopy(store, tip, one) for one in found if one.text}


def _absence(copy: StoredCopy | None, stored: TextVersion | None, arrival: Arrival | None) -> Presence:
    if arrival and not arrival.lineage:
        return Presence.ABSENT
    if _deletion(arrival) or (stored and stored.is_deletion):
        return Presence.DELETED
    if copy is None:
        return Presence.ABSENT
    item = copy.stored.item
    if not item.gone:
        return Presence.UNSAVED_LOSS
    if item.root == item.project:  # its clone was removed, or cleaned
        return Presence.ABSENT
    if item.gone.wipe:
        return Presence.WIPED
    # An earlier release did not say why a file went, so it is neither deleted elsewhere nor brought back here.
    return Presence.ABSENT if item.lineage else Presence.DELETED


def _deletion(arrival: Arrival | None) -> TextVersion | None:
    version = TextVersion(arrival.lineage, bytes) if arrival and arrival.lineage else None
    return version if version and version.is_deletion else None


def _content_at(path: str) -> str | None:
    return None if (text := _read(path)) is None else digest_of(text)


def _read(path: str) -> bytes | None:
    try:
        with open_regular(path) as file:
            text = file.read(MAX_CHUNK + 1)
    except FileNotFoundError:
        return None
    if len(text) > MAX_CHUNK:
        raise Refused(TOO_LARGE)
    return text
