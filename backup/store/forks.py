"""Histories that no branch names: what a synced folder is left with after two clones have pushed under one id."""

from collections.abc import Collection, Iterable
from contextlib import suppress

from backup.store import branches
from backup.store.branches import Ancestry
from backup.store.git import GitError
from backup.store.lock import LOCK_FILE
from backup.store.missing import objects_held, readable_history
from backup.store.records import DamagedStore
from backup.store.store import Store


def branch_for(tip: str) -> str:
    """Every machine that finds a fork gives it the same name."""
    return tip[:16]


def uncovered(store: Store, commits: Iterable[str], tips: Collection[str]) -> list[str]:
    """The newest of these commits, as far as the histories at `tips` lack them, even in a rewritten form."""
    if not (ends := set(commits) - set(tips)):
        return []
    covered = {snapshot.commit for tip in tips for snapshot in readable_history(store, tip)}
    for commit in sorted(ends):
        with suppress(DamagedStore):
            for snapshot in store.snapshots(commit) if commit not in covered else ():
                if snapshot.parent is None or snapshot.parent in covered:
                    break
                covered.add(snapshot.parent)
    return [end for end in sorted(ends - covered) if not any(_has_all_of(store, tip, end) for tip in tips)]


def _has_all_of(store: Store, tip: str, other: str) -> bool:
    try:
        return branches.relation(store, tip, other) in (Ancestry.SAME, Ancestry.AHEAD)
    except (DamagedStore, GitError):
        return False


def in_plain_remote(remote: Store) -> list[str]:
    """A synced folder gets both clones' packs, but keeps only one of their branch files."""
    if (remote.path / LOCK_FILE).exists():  # a store, in which such a commit is what a killed backup left
        return []
    try:
        commits = [name for name, kind in objects_held(remote).items() if kind == "commit"]
    except GitError:  # its branches are still worth reading
        return []
    ends = uncovered(remote, commits, remote.tips().values())
    return [end for end in ends if readable_history(remote, end) and branches.is_whole(remote, end, None)]
