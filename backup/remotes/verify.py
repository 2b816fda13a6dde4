"""Checking that a remote alone can rebuild the store, and repairing the store from it."""

from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path

import msgspec

from backup import machine as this_machine
from backup.context import Context
from backup.forget.logs import FileRules
from backup.remotes.keys import own_keys
from backup.remotes.reading import RemoteStore, read
from backup.remotes.settings import Remote
from backup.remotes.state import load_notes, save_notes, workspace
from backup.store import DamagedStore, Store, branches, tombstones
from backup.store.branches import Ancestry
from backup.store.git import GitError
from backup.store.repair import repair
from backup.store.rewrite import rewritten
from backup.store.verify import DamagedItem, Verification, verify

_UNSENT = (Ancestry.AHEAD, Ancestry.APART)


class RemoteCheck(msgspec.Struct, frozen=True):
    remote: Verification  # of the store that was rebuilt from it
    behind: tuple[str, ...]  # machines of which the local store has snapshots that the remote lacks
    holds_forgotten: bool
    lost: bool = False  # the local store, or this machine's branch in it, is missing
    repaired: tuple[DamagedItem, ...] = ()
    unrepaired: tuple[DamagedItem, ...] = ()


def verify_remote(
    context: Context, remote: Remote, progress: Callable[[int], None], *, with_repair: bool = False
) -> RemoteCheck:
    with ExitStack() as stack:
        work = stack.enter_context(workspace(context, "verify"))
        rebuilt = stack.enter_context(read(remote.place, own_keys(context), work, remote.plain))
        result = verify(rebuilt.store, progress)
        unread = tuple(DamagedItem("", problem.path, problem.reason, ()) for problem in rebuilt.problems)
        notes = load_notes(context, remote)
        notes.damaged = sorted({*rebuilt.damaged, *(finding.machine for finding in result.damage)})
        save_notes(context, remote, notes)
        own = this_machine.known_id(context)
        check = RemoteCheck(msgspec.structs.replace(result, damage=unread + result.damage), (), False)
        if not Store.exists(context.store_path):
            return msgspec.structs.replace(check, lost=with_repair or own in rebuilt.store.tips())
        store = stack.enter_context(Store.open(context.store_path))
        if with_repair and (before := verify(store, progress).damage):
            _repair_from(context, store, rebuilt, {finding.machine for finding in result.damage}, work)
            after = verify(store, progress).damage
            places = {(finding.machine, finding.where) for finding in after}
            repaired = tuple(finding for finding in before if (finding.machine, finding.where) not in places)
            check = msgspec.structs.replace(check, repaired=repaired, unrepaired=after)
        lost = own in rebuilt.store.tips().keys() - store.tips().keys() and not store.unreadable_refs
        check = msgspec.structs.replace(check, lost=lost)
        check = _compared(check, store, rebuilt.store, work)
        notes.tips = {machine: tip for machine, tip in notes.tips.items() if machine not in check.behind}
        save_notes(context, remote, notes)
        return check


def _repair_from(context: Context, store: Store, rebuilt: RemoteStore, damaged: set[str], work: Path) -> None:
    with store.locked("verify"), branches.scratch(work / "sound", rebuilt.store) as sound:
        # A remote that has not been pushed to since a `forget` must not bring anything back.
        forgotten, is_log = tombstones.of_store(store, store.tips().values()), FileRules(context).is_log
        tips = {machine: tip for machine, tip in rebuilt.store.tips().items() if machine not in damaged}
        repair(store, sound, {machine: rewritten(sound, tip, forgotten, is_log) for machine, tip in tips.items()}, work)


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
