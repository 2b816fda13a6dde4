"""Remembering that a backup went on in a store that had lost snapshots, which would otherwise look like any other."""

from datetime import UTC, datetime

from backup.context import Context
from backup.status import evidence
from backup.status.findings import Finding, FindingKind
from backup.status.last_run import LastRun
from backup.store import Store

_WITNESS = "restarts"


def note_restart(context: Context, before: LastRun, snapshot: int) -> None:
    """`snapshot` is the number of the newest that the store still has."""
    facts = {"commit": before.commit, "kept": snapshot, "has_remote": bool(context.config.remotes)}
    # Without a commit, the time tells this restart from another.
    place = before.commit or (before.attempted or datetime.now(UTC)).isoformat()
    earlier = [finding for finding in evidence.recorded(context, _WITNESS) if finding.path != place]
    evidence.record(context, _WITNESS, [*earlier, Finding(FindingKind.HISTORY_RESTARTED, path=place, facts=facts)])


def check_restarts(context: Context, store: Store) -> None:
    """Clear those whose lost snapshots are back."""
    standing = (one for one in evidence.recorded(context, _WITNESS) if not store.has(one.facts.get("commit") or ""))
    evidence.record(context, _WITNESS, standing)
