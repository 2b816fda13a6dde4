"""Bringing recorded findings up to date, without looking at everything."""

from collections.abc import Collection

from backup.context import Context
from backup.snapshots import machines
from backup.status.losses import check_losses
from backup.status.restarts import check_restarts
from backup.status.store_check import check_store
from backup.store import DamagedStore, Store


def recheck(context: Context, sources: Collection[str] = (), *, of_store: bool = False) -> None:
    """Look again for the losses of `sources`, and at the store. Raises HansardError if it cannot be opened."""
    damage: list[DamagedStore] = []
    with Store.open(context.store_path) as store:
        if sources:
            this = next((one for one in machines(context, store, damage.append) if one.is_this), None)
            held = store.items(this.tip.commit, sources=sources, on_damage=damage.append) if this else ()
            check_losses(context, this, (stored.item for stored in held), sources)
        if of_store or damage:
            check_store(context, store)
            check_restarts(context, store)
