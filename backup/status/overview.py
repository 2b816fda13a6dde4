"""Whether the user is safe: the facts behind `status` and the app's first page."""

from collections.abc import Callable

import msgspec

from backup.agents.enabled import installed_roots
from backup.context import Context
from backup.snapshots import Machine, machines
from backup.sources import agent_sources, enabled_sources
from backup.status import last_run
from backup.status.inventory import Inventory, take_inventory
from backup.store import Store, tombstones
from backup.store.upkeep import size_on_disk
from backup.store.walk import OnDamage


class Overview(msgspec.Struct, frozen=True):
    last_run: last_run.LastRun
    machine: Machine | None  # this one, if it has a snapshot
    others: tuple[Machine, ...]
    inventory: Inventory
    store_bytes: int
    disabled: tuple[str, ...]  # sources that are installed and not followed
    forgetting: bool = False  # a `forget` has begun and not ended


def overview(
    context: Context,
    on_damage: OnDamage,
    inventory_of: Callable[[Store, Machine, OnDamage], Inventory] = take_inventory,
) -> Overview:
    """Taking the inventory reads every item, so a caller that asks often passes its own cache of them."""
    this, found, held = None, [], Inventory((), (), ())
    if Store.exists(context.store_path):
        with Store.open(context.store_path) as store:
            found = machines(context, store, on_damage)
            if this := next((machine for machine in found if machine.is_this), None):
                held = inventory_of(store, this, on_damage)
    enabled = enabled_sources(context)
    off = (
        name for name, one in agent_sources(context).items() if name not in enabled and installed_roots(context, one)
    )
    others = tuple(machine for machine in found if not machine.is_this)
    forgetting = (context.store_path / tombstones.UNFINISHED).exists()
    stored = size_on_disk(context.store_path)
    return Overview(last_run.load(context), this, others, held, stored, tuple(off), forgetting)
