"""What a sync, a restore or an undo did to a memory, noted for the next backup, which would take it for an edit.

Each note is a small file in the state folder, named by a hash of the memory's path. It holds no text and no name.
"""

import os
from contextlib import suppress
from pathlib import Path

import msgspec

from backup.context import Context
from backup.files import load_state, save_state
from backup.store import Item, Lineage
from backup.store.chunks import digest_of
from backup.store.lineage import DELETED, edited


class Arrival(msgspec.Struct, frozen=True, omit_defaults=True):
    lineage: Lineage | None = None  # None where the file was taken away without anyone deleting the memory
    is_cut: bool = False  # it is a stump that an undo has put back


class Arrivals:
    def __init__(self, context: Context) -> None:
        self._folder = context.state_dir / "arrivals"

    def note(self, location: str, arrival: Arrival, *, urgent: bool = False) -> None:
        """A backup takes a note in when it next reads the file. An `urgent` one makes it read an unchanged file."""
        file = self._file(location)
        save_state(file, arrival)
        if urgent:
            file.with_suffix(".urgent").touch()

    def of(self, location: str) -> Arrival | None:
        return load_state(self._file(location), Arrival)

    def any_urgent(self) -> bool:
        return any(self._folder.glob("*.urgent"))

    def is_urgent(self, location: str) -> bool:
        return self._file(location).with_suffix(".urgent").exists()

    def discard(self, location: str) -> None:
        file = self._file(location)
        for path in (file, file.with_suffix(".urgent")):
            with suppress(OSError):
                os.unlink(path)

    def _file(self, location: str) -> Path:
        return self._folder / f"{digest_of(os.path.normpath(location).encode(errors='surrogatepass'))}.json"


def lineage_now(content: str, item: Item | None, stored: Lineage | None, arrival: Arrival | None) -> Lineage:
    """The lineage of a file's present content, given its item and lineage in the last snapshot, and any note since."""
    noted = arrival.lineage if arrival else None
    for known in (noted, stored):
        if known and known.content == content:
            return known
    if arrival:
        return edited(content, noted.edits if noted else ())
    # A file that is written anew after it was lost owes nothing to the lost text, and so must not replace it elsewhere.
    was_lost = item and item.gone and stored and stored.content != DELETED
    return edited(content, stored.edits if stored and not was_lost else ())
