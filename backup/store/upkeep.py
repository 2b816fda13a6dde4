"""The repository's own files: making them, clearing up after a killed run, and merging packs."""

import os
from contextlib import suppress
from pathlib import Path

from backup.files import replacing
from backup.store.git import Git
from backup.store.layout import BRANCHES
from backup.store.objects import Objects
from backup.system import remove_file

MAX_PACKS = 50
_LEFTOVERS = ("*.lock", "fast_import_crash_*", ".hansard-*.tmp")


def initialise(path: Path, *, durable: bool = True) -> None:
    """Lay out a bare repository. Unlike `git init`, this takes no hooks, hash or ref format from the user."""
    for folder in ("objects/pack", "objects/info", BRANCHES):
        (path / folder).mkdir(parents=True, exist_ok=True)
    for name, content in (
        ("config", "[core]\n\trepositoryformatversion = 0\n\tbare = true\n[gc]\n\tauto = 0\n"),
        ("info/attributes", "*.zst -delta\n"),
        ("HEAD", f"ref: {BRANCHES}none\n"),  # last: with it, the folder is a repository
    ):
        with replacing(path / name, durable=durable) as out:
            out.write(content.encode())


def sweep(path: Path, keep: str) -> None:
    """Remove what a killed git left behind, some of which would block every later run. Needs the lock."""
    stale = [file for pattern in _LEFTOVERS for file in path.glob(pattern) if file.name != keep]
    stale += path.glob("refs/**/*.lock")
    for file in stale:
        remove_file(file)
    packs = _pack_files(path)
    for name in packs:
        stem = name.rpartition(".")[0]
        orphan = name.startswith("pack-") and f"{stem}.pack" not in packs
        if orphan or name.startswith(("tmp_", ".tmp-", ".hansard-")) or name.endswith(".keep"):
            with suppress(PermissionError):  # on Windows a reader may still hold it, and it only takes up room
                remove_file(path / "objects/pack" / name)


def repack_if_due(git: Git) -> bool:
    """Merge small packs, leaving large ones alone. Needs the lock."""
    if sum(name.endswith(".pack") for name in _pack_files(git.path)) <= MAX_PACKS:
        return False
    Objects.release_packs()
    limits = ("-c", "pack.threads=1", "-c", "pack.windowMemory=32m", "-c", "repack.writeBitmaps=false")
    git.run(*limits, "repack", "-d", "-n", "-q", "--geometric=2")
    return True


def size_on_disk(path: Path) -> int:
    total = 0
    for folder, _, names in os.walk(path / "objects"):
        for name in names:
            try:
                total += os.lstat(os.path.join(folder, name)).st_size
            except FileNotFoundError:  # merged away by a repack
                continue
    return total


def _pack_files(path: Path) -> set[str]:
    try:
        return set(os.listdir(path / "objects/pack"))
    except FileNotFoundError:
        return set()
