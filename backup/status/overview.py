"""Whether the user is safe, by a look at the store, the agents' folders and the disk. It uses no network."""

import shutil
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from itertools import takewhile

import msgspec

from backup.agents.enabled import installed_roots
from backup.context import Context
from backup.errors import HansardError
from backup.machine import known_id
from backup.remotes.growth import large_remotes
from backup.remotes.keys import key_needs_export, own_keys
from backup.remotes.state import remote_states
from backup.snapshots import Machine, machines
from backup.sources import agent_sources, enabled_sources
from backup.status import evidence, last_run
from backup.status.findings import Finding, FindingKind
from backup.status.health import Health, health_from
from backup.status.inventory import Inventory, take_inventory
from backup.status.losses import check_losses
from backup.status.restarts import check_restarts
from backup.status.store_check import check_store, damage_finding
from backup.store import DamagedStore, Store, tombstones
from backup.store.branches import stamp
from backup.store.upkeep import size_on_disk
from backup.store.walk import OnDamage

# Less than this is too little for the smallest snapshot and the notes on it.
_MIN_FREE_BYTES = 256 << 10


class Overview(msgspec.Struct, frozen=True):
    health: Health
    last_run: last_run.LastRun
    machine: Machine | None  # this one, if it has a snapshot
    others: tuple[Machine, ...]
    inventory: Inventory
    store_bytes: int
    damage: tuple[DamagedStore, ...]  # what kept the inventory from being whole


def overview(
    context: Context, inventory_of: Callable[[Store, Machine, OnDamage], Inventory] = take_inventory
) -> Overview:
    """Taking the inventory reads every item, so a caller that asks often passes its own cache of them."""
    # First, or a backup that ends meanwhile would seem to be missing from the store.
    run = last_run.load(context)
    this, found, held, tips = None, [], Inventory(), {}
    damage: list[DamagedStore] = []
    findings: list[Finding] = []
    if Store.exists(context.store_path):
        with Store.open(context.store_path) as store:
            tips, found = store.tips(), machines(context, store, damage.append)
            if this := next((machine for machine in found if machine.is_this), None):
                held = inventory_of(store, this, damage.append)
            findings += check_store(context, store)
            check_restarts(context, store)
            findings += _missing_snapshots(context, run, store, this) if not damage else ()
        findings += check_losses(context, this, held.items)
    others = tuple(machine for machine in found if not machine.is_this)
    findings += (damage_finding(error.damage) for error in damage)
    if this is None and not damage and (others or run.snapshot != 0):
        findings.append(Finding(FindingKind.NOT_BACKED_UP, facts={"has_others": bool(others)}))
    if (context.store_path / tombstones.UNFINISHED).exists():
        findings.append(Finding(FindingKind.FORGETTING))
    was_wiped = any(finding.kind is FindingKind.WIPED for finding in findings)
    findings += _of_agents(context, expects_one=this is not None and not was_wiped)
    findings += (*_full_disks(context), *_of_remotes(context, tips), *evidence.all_recorded(context))
    health = health_from(context, findings, tips)
    return Overview(health, run, this, others, held, size_on_disk(context.store_path), tuple(damage))


def _missing_snapshots(
    context: Context, run: last_run.LastRun, store: Store, this: Machine | None
) -> Iterator[Finding]:
    """The store may have lost this machine's branch, or have been replaced by an older copy or another store."""
    if known_id(context) and run.is_ahead_of(kept := this.tip.number if this else 0):
        yield Finding(FindingKind.SNAPSHOTS_MISSING, facts={"kept": kept, "has_remote": bool(context.config.remotes)})
    elif this and run.stamp:
        with suppress(DamagedStore):  # among the findings already
            snapshots = takewhile(lambda one: one.number >= (run.snapshot or 0), store.snapshots(this.tip.commit))
            if run.stamp not in map(stamp, snapshots):
                yield Finding(FindingKind.SNAPSHOTS_MISSING, facts={"is_another": True})


def _of_agents(context: Context, *, expects_one: bool) -> Iterator[Finding]:
    enabled = enabled_sources(context)
    installed = [id for id, source in agent_sources(context).items() if installed_roots(context, source)]
    yield from (Finding(FindingKind.AGENT_OFF, id) for id in installed if id not in enabled)
    if not any(id in enabled for id in installed) and (installed or expects_one):
        yield Finding(FindingKind.NO_AGENTS, facts={"all_off": bool(installed) or not context.config.sources})


def _full_disks(context: Context) -> Iterator[Finding]:
    for folder in (context.store_path, context.state_dir):
        with suppress(OSError):
            usage = shutil.disk_usage(folder)
            # Some network and user-space file systems report no size at all.
            if usage.total and usage.free < _MIN_FREE_BYTES:
                yield Finding(FindingKind.DISK_FULL, path=str(folder))
                return


def _of_remotes(context: Context, tips: Mapping[str, str]) -> Iterator[Finding]:
    try:
        states = remote_states(context, tips)
    except HansardError:  # this is reported as a failing push
        return
    yield from (Finding(FindingKind.UNAGREED, state.remote.name) for state in states if state.unagreed)
    for state in (state for state in states if state.holds_forgotten):
        yield Finding(FindingKind.NOT_FORGOTTEN, state.remote.name, facts={"advice": state.last_hint})
    yield from large_remotes(context, (state.remote for state in states))
    if encrypted := next((state.remote for state in states if not state.remote.plain), None):
        is_missing = not own_keys(context)
        if is_missing or key_needs_export(context):
            facts = {"missing": is_missing, "remote": encrypted.name, "location": encrypted.shown}
            yield Finding(FindingKind.KEY_AT_RISK, facts=facts)
