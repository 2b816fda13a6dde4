"""Repairing a damaged store with the objects of a sound copy."""

import contextlib
import re
import shutil
from pathlib import Path

from backup.files import remove_tree, replacing, sync_folder
from backup.store import layout, tombstones
from backup.store.branches import pack_into, revisions, scratch
from backup.store.git import GitError
from backup.store.objects import Objects
from backup.store.purge import DAMAGED, drop_unreachable
from backup.store.store import Store
from backup.store.verify import verify
from backup.system import replace_file


def repair(store: Store, sound: Store, tips: dict[str, str], work: Path) -> None:
    """Replace what cannot be read with what `sound` has under `tips`, and keep all that can. Needs the lock."""
    packs = store.path / "objects/pack"
    bad = [pack for pack in packs.glob("pack-*.pack") if not _is_whole(store, pack)]
    loose = {file.parent.name + file.name: file for file in store.path.glob("objects/??/*")}
    suspects = sorted({name for pack in bad for name in _listed(store, pack)} | loose.keys())
    readable = {name for name in suspects if store.objects.read(name) is not None}
    offered = sound.git.run("rev-list", "--objects", "--no-object-names", "--stdin", given=revisions(tips.values(), ()))

    with scratch(work / "repaired") as fresh:
        # What the sound copy has is taken from it, so that only the newest snapshots depend on a salvage.
        if taken := set(offered.decode().split()) - _in_whole_packs(store, bad):
            pack_into(sound, fresh, revisions(sorted(taken), ()))
        if salvaged := readable - taken:
            pack_into(store, fresh, revisions(sorted(salvaged), ()), "--no-reuse-object", "--window=0")
    Objects.release_packs()
    arrived = _move_packs(fresh.path / "objects/pack", packs)
    spoilt = [file for pack in bad if pack.name not in arrived for file in sorted(packs.glob(f"{pack.stem}.*"))]
    for file in (*spoilt, *loose.values()):
        (store.path / DAMAGED).mkdir(exist_ok=True)
        replace_file(file, store.path / DAMAGED / file.name)
    _mend_branches(store, tips)
    if not verify(store).damage:
        remove_tree(store.path / DAMAGED)
        if tombstones.of_store(store, store.tips().values()):  # an older copy has versions that no tombstone knows
            drop_unreachable(store.git)


def _is_whole(store: Store, pack: Path) -> bool:
    try:
        store.git.run("index-pack", "--verify", str(pack))
    except GitError:
        return False
    return True


def _listed(store: Store, pack: Path) -> list[str]:
    """A pack's objects. If only its index was damaged, git makes a new one."""
    index = pack.with_suffix(".idx")
    with contextlib.suppress(GitError):
        store.git.run("index-pack", "-o", str(draft := pack.with_name("tmp_mended.idx")), str(pack))
        Objects.release_packs()
        replace_file(draft, index)
    try:
        return re.findall(r"\b[0-9a-f]{40}\b", store.git.run("show-index", given=index.read_bytes()).decode())
    except (OSError, GitError):
        return []


def _in_whole_packs(store: Store, bad: list[Path]) -> set[str]:
    whole = (pack for pack in store.path.glob("objects/pack/pack-*.pack") if pack not in bad)
    listings = (store.git.run("show-index", given=pack.with_suffix(".idx").read_bytes()) for pack in whole)
    return {name for listing in listings for name in re.findall(r"\b[0-9a-f]{40}\b", listing.decode())}


def _move_packs(source: Path, target: Path) -> set[str]:
    """Each index goes last, since it is what makes git use a pack. The folders may be on different disks."""
    files = [*source.glob("*.pack"), *source.glob("*.idx")]
    for file in files:
        with open(file, "rb") as data, replacing(target / file.name) as out:
            shutil.copyfileobj(data, out)
    sync_folder(target)
    return {file.name for file in files}


def _mend_branches(store: Store, tips: dict[str, str]) -> None:
    ours = store.tips()
    for machine, tip in tips.items():
        if layout.BRANCHES + machine in store.unreadable_refs or (machine in ours and not store.has(ours[machine])):
            with replacing(store.path / layout.BRANCHES / machine) as out:
                out.write(f"{tip}\n".encode())
