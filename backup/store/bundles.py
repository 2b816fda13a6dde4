"""Git bundles: a branch's snapshots after a given one, as a stream of bytes."""

import contextlib
import hashlib
import itertools
import re
import struct
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from backup.errors import disk_advice
from backup.store import layout
from backup.store.branches import PACKING, pipe_of, revisions, start_indexing
from backup.store.git import GitError
from backup.store.records import DamagedStore
from backup.store.store import Store

_SIGNATURE = b"# v2 git bundle\n"
_START = re.compile(rb"# v2 git bundle\n(?:-\w{40}[^\n]*\n)*(\w{40}) ([^\n]+)\n\n(PACK\0\0\0\x02)", re.S)
_CANNOT_READ = re.compile(rb"\bbad |corrupt|missing|(?:unable to|could not|failed to) (?:read|traverse)", re.I)
_CHECKSUM = 20
_JOINED = 8 << 20


class Incoming(NamedTuple):
    tip: str
    pieces: Callable[[], Iterator[bytes]]  # raises ValueError for one that cannot be read
    size: int


class Unreadable(NamedTuple):
    position: int
    reason: str


def create(store: Store, machine: str, tip: str, after: str | None, piece_size: int) -> Iterator[bytes]:
    """The bundle in pieces. `git bundle` would name whatever the branch points at by then, so this writes the head."""
    start = _SIGNATURE + (f"-{after}\n" if after else "").encode() + f"{tip} {layout.BRANCHES}{machine}\n\n".encode()
    arguments = ("pack-objects", "--stdout", "--quiet", "--revs", "--thin", "--delta-base-offset")
    with (
        store.git.start(*PACKING, *arguments, writes=False) as packer,
        # Git copies stored objects into a bundle unread. One damaged object would strand every later bundle.
        store.git.start("unpack-objects", "-n", "-q", writes=False) as checker,
    ):
        with pipe_of(packer.stdin) as wanted:
            wanted.write(revisions([tip], [after] if after else []))
        while piece := pipe_of(packer.stdout).read(piece_size - len(start)):
            with contextlib.suppress(OSError):  # it says why below
                pipe_of(checker.stdin).write(piece)
            yield start + piece
            start = b""
        errors = pipe_of(packer.stderr).read()
        checker.communicate()
    if packer.returncode and not _CANNOT_READ.search(errors):
        raise GitError(store.path, errors)
    if packer.returncode or checker.returncode:
        raise DamagedStore("the snapshots to be sent", "an object is missing or corrupt")


def check(store: Store, tip: str, after: str | None) -> None:
    """Raise DamagedStore unless these snapshots can be sent."""
    for _ in create(store, "", tip, after, _JOINED):
        pass


def unpack(store: Store, machine: str, chain: Sequence[Incoming]) -> Unreadable | None:
    """Add the bundles' objects to the store, in order, up to the first bundle that cannot be read."""
    start = 0
    while start < len(chain):
        stop, size = start + 1, chain[start].size
        while stop < len(chain) and (size := size + chain[stop].size) <= _JOINED:
            stop += 1
        if fault := _unpack_run(store, machine, chain, start, stop):
            return fault
        start = stop
    return None


def _unpack_run(store: Store, machine: str, chain: Sequence[Incoming], start: int, stop: int) -> Unreadable | None:
    # One git for each of a year's hourly bundles would take minutes, so small ones go in as a single pack.
    packs = (_pack_of(bundle, machine) for bundle in chain[start:stop])
    try:
        if stop - start == 1:
            _index(store, next(packs))
        else:
            # Two copies of an object in one pack can form a ring of deltas, which git would follow for ever.
            _index(store, _joined([b"".join(pack) for pack in packs]), "--strict")
    except ValueError as error:
        if stop - start == 1:
            return Unreadable(start, str(error))
        # Either one is damaged, or two hold the same object, which `--strict` refuses within one pack.
        middle = (start + stop) // 2
        return _unpack_run(store, machine, chain, start, middle) or _unpack_run(store, machine, chain, middle, stop)
    return None


def _pack_of(bundle: Incoming, machine: str) -> Iterator[bytes]:
    pieces = bundle.pieces()
    first = next(pieces, b"")
    match = _START.match(first)
    if not match or (match[1], match[2]) != (bundle.tip.encode(), f"{layout.BRANCHES}{machine}".encode()):
        raise ValueError("it does not hold what its name says")
    return itertools.chain([first[match.start(3) :]], pieces)


def _joined(packs: list[bytes]) -> Iterator[bytes]:
    """One pack of several. A delta names its base by id or by distance, so the entries need no change."""
    if any(_sum(pack[:-_CHECKSUM]) != pack[-_CHECKSUM:] for pack in packs):
        raise ValueError("it does not match its checksum")
    entries = sum(struct.unpack_from(">I", pack, 8)[0] for pack in packs)
    data = b"".join([b"PACK", struct.pack(">II", 2, entries), *(pack[12:-_CHECKSUM] for pack in packs)])
    return iter((data, _sum(data)))


def _sum(data: bytes) -> bytes:
    return hashlib.sha1(data, usedforsecurity=False).digest()


def _index(store: Store, pack: Iterator[bytes], *options: str) -> None:
    with start_indexing(store, *options) as indexer:
        try:
            with contextlib.suppress(OSError):  # git says why below
                pipe_of(indexer.stdin).writelines(pack)
        finally:
            errors = indexer.communicate()[1]
    if disk_advice(errors.decode(errors="replace")):
        raise GitError(store.path, errors)  # this machine's trouble, and not the bundle's
    if indexer.returncode:
        raise ValueError("git cannot unpack it")
