"""One process at a time does a step. Whoever finds it busy leaves a request, which that process serves too."""

import hashlib
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

from backup.context import Context
from backup.files import load_state, save_state, to_json
from backup.schedule.environment import Variables
from backup.schedule.job import folder
from backup.store.lock import StoreBusy, locked
from backup.system import remove_file


def queued_runs(context: Context, step: str, request: Variables, wait: float = 0) -> Iterator[Variables]:
    """Leave a request, then yield each that is waiting, under the step's lock. Equal requests count as one.

    With `wait`, this process waits that long to serve its own request, and only then leaves it to another.
    """
    place = folder(context) / step
    place.mkdir(parents=True, exist_ok=True, mode=0o700)
    own = place / f"{hashlib.sha256(to_json(request)).hexdigest()[:16]}.request"
    save_state(own, request)
    # Checked again after unlocking: a request may come between the last look and the unlock.
    while wait or _waiting(place):
        with ExitStack() as stack:
            try:
                stack.enter_context(locked(place / "lock", step, wait))
            except StoreBusy:
                return
            if wait:
                save_state(own, request)
                wait = 0
            while requests := _waiting(place):
                found = load_state(requests[0], Variables)
                # Before the work, so that an equal request which comes during it gets a turn of its own.
                remove_file(requests[0])
                yield found or request


def _waiting(place: Path) -> list[Path]:
    return sorted(place.glob("*.request"))
