"""How far the syncs have got. Losing this costs one look at everything, and never changes a result."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import msgspec

from backup.context import Context
from backup.files import load_state, save_state
from backup.restored import PLACEMENTS_FILE
from backup.status import evidence
from backup.status.findings import Finding, FindingKind
from backup.store.chunks import digest_of
from restore.sync.projects import WaitingProject
from restore.sync.records import ItemRef, SyncRequest, Unsettled

_WITNESS = "sync"


class Ledger(msgspec.Struct, frozen=True, kw_only=True):
    settings: str = ""  # a digest of whatever else decides what a sync does
    examined: dict[str, str] = {}  # for each machine, the last commit that was looked at
    retry: list[ItemRef] = []
    # Rows that wait for a database, by its path. Its agent may never be started here, so they are not retried before.
    for_database: dict[str, list[ItemRef]] = {}
    waiting: list[WaitingProject] = []
    unsettled: list[Unsettled] = []
    lost_elsewhere: list[Unsettled] = []


def load_ledger(context: Context) -> Ledger:
    return load_state(_file(context), Ledger) or Ledger()


def save_ledger(context: Context, ledger: Ledger) -> None:
    if ledger != load_ledger(context):
        save_state(_file(context), ledger)
        evidence.record(context, _WITNESS, _findings(ledger))


def _findings(ledger: Ledger) -> Iterator[Finding]:
    for one in ledger.unsettled:
        if not one.is_cut:  # health knows of a stump here by itself
            yield Finding(FindingKind.CONFLICT, one.source, one.path, {"machines": one.machines})
    losses: defaultdict[tuple[str, str, bool], list[str]] = defaultdict(list)
    for one in ledger.lost_elsewhere:
        losses[one.source, one.machines, one.is_cut].append(one.path)
    for (source, machines, is_cut), paths in losses.items():
        facts = {"machines": machines, "is_cut": is_cut}
        yield Finding(FindingKind.LOST_ELSEWHERE, source, paths[0], facts, extent=len(paths))


def note_failure(context: Context, reason: str | None) -> None:
    """Nobody watches an automatic sync, so health tells why it failed, until a sync has gone well."""
    findings = [Finding(FindingKind.SYNC_FAILING, facts={"reason": reason})] if reason else []
    evidence.record(context, f"{_WITNESS}-failure", findings)


def restart_ledger(context: Context) -> None:
    """Have the next sync look at everything."""
    save_ledger(context, msgspec.structs.replace(load_ledger(context), settings=""))


def discard_ledger(context: Context) -> None:
    _file(context).unlink(missing_ok=True)
    evidence.record(context, _WITNESS, ())


def settings_of(context: Context, request: SyncRequest) -> str:
    """Mappings are remembered with the placements, so a run that gives none has the same settings as the last."""
    placements = b""
    with suppress(OSError):
        placements = (context.state_dir / PLACEMENTS_FILE).read_bytes()
    return digest_of(ascii((sorted(request.sources), sorted(request.kinds), context.config, placements)).encode())


def _file(context: Context) -> Path:
    return context.state_dir / "sync.json"
