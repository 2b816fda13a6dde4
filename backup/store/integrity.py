"""Checks of the store that are much quicker than `verify`, because they leave out older snapshots or decompression."""

import hashlib
import os

from backup.store.git import GitError
from backup.store.records import Damage, DamagedStore
from backup.store.store import Store

_SUM_SIZE = 20
_BLOCK = 1 << 20


def object_files(store: Store) -> list[str]:
    """The packs, their indexes and the loose objects, by their paths in the store."""
    patterns = ("objects/pack/pack-*.pack", "objects/pack/pack-*.idx", f"objects/??/{'[0-9a-f]' * 38}")
    return sorted(file.relative_to(store.path).as_posix() for one in patterns for file in store.path.glob(one))


def is_intact(store: Store, name: str) -> bool:
    """Whether one of the `object_files` matches its own checksum."""
    _, folder, rest = name.split("/")
    if folder != "pack":
        return store.objects.read(folder + rest) is not None
    digest = hashlib.sha1(usedforsecurity=False)
    try:
        with open(store.path / name, "rb") as file:
            left = os.fstat(file.fileno()).st_size - _SUM_SIZE
            while left > 0 and (block := file.read(min(left, _BLOCK))):
                digest.update(block)
                left -= len(block)
            return file.read() == digest.digest()
    except OSError:
        return False


def has_objects(store: Store, *, newest_only: bool) -> bool:
    """Whether git finds everything that the snapshots refer to: all of them, or each machine's newest."""
    try:
        store.git.run("rev-list", "--objects", "--quiet", *(["--no-walk"] if newest_only else []), "--branches")
    except GitError:
        return False
    return True


def damage_in_newest(store: Store) -> list[Damage]:
    """What a restore would meet, named as `verify` names it."""
    errors: list[DamagedStore] = []
    for tip in store.tips().values():
        try:
            for stored in store.items(tip, on_damage=errors.append):
                if stored.text and store.objects.read(stored.text) is None:
                    errors.append(DamagedStore(stored.item.label, "its text cannot be read"))
                if any(store.objects.read(chunk.blob) is None for chunk in stored.chunks_of()):
                    errors.append(DamagedStore(stored.item.label, "a chunk is missing or corrupt"))
            store.header(tip)
        except DamagedStore as error:
            errors.append(error)
    branches = [Damage(ref, "the branch cannot be read") for ref in store.unreadable_refs]
    return list(dict.fromkeys([*(error.damage for error in errors), *branches]))
