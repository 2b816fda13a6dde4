"""What is new since the last sync. An idle one gets no further than this, so it imports no planner."""

import os
from dataclasses import dataclass, field

from backup.context import Context
from backup.machine import known_id
from backup.store import DamagedStore, Store, StoredItem
from restore.records import Failure, reason_for
from restore.sync.ledger import Ledger, settings_of
from restore.sync.projects import WaitingProject, arrived
from restore.sync.records import ItemRef, SyncRequest


@dataclass(slots=True)
class Changes:
    ledger: Ledger
    tips: dict[str, str]
    is_whole: bool = False  # everything is looked at, so nothing in the ledger holds any more
    items: dict[ItemRef, StoredItem] = field(default_factory=dict)
    retry: list[ItemRef] = field(default_factory=list)
    arrived: list[WaitingProject] = field(default_factory=list)
    problems: list[Failure] = field(default_factory=list)
    unwanted_sources: set[str] = field(default_factory=set)  # with news that the request leaves out

    @property
    def is_idle(self) -> bool:
        return not (self.items or self.retry or self.arrived)

    @property
    def still_waiting(self) -> list[WaitingProject]:
        return [] if self.is_whole else [one for one in self.ledger.waiting if one not in self.arrived]


def find_changes(context: Context, store: Store, request: SyncRequest, ledger: Ledger) -> Changes:
    tips, own = store.tips(), known_id(context)
    changes = Changes(ledger, tips)
    # A `forget` gives every snapshot another id.
    is_rewritten = not all(tips.get(id) == commit or store.has(commit) for id, commit in ledger.examined.items())
    changes.is_whole = is_rewritten or bool(request.maps or request.search)
    changes.is_whole |= ledger.settings != settings_of(context, request)
    if not changes.is_whole:
        made = (refs for path, refs in ledger.for_database.items() if os.path.exists(path))
        changes.retry = [*ledger.retry, *(ref for refs in made for ref in refs)]
        changes.arrived = arrived(context, ledger.waiting) if ledger.waiting else []
    unsettled = {os.path.realpath(one.path) for one in ledger.unsettled}

    def damaged(error: DamagedStore) -> None:
        changes.problems.append(Failure("", error.damage.where, reason_for(error)))

    def matters(machine: str, stored: StoredItem) -> bool:
        """Of this machine's own changes, only a loss or the end of a conflict can call for anything here."""
        item = stored.item
        if machine != own and item.source not in request.sources:
            changes.unwanted_sources.add(item.source)
        if machine != own or not request.wants(item.source, item.kind):
            return request.wants(item.source, item.kind)
        return item.kind.is_text and bool(item.gone or item.shrunk or os.path.realpath(item.location) in unsettled)

    for machine, tip in tips.items() if tips.keys() - {own} else ():
        old = None if changes.is_whole else ledger.examined.get(machine)
        # A look at all that the others have meets everything of this machine's that matters.
        if old == tip or (changes.is_whole and machine == own):
            continue
        try:
            found = store.changed(old, tip, on_damage=damaged)
            changes.items |= {(machine, folder): one for folder, one in found if one and matters(machine, one)}
        except DamagedStore as error:
            damaged(error)
    return changes
