"""Writing one pack and its index, both in version 2 of the formats that `gitformat-pack(5)` describes.

`git fast-import` and dulwich take four to five times as long over many small objects, and pygit2 longer still. Objects
are stored whole and not deflated, since nearly all of their bytes are zstd frames already.
"""

import hashlib
import os
import struct
import zlib
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import BinaryIO, Literal

from backup.errors import HansardError, disk_advice, reason_of
from backup.store.objects import object_id
from backup.system import remove_file, replace_file, sync_file

ObjectType = Literal[b"commit", b"tree", b"blob"]
PackEntry = tuple[bytes, bytes]  # an object's id, and its bytes in a pack

PACK_START = struct.Struct(">4sII")  # the signature, the version and the number of objects
PLACE = struct.Struct(">20sIQ")  # an object's id, CRC-32 and offset, which sort quickly as bytes
_TYPE_CODES = {b"commit": 1, b"tree": 2, b"blob": 3}
_BLOCK_START = struct.Struct("<3sHH")  # of a zlib stream with one stored block: its length, and the complement of that
_MAX_BLOCK = 0xFFFF
_FAR = 1 << 31  # offsets from here on are in a table of their own


class StoreUnwritable(HansardError):
    """Not an OSError, which a backup would blame on the file that it is reading."""

    def __init__(self, store: Path, error: OSError) -> None:
        message = f"could not write to {store}: {reason_of(error)}"
        super().__init__(message, f"Earlier snapshots are unchanged. {disk_advice(error)}".rstrip())


def pack_entry(kind: ObjectType, data: bytes) -> PackEntry:
    return object_id(kind, data), _entry(kind, data)


class PackWriter:
    """Needs the store's lock. Git sees nothing of it before `finish`. Raises StoreUnwritable."""

    def __init__(self, store: Path) -> None:
        self._store = store
        self._draft = store / f"objects/pack/tmp_pack_{os.urandom(6).hex()}"
        self._file: BinaryIO | None = None
        self._size = PACK_START.size
        self._names: set[bytes] = set()
        self._places: list[bytes] = []  # each as `PLACE` packs it

    def add(self, kind: ObjectType, data: bytes, name: bytes | None = None) -> bytes:
        """Returns the object's id, which a caller that knows it gives as `name`."""
        name = name or object_id(kind, data)
        return name if name in self._names else self.add_entry(name, _entry(kind, data))

    def add_entry(self, name: bytes, entry: bytes) -> bytes:
        if name not in self._names:
            try:
                (self._file or self._open()).write(entry)
            except OSError as error:
                raise StoreUnwritable(self._store, error) from None
            self._names.add(name)
            self._places.append(PLACE.pack(name, zlib.crc32(entry), self._size))
            self._size += len(entry)
        return name

    def finish(self) -> None:
        """Sync the pack and its index, and give them their names. Their folder is still to be synced."""
        index = self._draft.with_suffix(".idx")
        try:
            with self._file or self._open() as pack:
                pack.seek(0)
                pack.write(PACK_START.pack(b"PACK", 2, len(self._places)))
                pack.seek(0)
                checksum = _seal(pack)
            with open(index, "x+b") as file:
                file.writelines(index_of(self._places, checksum))
                file.seek(0)
                _seal(file)
            # Git ignores an index without its pack, and the next run sweeps it. A lone pack would look like damage.
            for draft, ending in ((index, "idx"), (self._draft, "pack")):
                draft.chmod(0o444)
                replace_file(draft, draft.with_name(f"pack-{checksum.hex()}.{ending}"))
        except OSError as error:
            raise StoreUnwritable(self._store, error) from None
        self._file = None

    def discard(self) -> None:
        """Drop what was not finished. On a full disk, this gives the space back at once."""
        if file := self._file:
            self._file = None
            with suppress(OSError):
                file.close()
            for draft in (self._draft, self._draft.with_suffix(".idx")):
                with suppress(OSError):  # the next run sweeps it
                    remove_file(draft)

    def _open(self) -> BinaryIO:
        self._draft.parent.mkdir(exist_ok=True)  # some ways of copying a store drop empty folders
        self._file = open(self._draft, "x+b", 1 << 18)  # noqa: SIM115
        self._file.write(bytes(PACK_START.size))
        return self._file


def index_of(places: Iterable[bytes], pack_checksum: bytes) -> Iterator[bytes]:
    """All of an index but its own checksum."""
    names, checksums, offsets, far = [], [], [], list[int]()
    for name, checksum, offset in PLACE.iter_unpack(b"".join(sorted(places))):
        names.append(name)
        checksums.append(checksum)
        offsets.append(offset if offset < _FAR else _FAR + len(far))
        if offset >= _FAR:
            far.append(offset)
    yield b"\xfftOc\0\0\0\2"
    yield struct.pack(">256I", *(bisect_left(names, bytes([byte])) for byte in range(1, 256)), len(names))
    yield b"".join(names)
    yield struct.pack(f">{len(names)}I", *checksums)
    yield struct.pack(f">{len(offsets)}I{len(far)}Q", *offsets, *far)
    yield pack_checksum


def _entry(kind: ObjectType, data: bytes) -> bytes:
    """A small object is wrapped by hand, since zlib takes longer to set itself up than all the rest does."""
    size = len(data)
    if size > _MAX_BLOCK:
        return _type_and_size(kind, size) + zlib.compress(data, 0)
    block = _BLOCK_START.pack(b"\x78\x01\x01", size, size ^ 0xFFFF)
    return b"".join((_type_and_size(kind, size), block, data, zlib.adler32(data).to_bytes(4)))


@lru_cache(maxsize=4096)
def _type_and_size(kind: ObjectType, size: int) -> bytes:
    header, rest = [_TYPE_CODES[kind] << 4 | size & 0xF], size >> 4
    while rest:
        header[-1] |= 0x80
        header.append(rest & 0x7F)
        rest >>= 7
    return bytes(header)


def _seal(file: BinaryIO) -> bytes:
    """Read a file to its end, append the checksum of that, and sync it."""
    digest = hashlib.sha1(usedforsecurity=False)
    while block := file.read(1 << 18):
        digest.update(block)
    file.write(digest.digest())
    file.flush()
    sync_file(file.fileno())
    return digest.digest()
