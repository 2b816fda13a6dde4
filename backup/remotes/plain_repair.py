"""Repairing a plain remote in a folder from the store. On a host, its files are out of our reach."""

from pathlib import Path

from backup.store import Store, packs, repair
from backup.store.missing import recovered_history, take_from
from backup.store.verify import DamagedItem, verify


def repair_plain(folder: Path, store: Store, work: Path) -> tuple[DamagedItem, ...]:
    """Give the remote what its own branches need and it has lost. Returns the damage that remains."""
    with Store.open(folder) as remote:
        packs.retire_damaged(remote, work)
        for machine in repair.broken_branches(remote):
            if history := recovered_history(remote, machine):
                repair.force_branch(remote, machine, history[0].commit)
        take_from(store, remote, remote.tips().values())
        if not (remaining := verify(remote).damage):
            packs.discard_retired(remote)
        return remaining
