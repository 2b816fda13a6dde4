"""The findings that need more than `backup` knows: those about the scheduler, the index and recall."""

from collections.abc import Iterator, Sequence
from sqlite3 import Connection

from backup.errors import message_of
from backup.status.findings import Finding, FindingKind
from hansard.wiring.check import Wired
from hansard.wording.status import Protection
from memory.index.omissions import list_skips


def schedule_findings(protection: Protection) -> Iterator[Finding]:
    if faults := protection.job_faults():
        yield Finding(FindingKind.SCHEDULE_FAULT, facts={"reason": "; ".join(faults)})


def recall_findings(agents: Sequence[Wired]) -> Iterator[Finding]:
    for one in agents:
        if one.faults:
            facts = {"reason": "; ".join(one.faults), "store": one.store}
            yield Finding(FindingKind.RECALL_BROKEN, one.target, one.folder, facts, extent=len(one.faults))
    for store in sorted({one.store for one in agents if not one.indexed}):
        yield Finding(FindingKind.RECALL_BROKEN, path=store)


def index_findings(db: Connection) -> list[Finding]:
    paths = {skip.path for skip in list_skips(db) if skip.serious}
    return [Finding(FindingKind.SEARCH_MISSES, extent=len(paths))] if paths else []


def unreadable_index(error: Exception) -> Finding:
    """Even a bug in replay must not hide the verdict on the backups."""
    return Finding(FindingKind.INDEX_UNREADABLE, facts={"reason": message_of(error)})
