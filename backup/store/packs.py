"""Taking damaged packs out of use, so that the only damage left in a store is objects that are missing."""

import re
import shutil
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from backup.errors import disk_advice
from backup.files import remove_tree, replacing, sync_folder
from backup.store.branches import pack_into, pipe_of, revisions, scratch
from backup.store.git import GitError
from backup.store.objects import Objects
from backup.store.pack_writer import PACK_START
from backup.store.purge import DAMAGED
from backup.store.store import Store
from backup.system import remove_file, replace_file

_KEPT = f"{DAMAGED}/set-aside"


def retire_damaged(store: Store, work: Path) -> None:
    """Copy what can be read out of each damaged pack, and only then move that pack to the folder DAMAGED."""
    for pack in sorted(store.path.glob("objects/pack/pack-*.pack")):
        if not (_succeeds(store, "index-pack", "--verify", str(pack)) or _index_again(store, pack)):
            with scratch(work / "salvaged") as salvaged:
                _salvage(store, pack, salvaged, work)
            Objects.release_packs()
            arrived = _move_packs(salvaged.path / "objects/pack", pack.parent)
            remove_tree(salvaged.path)
            if pack.name not in arrived:  # a pack that lost nothing comes back under its own name
                _retire(store, sorted(pack.parent.glob(f"{pack.stem}.*"), key=lambda file: file != pack))
    loose = store.path.glob("objects/??/*")
    _retire(store, [file for file in loose if not store.has(file.parent.name + file.name)])
    Objects.release_packs()


def discard_retired(store: Store) -> None:
    """Delete the damaged packs, once the store has all that they held. Those that `keep_retired` took stay."""
    for file in store.path.glob(f"{DAMAGED}/*"):
        if file.is_file():
            remove_file(file)
    with suppress(OSError):
        (store.path / DAMAGED).rmdir()


def keeps_retired(store: Store) -> bool:
    return (store.path / _KEPT).is_dir()


def keep_retired(store: Store, unneeded: Collection[str] = ()) -> None:
    """Keep the damaged packs for whoever wants to dig, along with a pack of objects that no snapshot needs now."""
    kept = store.path / _KEPT
    kept.mkdir(parents=True, exist_ok=True)
    for file in list(kept.parent.iterdir()):
        if file.is_file():
            replace_file(file, kept / file.name)
    if unneeded:
        store.git.run("pack-objects", "--quiet", "--window=0", str(kept / "pack"), given=revisions(unneeded, ()))
    sync_folder(kept)


def _succeeds(store: Store, *arguments: str) -> bool:
    try:
        store.git.run(*arguments)
    except GitError:
        return False
    return True


def _index_again(store: Store, pack: Path) -> bool:
    """Git can make a new index only for a pack that is whole."""
    draft = pack.with_name("tmp_mended.idx")
    if not _succeeds(store, "index-pack", "-o", str(draft), str(pack)):
        return False
    Objects.release_packs()
    replace_file(draft, pack.with_suffix(".idx"))
    return True


def _salvage(store: Store, pack: Path, salvaged: Store, work: Path) -> None:
    pack.open("rb").close()  # raises OSError for a pack that is only out of reach, which is not damage
    listed = _listed(store, pack)
    readable = [name for name in listed if store.has(name)]
    if readable:
        _copy_objects(store, salvaged, readable)
    if readable and len(listed) - len(readable) <= 1:
        return
    # Git refuses a whole pack whose start or end is damaged, but it can still be read from the front.
    with scratch(work / "unpacked") as unpacked:
        _unpack(pack, unpacked, len(listed))
        names = {file.parent.name + file.name for file in unpacked.path.glob("objects/??/*")} - set(readable)
        if more := sorted(name for name in names if unpacked.has(name)):
            _copy_objects(unpacked, salvaged, more)
    remove_tree(unpacked.path)


def _copy_objects(source: Store, target: Store, names: Collection[str]) -> None:
    pack_into(source, target, revisions(names, ()), "--no-reuse-object", "--window=0")


def _listed(store: Store, pack: Path) -> list[str]:
    try:
        listing = store.git.run("show-index", given=pack.with_suffix(".idx").read_bytes())
    except (FileNotFoundError, GitError):
        return []
    return re.findall(r"\b[0-9a-f]{40}\b", listing.decode())


def _unpack(pack: Path, into: Store, count: int) -> None:
    arguments = ("-c", "core.fsync=none", "-c", "core.compression=0", "unpack-objects", "-r", "-q")
    with open(pack, "rb") as data, open(into.path / "errors", "w+b") as errors:
        stated = PACK_START.unpack(data.read(PACK_START.size).ljust(PACK_START.size, b"\0"))[2]
        with into.git.start(*arguments, errors=errors.fileno()) as unpacker:
            with suppress(OSError):  # it gives up where nothing more makes sense
                pipe_of(unpacker.stdin).write(PACK_START.pack(b"PACK", 2, count or min(stated, 1 << 20)))
                shutil.copyfileobj(data, pipe_of(unpacker.stdin))
            unpacker.communicate()
        errors.seek(0)
        if disk_advice((complaint := errors.read()).decode(errors="replace")):
            raise GitError(into.path, complaint)


def _move_packs(source: Path, target: Path) -> set[str]:
    """Each index goes last, since it is what makes git use a pack. The folders may be on different disks."""
    files = [*source.glob("*.pack"), *source.glob("*.idx")]
    for file in files:
        with open(file, "rb") as data, replacing(target / file.name) as out:
            shutil.copyfileobj(data, out)
    sync_folder(target)
    return {file.name for file in files}


def _retire(store: Store, files: list[Path]) -> None:
    for file in files:
        (store.path / DAMAGED).mkdir(exist_ok=True)
        replace_file(file, store.path / DAMAGED / file.name)
