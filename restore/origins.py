"""Choosing the machines and snapshots that a restore reads."""

from collections.abc import Collection, Sequence

from msgspec.structs import replace

from backup.context import Context
from backup.errors import HansardError, Problem, UsageError
from backup.snapshots import Machine, machines, named_machine, snapshot_at
from backup.store import DamagedStore, Store
from restore.entry import Origin
from restore.records import RestoreRequest


def choose_origins(
    context: Context, store: Store, request: RestoreRequest, also: Collection[str], problems: list[Problem]
) -> tuple[list[Origin], list[Machine]]:
    """The origins to read, newest first, and the other machines. `also` names some to read beside this one."""

    def note(error: DamagedStore) -> None:
        problems.append(Problem("", error.damage.where, f"the store is damaged: {error.damage.reason}"))

    everyone = machines(context, store, note)
    problems += (Problem("", name, "this branch of the store cannot be read") for name in store.unreadable_refs)
    if not everyone:
        cause = f"{problems[0].path}: {problems[0].reason}" if problems else f"{store.path} has no snapshot yet"
        raise HansardError(cause, "Nothing was changed. Name another store with --from.")
    if request.machine is not None:
        chosen, also = [named_machine(everyone, request.machine)], ()
    elif request.all_machines or not everyone[0].is_this:
        chosen, also = everyone, ()
    else:
        chosen = [machine for machine in everyone if machine.is_this or machine.id in also]
    others = [machine for machine in everyone if machine not in chosen or machine.id in also]
    origins = []
    for machine in chosen if request.at is None else _as_of(store, chosen, request.at):
        items = list(store.items(machine.tip.commit, sources=request.sources, on_damage=note))
        origins.append(Origin(store, machine.id, machine.tip, machine.header, not machine.is_this, items))
        origins[-1].only_arrivals = machine.id in also and not machine.is_this
    return sorted(origins, key=lambda origin: origin.snapshot.time, reverse=True), others


def holding_more(
    store: Store, others: Sequence[Machine], chosen: Sequence[Origin], sources: Collection[str]
) -> tuple[Machine, ...]:
    """The machines with a conversation that the chosen ones lack."""
    known = {(stored.item.source, stored.item.conversation) for origin in chosen for stored in origin.items}

    def holds_more(machine: Machine) -> bool:
        items = (stored.item for stored in store.items(machine.tip.commit, sources=sources, on_damage=lambda _: None))
        return any(item.conversation and (item.source, item.conversation) not in known for item in items)

    return tuple(filter(holds_more, others))


def described(origin: Origin) -> Machine:
    return Machine(origin.machine, origin.snapshot, origin.header, not origin.foreign)


def _as_of(store: Store, among: Sequence[Machine], at: str) -> list[Machine]:
    """Those that have such a snapshot."""
    found, refusals = [], []
    for machine in among:
        try:
            snapshot = snapshot_at(store, machine.tip.commit, at)
            found.append(replace(machine, tip=snapshot, header=store.header(snapshot.commit)))
        except UsageError as refusal:
            refusals.append(refusal)
    if not found:
        raise refusals[0]
    return found
