"""Comparing and moving branches, and carrying their objects from one store to another."""

import shutil
import subprocess
from collections.abc import Collection, Iterable
from enum import Enum
from pathlib import Path
from typing import IO

from backup.files import replacing, sync_folder
from backup.store import layout, tombstones, upkeep
from backup.store.git import GitError
from backup.store.records import Snapshot
from backup.store.refs import delete_refs
from backup.store.store import Store
from backup.store.writer import move_branch

PACKING = ("-c", "pack.threads=1", "-c", "pack.windowMemory=32m", "-c", "pack.useBitmaps=false")


class Ancestry(Enum):
    """How our branch stands to theirs."""

    SAME = "same"
    AHEAD = "ahead"
    BEHIND = "behind"
    APART = "apart"


def scratch(path: Path, *borrowed: Store, lasting: bool = False) -> Store:
    """An empty store for work in progress, which can also read the objects of others.

    Only one that is `lasting`, as a cache is, may be used again by a later run.
    """
    if not Store.exists(path):
        upkeep.initialise(path, durable=lasting)
    store = Store(path)
    store.git.is_lasting = lasting
    for lender in borrowed:
        borrow(store, lender)
    return store


def borrow(store: Store, lender: Store) -> None:
    store.close()  # a running git would not notice
    with open(store.path / "objects/info/alternates", "ab") as out:
        name = "".join(f"\\{byte:03o}" for byte in bytes(lender.path.absolute() / "objects"))
        out.write(f'"{name}"\n'.encode())


def set_branch(store: Store, machine: str, commit: str) -> None:
    if (old := store.tips().get(machine)) != commit:
        move_branch(store, machine, commit, old)


def delete_branch(store: Store, machine: str, expected: str | None) -> None:
    delete_refs(store.git, [layout.BRANCHES + machine], expected or "")
    head = store.path / "HEAD"
    if head.read_text().strip().endswith(f"/{machine}") and (other := next(iter(store.tips()), None)):
        with replacing(head) as out:  # so that a plain `git clone` still checks something out
            out.write(f"ref: {layout.BRANCHES}{other}\n".encode())


def contains(store: Store, tip: str, commit: str) -> bool:
    """Whether `commit` is this snapshot or one before it."""
    return tip == commit or (store.has(commit) and not store.git.run("rev-list", "-1", commit, f"^{tip}", "--"))


def is_whole(store: Store, tip: str, after: str | None) -> bool:
    """Whether the store has every object of the snapshots after one that it is known to have."""
    try:
        store.git.run("rev-list", "--objects", "--quiet", "--stdin", given=revisions([tip], [after] if after else []))
    except GitError:
        return False
    return True


def count(store: Store, tip: str, after: str | None = None) -> int:
    return int(store.git.run("rev-list", "--count", tip, *([f"^{after}"] if after else []), "--"))


def stamp(snapshot: Snapshot) -> str:
    """What tells a snapshot from others and, unlike its commit's id, survives a `forget`."""
    summary = snapshot.summary
    text = f"{snapshot.number} {snapshot.time.timestamp():.0f} {summary.added_bytes} {summary.stored_bytes}"
    # Without its damage a snapshot holds less, so it must never pass for the whole one that a remote may have.
    return f"{text} {summary.set_aside}" if summary.set_aside else text


def number_in(stamp: str) -> int:
    return int(stamp.partition(" ")[0])


def relation(store: Store, ours: str, theirs: str) -> Ancestry:
    if ours == theirs:
        return Ancestry.SAME
    if contains(store, ours, theirs):
        return Ancestry.AHEAD
    if contains(store, theirs, ours):
        return Ancestry.BEHIND
    if not (tombstones.of_branch(store, ours) or tombstones.of_branch(store, theirs)):
        return Ancestry.APART
    # Two machines that rewrite one history nearly always get the same commits, but another zstd is enough to differ.
    mine, others = ([stamp(snapshot) for snapshot in store.snapshots(tip)] for tip in (ours, theirs))
    shared = min(len(mine), len(others))
    if mine[-shared:] != others[-shared:]:
        return Ancestry.APART
    return Ancestry.SAME if mine == others else Ancestry.AHEAD if len(mine) > shared else Ancestry.BEHIND


def revisions(tips: Iterable[str], without: Iterable[str]) -> bytes:
    return "".join([*(f"{tip}\n" for tip in tips), *(f"^{commit}\n" for commit in without)]).encode()


def copy(source: Store, target: Store, tips: Collection[str]) -> None:
    """Give the target all that these snapshots need. The source must be able to read the target's branches."""
    known = [tip for tip in target.tips().values() if source.has(tip)]
    pack_into(source, target, revisions(tips, known), "--revs")


def pack_into(source: Store, target: Store, wanted: bytes, *options: str) -> None:
    arguments = ("pack-objects", "--stdout", "--quiet", "--delta-base-offset", *options)
    with source.git.start(*PACKING, *arguments, writes=False) as packer, start_indexing(target) as indexer:
        try:
            pipe_of(packer.stdin).write(wanted)
            pipe_of(packer.stdin).close()
            shutil.copyfileobj(pipe_of(packer.stdout), pipe_of(indexer.stdin), 1 << 20)
        except OSError:
            pipe_of(packer.stdout).close()  # which ends it
        complaint, errors = pipe_of(packer.stderr).read(), indexer.communicate()[1]
    if indexer.returncode or packer.returncode:
        raise GitError(source.path, complaint) if complaint else GitError(target.path, errors)
    sync_folder(target.path / "objects/pack")


def start_indexing(store: Store, *options: str) -> "subprocess.Popen[bytes]":
    """A git that checks the pack on its input and adds it to the store."""
    return store.git.start("index-pack", "--stdin", "--fix-thin", "--threads=1", *options)


def pipe_of(pipe: IO[bytes] | None) -> IO[bytes]:
    assert pipe
    return pipe
