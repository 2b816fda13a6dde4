"""Choosing a machine, sources and a snapshot by what the user calls them."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence

import msgspec

from backup.context import Context
from backup.errors import HansardError, Remedy, UsageError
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


def machine_id(labels: Mapping[str, str], name: str) -> str:
    """The one machine that has this label, or whose id starts with it, in any letter case. `labels` is by id."""
    typed = name.strip().lower()
    found = [id for id, label in labels.items() if typed and (label.lower() == typed or id.startswith(typed))]
    if len(found) == 1:
        return found[0]
    problem = f"several machines are called `{name}`" if found else f"the store has no machine `{name}`"
    known = ", ".join(sorted(f"{labels[id]} ({id[:8]})" for id in found or labels))
    raise UsageError(problem, f"Choose by name or id: {known or 'it has none'}.")


def named_machine(among: list[Machine], name: str) -> Machine:
    id = machine_id({one.id: one.header.label for one in among}, name)
    return next(one for one in among if one.id == id)


def named_sources(context: Context, names: Sequence[str], stored: Iterable[str]) -> tuple[str, ...]:
    """The ids for what was typed. A source that is `stored` counts even if it is not declared on this machine."""
    if not names or set(names) <= set(stored := list(stored)):
        return tuple(names)
    from backup.sources import all_sources, source_ids

    return tuple(source_ids(names, dict.fromkeys([*all_sources(context), *stored])))


def stored_sources(context: Context, store: Store) -> Iterator[str]:
    for machine in machines(context, store, on_damage=lambda error: None):
        yield from (root.source for root in machine.header.roots)


def one_machine(context: Context, store: Store, name: str | None) -> Machine:
    """The named machine, else this one, else the one that was backed up last."""
    if not (among := machines(context, store)):
        raise HansardError(f"{store.path} has no snapshot yet", remedy=Remedy.BACK_UP_FIRST)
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
    if is_number or (is_id and not re.fullmatch(r"\d{8}", typed)):
        raise UsageError(f"there is no snapshot {typed}", remedy=Remedy.LIST_SNAPSHOTS)
    moment = parse_time(typed, end=True)
    for snapshot in store.snapshots(tip):
        if snapshot.time <= moment:
            return snapshot
    raise UsageError(
        f"there is no snapshot as old as {moment.astimezone():%Y-%m-%d %H:%M}", remedy=Remedy.LIST_SNAPSHOTS
    )
