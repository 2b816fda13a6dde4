"""The ids under which this home synced before it lost its state folder, and with it its id.

What such a branch holds is this machine's own past, so the files here come after it. The note lies in the store's
folder, which outlives the state folder, and is never pushed.
"""

import msgspec

from backup.context import Context
from backup.files import load_state, save_state
from backup.machine import known_id, label
from backup.store import Store, branches

_FILE = "synced-as.json"


class _Note(msgspec.Struct, frozen=True):
    machine: str
    home: str
    label: str
    former: dict[str, int] = {}  # each with the number of its last snapshot


def former_ids(context: Context, store: Store, tips: dict[str, str], *, remember: bool) -> set[str]:
    now = _Note(known_id(context) or "", str(context.home), label())
    before = load_state(context.store_path / _FILE, _Note)
    # A store that was copied to another machine brings its note along.
    if before and (before.home, before.label) == (now.home, now.label):
        former = dict(before.former)
        if before.machine != now.machine and _was_abandoned(store, tips.get(before.machine), tips.get(now.machine)):
            former[before.machine] = store.snapshot(tips[before.machine]).number
        now = msgspec.structs.replace(now, former=former)
    if remember and now.machine and now != before:
        save_state(context.store_path / _FILE, now)
    # A branch that has grown since belongs to a machine that is still at work.
    return {id for id, last in now.former.items() if id in tips and store.snapshot(tips[id]).number == last}


def _was_abandoned(store: Store, old: str | None, new: str | None) -> bool:
    """False for a cloned disk, which takes its snapshots along to its new id and leaves the old one to its twin."""
    if not old or not new:
        return bool(old)
    first_of_old, first_of_new = (list(store.snapshots(tip))[-1] for tip in (old, new))
    return branches.stamp(first_of_old) != branches.stamp(first_of_new)
