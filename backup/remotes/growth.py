"""Noticing that a remote on a git host is about to outgrow what hosts allow."""

from collections.abc import Iterable, Iterator

from backup.context import Context
from backup.remotes.settings import Remote
from backup.remotes.state import load_notes
from backup.status.findings import Finding, FindingKind
from backup.store.upkeep import size_on_disk

# GitHub advises less than five of these for a repository.
GIGABYTE = 10**9
_NEAR_LIMIT = 4


def large_remotes(context: Context, remotes: Iterable[Remote]) -> Iterator[Finding]:
    """A remote grows to about the size of the store, so this can tell before anything is pushed."""
    hosted = [one for one in remotes if one.place.kind == "git" and not one.location.startswith("file://")]
    stored = size_on_disk(context.store_path) if hosted else 0
    for remote in hosted:
        size = max(stored, load_notes(context, remote).size)
        if size >= _NEAR_LIMIT * GIGABYTE:
            yield Finding(FindingKind.REMOTE_LARGE, remote.name, facts={"size": size}, extent=size // GIGABYTE)
