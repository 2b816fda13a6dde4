"""A bundle's sealed parts, kept until they have all arrived. Sealing is random, so a push resumes only with these."""

from pathlib import Path

import msgspec

from backup.files import load_state, remove_tree, replacing, save_state
from backup.remotes import layout
from backup.remotes.encryption import Cipher
from backup.store import Store, bundles


class Parcel(msgspec.Struct, frozen=True):
    folder: str
    number: int
    after: str | None
    tip: str
    files: tuple[str, ...]  # in the order of sending


class Outbox:
    def __init__(self, path: Path, seal: Cipher) -> None:
        self.path, self._seal = path, seal

    def waiting(self) -> Parcel | None:
        parcel = load_state(self.path / "parcel.json", Parcel)
        if not parcel or not all((self.path / name).is_file() for name in parcel.files):
            return None
        return parcel if self._seal.opens_any([(self.path / parcel.files[-1]).read_bytes()]) else None

    def pack(self, store: Store, machine: str, parcel: Parcel, epoch_note: bytes | None) -> Parcel:
        """Fill the outbox for a parcel that has no files yet."""
        self.clear()
        files, sizes = [], []
        if epoch_note is not None:
            self._write(layout.EPOCH_FILE, epoch_note)
            files.append(layout.EPOCH_FILE)
        for part, piece in enumerate(bundles.create(store, machine, parcel.tip, parcel.after, layout.PART_SIZE), 1):
            sizes.append(self._write(str(part), piece))
        stem = layout.new_stem(parcel.number, parcel.tip)
        for part, size in enumerate(sizes, 1):
            files.append(layout.part_name(stem, part, len(sizes), size))
            (self.path / str(part)).rename(self.path / files[-1])
        parcel = msgspec.structs.replace(parcel, files=tuple(files))
        save_state(self.path / "parcel.json", parcel)
        return parcel

    def clear(self) -> None:
        remove_tree(self.path)

    def _write(self, name: str, data: bytes) -> int:
        with replacing(self.path / name) as out:
            return out.write(self._seal.close(data))
