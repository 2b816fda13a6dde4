"""Putting a version of a memory back, after showing what that changes."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from starlette.responses import Response

from backup.errors import UsageError
from backup.store import Store
from hansard.put_back import PutBack, plan_put_back
from hansard.web.pages.memories import MemoryRow, entry_of
from hansard.web.pages.memory import changes, history_of, last_good
from hansard.web.rendering import capital, link
from hansard.web.state import Flash
from hansard.web.visit import Visit
from hansard.wording.restore import reason_text
from hansard.wording.text import tilde
from memory.versions import pick_version
from restore.apply import apply_restore
from restore.records import RestoreReport


class Proposal(NamedTuple):
    entry: MemoryRow
    other_machine: str | None  # the name of the one whose memory this is, unless it is this machine's
    put_back: PutBack

    @property
    def seal(self) -> str:
        """Of all that the preview rests on."""
        parts = self.put_back.path.encode(errors="replace"), self.put_back.now, self.put_back.stored
        return hashlib.sha256(b"".join(hashlib.sha256(part).digest() for part in parts)).hexdigest()


def show(visit: Visit) -> Response:
    with _proposed(visit) as proposal:
        return visit.page(
            "put_back.html",
            proposal=proposal,
            address=_address(visit),
            changes=changes(proposal.put_back.now, proposal.put_back.stored),
            obstacles=_obstacles(proposal.put_back.report),
        )


def apply(visit: Visit) -> Response:
    with visit.app_state.changing, _proposed(visit) as proposal:
        number, path = proposal.put_back.version.number, tilde(proposal.put_back.path)
        if visit.text("seal") != proposal.seal or not proposal.put_back.report.changes:
            flash = Flash("warn", f"{path} has changed since the preview, so nothing was written. Here is a new one.")
            return visit.changed(link(f"{_address(visit)}/put-back", version=number), flash)
        report = apply_restore(proposal.put_back.plan)
    origin = f" from {proposal.other_machine}" if proposal.other_machine else ""
    flash = Flash("good", f"Put version {number}{origin} back in {path}. `hansard restore --undo` takes it back.")
    if not report.complete:
        flash = Flash("bad", f"Version {number} could not be put back.", _obstacles(report))
    return visit.changed(link(_address(visit), version=number), flash)


@contextmanager
def _proposed(visit: Visit) -> Iterator[Proposal]:
    _, entry = entry_of(visit)
    if entry.stored is None:
        raise UsageError("this memory is kept in a database", "`hansard restore` brings it back with its conversation.")
    with Store.open(visit.context.store_path) as store:
        versions, number = history_of(visit.app_state, store, entry.stored), visit.number("version")
        version = (last_good(versions) if number is None else None) or pick_version(versions, number)
        machine = entry.stored.machine
        yield Proposal(
            entry, None if machine.is_this else machine.name, plan_put_back(visit.context, store, entry.stored, version)
        )


def _address(visit: Visit) -> str:
    return str(visit.request.scope["raw_path"].decode("latin-1").removesuffix("/put-back"))


def _obstacles(report: RestoreReport) -> tuple[str, ...]:
    if report.complete:
        return ()
    waiting = [f"{tilde(project.path)} is not here. Put the project back first." for project in report.waiting]
    reasons = [problem.reason for problem in report.problems] + [step.reason for step in report.steps if step.reason]
    return tuple(waiting or dict.fromkeys(f"{capital(reason_text(reason))}." for reason in reasons))
