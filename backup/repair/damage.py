"""What is known of damage to the store and the remotes, kept as findings until a check shows that it is gone."""

from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from backup.context import Context
from backup.errors import Problem
from backup.files import load_state, save_state
from backup.status import evidence
from backup.status.findings import Finding, FindingKind
from backup.store import Damage

if TYPE_CHECKING:
    from backup.store.verify import DamagedItem

_STORE, _SET_ASIDE, _BACKUP_NEEDED = "store-damage", "set-aside", "backup-needed"
_REPAIRABLE = (FindingKind.STORE_DAMAGED, FindingKind.EARLIER_DAMAGED, FindingKind.PACK_DAMAGED)
_MAX_KEPT = 200  # a lost pack can touch every item


class FailedRepair(msgspec.Struct, frozen=True):
    """A repair reads the whole store, so it is not tried again until there is a reason to hope."""

    time: datetime
    findings: frozenset[str]  # the ids of those that it knew of
    waiting_for: tuple[str, ...]  # the remotes that it could not reach


def known_damage(context: Context) -> list[Finding]:
    return [one for one in evidence.all_recorded(context) if one.kind in _REPAIRABLE]


def note_damage(context: Context, met: Iterable[Damage]) -> None:
    """Add what a command has run into. Until a full check says otherwise, a restore is taken to meet it too."""
    new = [Finding(FindingKind.STORE_DAMAGED, path=one.where, facts={"reason": one.reason}) for one in met]
    if new:
        known = evidence.recorded(context, _STORE)
        places = {one.path: one for one in (*new, *known)}
        evidence.record(context, _STORE, list(places.values())[:_MAX_KEPT])


def note_verified(context: Context, damage: Iterable["DamagedItem"], newest: Mapping[str, int]) -> None:
    """Replace what is known by the result of a full check. `newest` has each machine's last snapshot number."""
    findings = []
    for one in damage:
        in_newest = one.machine not in newest or newest[one.machine] in one.snapshots
        kind = FindingKind.STORE_DAMAGED if in_newest else FindingKind.EARLIER_DAMAGED
        findings.append(Finding(kind, path=one.where, facts={"reason": one.reason}))
    findings.sort(key=lambda one: one.kind is not FindingKind.STORE_DAMAGED)
    evidence.record(context, _STORE, list({one.id: one for one in findings}.values())[:_MAX_KEPT])


def note_set_aside(context: Context, lost: Collection["DamagedItem"]) -> None:
    now = int(datetime.now(UTC).timestamp())
    new = [Finding(FindingKind.SET_ASIDE, path=one.where, facts={"reason": one.reason}, episode=now) for one in lost]
    places = {one.path: one for one in (*evidence.recorded(context, _SET_ASIDE), *new)}
    evidence.record(context, _SET_ASIDE, list(places.values())[-_MAX_KEPT:])
    if lost:
        # The user may accept the loss, but the newest snapshot may also lack what an agent still has.
        evidence.record(context, _BACKUP_NEEDED, [Finding(FindingKind.BACKUP_NEEDED)])


def note_backed_up(context: Context) -> None:
    """After a backup of everything."""
    evidence.record(context, _BACKUP_NEEDED, ())


def failed_repair(context: Context) -> FailedRepair | None:
    return load_state(context.state_dir / "failed-repair.json", FailedRepair)


def note_repair(context: Context, failed: FailedRepair | None) -> None:
    with suppress(OSError):
        if failed:
            save_state(context.state_dir / "failed-repair.json", failed)
        else:
            (context.state_dir / "failed-repair.json").unlink()


def stale_index_marker(context: Context) -> Path:
    """While this file exists, the index may lack what a repair brought back, or hold what it set aside."""
    return context.cache_dir / "index-predates-repair"


def remote_damage(context: Context, remote: str) -> list[Problem]:
    """Each has as its source the machine whose snapshots it touches, if any."""
    found = (one for one in evidence.recorded(context, f"remote-{remote}") if one.path)
    return [Problem(one.facts.get("machine", ""), one.path, one.facts.get("reason", "")) for one in found]


def note_remote_damage(context: Context, remote: str, problems: Iterable[Problem]) -> None:
    """Replace what is known of a remote that could be reached."""
    from backup.remotes.settings import find_remote
    from backup.remotes.way_out import way_out_facts

    findings, configured = [], find_remote(context, remote)
    for one in list(dict.fromkeys(problems))[:_MAX_KEPT]:
        facts = {"reason": one.reason, "machine": one.source}
        facts |= way_out_facts(context, configured, one) if configured else {}
        findings.append(Finding(FindingKind.REMOTE_DAMAGED, remote, one.path, facts))
    evidence.record(context, f"remote-{remote}", findings)


def note_remote_missing(context: Context, remote: str, reason: str, location: str, *, plain: bool) -> None:
    known = (one for one in evidence.recorded(context, f"remote-{remote}") if one.path)
    facts = {"reason": reason, "location": location, "plain": plain}
    evidence.record(context, f"remote-{remote}", [Finding(FindingKind.REMOTE_MISSING, remote, facts=facts), *known])
