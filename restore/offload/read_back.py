"""Proving that a store gives back exactly the files that are about to go."""

from collections.abc import Callable, Sequence
from functools import partial

from backup.errors import message_of
from backup.store import Store, StoredItem
from restore.files.content import Comparison, compare, of_file
from restore.offload.on_disk import state_of
from restore.offload.records import Candidate, WhyLeft, going

Progress = Callable[[int, int], None]


def read_back(store: Store, machine: str, candidates: Sequence[Candidate], why: WhyLeft, progress: Progress) -> None:
    """Leave, for this reason, each conversation of which the machine's newest snapshot lacks a byte.

    `store` is the local one, or one that was rebuilt from a remote. Raises DamagedStore.
    """
    tip, done, total = store.tips().get(machine), 0, sum(one.size for one in going(candidates))
    for candidate in going(candidates):
        for file in candidate.files:
            location = file.item.location
            try:
                # The state comes first, so that a change during the comparison shows before the removal.
                state = candidate.read_back.setdefault(location, state_of(location))
                if not _is_equal(store, store.item(tip, file.folder) if tip else None, location):
                    candidate.leave(why if state == state_of(location) else WhyLeft.CHANGED, location)
            except OSError as error:
                candidate.leave(WhyLeft.ERROR, message_of(error))
            progress(done := done + file.item.size, total)


def _is_equal(store: Store, stored: StoredItem | None, location: str) -> bool:
    return stored is not None and compare(partial(store.blocks, stored), of_file(location))[0] is Comparison.SAME
