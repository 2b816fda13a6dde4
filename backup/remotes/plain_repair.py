"""Repairing a plain remote from the store."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from backup.remotes.plain import INCOMING
from backup.store import Store, packs, partial, repair
from backup.store.missing import recovered_history, take_from
from backup.store.network import GitServer, TransferFailed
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


def repair_hosted(address: str, store: Store, blobs: Sequence[str], own: str | None, work: Path) -> list[str]:
    """Send a git host the files that it has lost, and return those that it still cannot read.

    Git never overwrites an object, so one that is there but corrupt stays so. With no `own` machine, nothing is sent.
    """
    server = GitServer(address)
    if own:
        with suppress(TransferFailed):  # a host refuses a file that it holds in a corrupt form
            # If this is interrupted, the next push deletes the branch, as it does after any replacement.
            partial.send_again(server, store, blobs, INCOMING + own, work)
    return partial.unreadable_among(server, blobs, work)
