"""Checking that a remote alone can rebuild the store, and repairing the store from it."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from datetime import UTC, datetime
from pathlib import Path

import msgspec

from backup import machine as this_machine
from backup.context import Context
from backup.errors import Problem
from backup.remotes.connect import CannotBeFetched, NothingThere
from backup.remotes.keys import own_keys
from backup.remotes.reading import RemoteStore, read
from backup.remotes.settings import Remote
from backup.remotes.state import RemoteNotes, in_every_branch, load_notes, mark_damaged, save_notes, workspace
from backup.repair import damage, rounds
from backup.repair.report import RepairReport
from backup.repair.run import repair_in
from backup.store import DamagedStore, Store, branches, tombstones
from backup.store.branches import Ancestry
from backup.store.git import GitError
from backup.store.missing import readable_history
from backup.store.verify import DamagedItem, Verification, verify

_UNSENT = (Ancestry.AHEAD, Ancestry.APART)


class RemoteCheck(msgspec.Struct, frozen=True):
    remote: Verification  # of the store that was rebuilt from it
    behind: tuple[str, ...]  # machines of which the local store has snapshots that the remote lacks
    holds_forgotten: bool
    lost: bool = False  # the local store, or this machine's branch in it, is missing
    repair: RepairReport | None = None  # of the local store


def verify_remote(
    context: Context, remote: Remote, progress: Callable[[int], None], *, with_repair: bool = False
) -> RemoteCheck:
    with ExitStack() as stack:
        work, started = stack.enter_context(workspace(context, "verify")), datetime.now(UTC)
        try:
            rebuilt = stack.enter_context(read(remote.place, own_keys(context), work, remote.plain))
        except NothingThere as error:
            damage.note_remote_missing(context, remote.name, error.message, remote.shown, plain=remote.plain)
            raise
        except CannotBeFetched as error:
            mark_damaged(context, remote, in_every_branch(context, remote, remote.shown, error.message))
            raise
        result = verify(rebuilt.store, progress)
        found = [*rebuilt.problems, *(Problem(one.machine, one.where, one.reason) for one in result.damage)]
        notes = load_notes(context, remote)
        notes.damaged = sorted({*rebuilt.damaged, *(finding.machine for finding in result.damage)})
        save_notes(context, remote, notes)
        damage.note_remote_damage(context, remote.name, found)
        rounds.note_checked(context, remote.name, started)
        own = this_machine.known_id(context)
        unread = tuple(DamagedItem("", problem.path, problem.reason, ()) for problem in rebuilt.problems)
        check = RemoteCheck(msgspec.structs.replace(result, damage=unread + result.damage), (), False)
        if not Store.exists(context.store_path):
            return msgspec.structs.replace(check, lost=with_repair or own in rebuilt.store.tips())
        store = stack.enter_context(Store.open(context.store_path))
        if with_repair:
            report = repair_in(context, store, work, {remote.name: rebuilt}, progress)
            check, own = msgspec.structs.replace(check, repair=report), this_machine.known_id(context)
        lost = own in rebuilt.store.tips().keys() - store.tips().keys() and not store.unreadable_refs
        check = _compared(msgspec.structs.replace(check, lost=lost), store, rebuilt.store, work)
        reason = "snapshots that were pushed are no longer there"
        found += (Problem(one, f"machines/{one}", reason) for one in _shortened(notes, rebuilt))
        damage.note_remote_damage(context, remote.name, found)
        notes.tips = {machine: tip for machine, tip in notes.tips.items() if machine not in check.behind}
        save_notes(context, remote, notes)
        return check


def _shortened(notes: RemoteNotes, rebuilt: RemoteStore) -> Iterator[str]:
    """The machines of which a remote has fewer snapshots than it was sent, with no damage to show for it."""
    tips = rebuilt.store.tips()
    for machine, (_, stamp) in notes.sent.items():
        history = readable_history(rebuilt.store, tips.get(machine))
        is_shorter = (history[0].number if history else 0) < branches.number_in(stamp)
        if is_shorter and machine in notes.tips and machine not in notes.damaged:
            yield machine


def _compared(check: RemoteCheck, store: Store, rebuilt: Store, work: Path) -> RemoteCheck:
    ours, theirs = store.tips(), rebuilt.tips()
    forgotten = tombstones.of_store(store, ours.values())
    behind, holds_forgotten = [], False
    with branches.scratch(work / "both", rebuilt, store) as both:
        for machine in sorted(ours.keys() | theirs.keys()):
            with suppress(DamagedStore, GitError):  # one side's own check reports that
                if machine not in theirs:
                    behind.append(machine)
                    continue
                holds_forgotten |= not forgotten <= tombstones.of_branch(rebuilt, theirs[machine])
                if machine in ours and branches.relation(both, ours[machine], theirs[machine]) in _UNSENT:
                    behind.append(machine)
    return msgspec.structs.replace(check, behind=tuple(behind), holds_forgotten=holds_forgotten)
