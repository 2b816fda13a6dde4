"""Making a repository's files hold nothing but its branches."""

import os
from collections.abc import Collection

from backup.files import remove_tree, sync_folder
from backup.store import layout
from backup.store.branches import PACKING
from backup.store.git import Git
from backup.store.objects import Objects
from backup.store.refs import delete_refs
from backup.store.store import Store
from backup.system import remove_file

DAMAGED = "damaged"  # where a repair leaves the packs that it could not wholly replace
_KEEPSAKES = ("ORIG_HEAD", "FETCH_HEAD", "objects/info/commit-graph", "objects/pack/multi-pack-index*")


def purge(store: Store) -> None:
    """Drop every ref but the machines' branches, and every object that those do not need. Needs the lock."""
    refs = map(os.fsdecode, store.git.run("for-each-ref", "--format=%(refname)").splitlines())
    delete_refs(store.git, (ref for ref in refs if not ref.startswith(layout.BRANCHES)))
    remove_tree(store.path / DAMAGED)
    drop_unreachable(store.git)


def drop_unreachable(git: Git) -> None:
    """`gc` would not do: it spares recent objects, kept packs and all that a reflog remembers."""
    Objects.release_packs()
    for folder in ("logs", "objects/info/commit-graphs"):
        remove_tree(git.path / folder)
    for pattern in (*_KEEPSAKES, "objects/pack/*.keep"):
        for file in git.path.glob(pattern):
            remove_file(file)
    git.run(*PACKING, "-c", "repack.writeBitmaps=false", "repack", "-a", "-d", "-n", "-q")
    if not git.run("for-each-ref", "--count=1"):  # with nothing to pack, repack leaves the old packs
        for file in git.path.glob("objects/pack/*"):
            remove_file(file)
    git.run("prune", "--expire=now")
    sync_folder(git.path / "objects/pack")


def present(store: Store, names: Collection[str]) -> set[str]:
    """Which of these objects the store's files still hold, needed or not."""
    asked = "".join(f"{name}\n" for name in names).encode()
    answers = store.git.run("cat-file", "--batch-check=%(objectname)", given=asked).decode().splitlines()
    return {answer for answer in answers if " " not in answer}


def needed(store: Store, names: Collection[str]) -> set[str]:
    """Which of these objects some snapshot still refers to."""
    listing = store.git.run("rev-list", "--objects", "--no-object-names", f"--glob={layout.BRANCHES}*")
    return set(names) & set(listing.decode().split())
