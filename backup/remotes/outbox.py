"""A bundle's encrypted parts, kept until all arrive. Encryption is random, so a push resumes only with these."""

from pathlib import Path

import msgspec

from backup.files import load_state, remove_tree, replacing, save_state
from backup.remotes import layout
from backup.remotes.keys import Cipher
from backup.store import Store, bundles


class PendingBundle(msgspec.Struct, frozen=True):
    folder: str
    number: int
    after: str | None
    tip: str
    files: tuple[str, ...]  # in the order of sending


class Outbox:
    def __init__(self, path: Path, cipher: Cipher) -> None:
        self.path, self._cipher = path, cipher

    def waiting(self) -> PendingBundle | None:
        pending = load_state(self.path / "parcel.json", PendingBundle)
        if not pending or not all((self.path / name).is_file() for name in pending.files):
            return None
        return pending if self._cipher.decrypts_any([(self.path / pending.files[-1]).read_bytes()]) else None

    def pack(self, store: Store, machine: str, pending: PendingBundle, epoch_note: bytes | None) -> PendingBundle:
        """Fill the outbox for a bundle that has no files yet."""
        self.clear()
        files, sizes = [], []
        if epoch_note is not None:
            self._write(layout.EPOCH_FILE, epoch_note)
            files.append(layout.EPOCH_FILE)
        for part, piece in enumerate(bundles.create(store, machine, pending.tip, pending.after, layout.PART_SIZE), 1):
            sizes.append(self._write(str(part), piece))
        stem = layout.new_stem(pending.number, pending.tip)
        for part, size in enumerate(sizes, 1):
            files.append(layout.part_name(stem, part, len(sizes), size))
            (self.path / str(part)).rename(self.path / files[-1])
        pending = msgspec.structs.replace(pending, files=tuple(files))
        save_state(self.path / "parcel.json", pending)
        return pending

    def clear(self) -> None:
        remove_tree(self.path)

    def _write(self, name: str, data: bytes) -> int:
        with replacing(self.path / name) as out:
            return out.write(self._cipher.encrypt(data))
