"""Choosing a machine and a snapshot by what the user calls them."""

import re

import msgspec

from backup.context import Context
from backup.errors import HansardError, UsageError
from backup.machine import known_id
from backup.store import DamagedStore, Header, Snapshot, Store
from backup.store.walk import OnDamage, fail
from backup.times import parse_time


class Machine(msgspec.Struct, frozen=True):
    id: str
    tip: Snapshot
    header: Header
    is_this: bool

    @property
    def name(self) -> str:
        return f"{self.header.label} ({self.id[:8]})"


def machines(context: Context, store: Store, on_damage: OnDamage = fail) -> list[Machine]:
    """Every machine in the store: this one first, then the most recently backed up."""
    this, found = known_id(context), []
    for machine, commit in store.tips().items():
        try:
            found.append(Machine(machine, store.snapshot(commit), store.header(commit), machine == this))
        except DamagedStore as error:
            on_damage(error)
    return sorted(found, key=lambda one: (one.is_this, one.tip.time), reverse=True)


def named_machine(among: list[Machine], name: str) -> Machine:
    """By its label or the start of its id."""
    typed = name.strip().lower()
    found = [one for one in among if typed and (one.header.label.lower() == typed or one.id.startswith(typed))]
    if len(found) == 1:
        return found[0]
    problem = f"several machines are called `{name}`" if found else f"the store has no machine `{name}`"
    raise UsageError(
        problem, f"Choose by name or id: {', '.join(one.name for one in found or among) or 'it has none'}."
    )


def one_machine(context: Context, store: Store, name: str | None) -> Machine:
    """The named machine, else this one, else the one that was backed up last."""
    if not (among := machines(context, store)):
        raise HansardError(f"{store.path} has no snapshot yet", "Run `hansard backup` first.")
    return named_machine(among, name) if name else among[0]


def snapshot_at(store: Store, tip: str, at: str | None) -> Snapshot:
    """The snapshot with this number or id, or the last one taken by this time. By default, the newest."""
    typed = (at or "latest").strip().lower()
    if typed == "latest":
        return store.snapshot(tip)
    is_number, is_id = re.fullmatch(r"#?(\d{1,6})", typed), re.fullmatch(r"[0-9a-f]{7,40}", typed)
    for snapshot in store.snapshots(tip) if is_number or is_id else ():
        if snapshot.number == int(is_number[1]) if is_number else snapshot.commit.startswith(typed):
            return snapshot
    hint = "`hansard snapshots` lists them."
    if is_number or (is_id and not re.fullmatch(r"\d{8}", typed)):
        raise UsageError(f"there is no snapshot {typed}", hint)
    moment = parse_time(typed, end=True)
    for snapshot in store.snapshots(tip):
        if snapshot.time <= moment:
            return snapshot
    raise UsageError(f"there is no snapshot as old as {moment.astimezone():%Y-%m-%d %H:%M}", hint)
