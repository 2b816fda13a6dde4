"""Which conversations and files an undo has taken back, so that a sync does not think that an agent deleted them.

Each note is an empty file in the state folder, named by a hash. It goes when the thing is written again.
"""

import os
from contextlib import suppress
from pathlib import Path

from backup.context import Context
from backup.store.chunks import digest_of
from restore.entry import Entry


class UndoneThings:
    def __init__(self, context: Context) -> None:
        self._folder = context.state_dir / "undone"
        self._names = {path.name for path in self._folder.glob("*")}

    def note(self, source: str, conversation: str | None, path: str) -> None:
        self._folder.mkdir(exist_ok=True, mode=0o700)
        self._file(source, conversation, path).touch()

    def has(self, entry: Entry) -> bool:
        return bool(self._names) and self._file(*entry.key, entry.location).name in self._names

    def discard(self, entry: Entry) -> None:
        if self.has(entry):
            with suppress(OSError):
                self._file(*entry.key, entry.location).unlink()

    def _file(self, source: str, conversation: str | None, path: str) -> Path:
        name = f"{source}\0{conversation or os.path.realpath(path)}"
        return self._folder / digest_of(name.encode(errors="surrogatepass"))
