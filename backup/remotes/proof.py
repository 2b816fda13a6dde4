"""Proving that a remote alone can rebuild the store, and mending the store from it."""

from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path

import msgspec

from backup import machine as this_machine
from backup.context import Context
from backup.forget.logs import Rules
from backup.remotes.keys import own_keys
from backup.remotes.reading import Found, read
from backup.remotes.settings import Remote
from backup.remotes.state import load_notes, save_notes
from backup.remotes.workspace import workspace
from backup.store import DamagedStore, Store, branches, tombstones
from backup.store.branches import Ancestry
from backup.store.git import GitError
from backup.store.repair import repair
from backup.store.rewrite import rewritten
from backup.store.verify import DamagedItem, Verification, verify

_UNSENT = (Ancestry.AHEAD, Ancestry.APART)


class Proof(msgspec.Struct, frozen=True):
    remote: Verification  # of the store that was rebuilt from it
    behind: tuple[str, ...]  # machines of which the local store has snapshots that the remote lacks
    holds_forgotten: bool
    lost: bool = False  # the local store, or this machine's branch in it, is missing
    mended: tuple[DamagedItem, ...] = ()
    unmended: tuple[DamagedItem, ...] = ()


def prove(context: Context, remote: Remote, progress: Callable[[int], None], *, mending: bool = False) -> Proof:
    with ExitStack() as stack:
        work = stack.enter_context(workspace(context, "verify"))
        found = stack.enter_context(read(remote.place, own_keys(context), work, remote.plain))
        checked = verify(found.store, progress)
        unread = tuple(DamagedItem("", problem.path, problem.reason, ()) for problem in found.problems)
        notes = load_notes(context, remote)
        notes.damaged = sorted({*found.damaged, *(finding.machine for finding in checked.damage)})
        save_notes(context, remote, notes)
        own = this_machine.known_id(context)
        proof = Proof(msgspec.structs.replace(checked, damage=unread + checked.damage), (), False)
        if not Store.exists(context.store_path):
            return msgspec.structs.replace(proof, lost=mending or own in found.store.tips())
        store = stack.enter_context(Store.open(context.store_path))
        if mending and (before := verify(store, progress).damage):
            _mend(context, store, found, {finding.machine for finding in checked.damage}, work)
            after = verify(store, progress).damage
            places = {(finding.machine, finding.where) for finding in after}
            mended = tuple(finding for finding in before if (finding.machine, finding.where) not in places)
            proof = msgspec.structs.replace(proof, mended=mended, unmended=after)
        lost = own in found.store.tips().keys() - store.tips().keys() and not store.unreadable_refs
        proof = msgspec.structs.replace(proof, lost=lost)
        proof = _compared(proof, store, found.store, work)
        notes.tips = {machine: tip for machine, tip in notes.tips.items() if machine not in proof.behind}
        save_notes(context, remote, notes)
        return proof


def _mend(context: Context, store: Store, found: Found, spoilt: set[str], work: Path) -> None:
    with store.locked("verify"), branches.scratch(work / "sound", found.store) as sound:
        # A remote that has not been pushed to since a `forget` must not bring anything back.
        forgotten, is_log = tombstones.of_store(store, store.tips().values()), Rules(context).is_log
        tips = {machine: tip for machine, tip in found.store.tips().items() if machine not in spoilt}
        repair(store, sound, {machine: rewritten(sound, tip, forgotten, is_log) for machine, tip in tips.items()}, work)


def _compared(proof: Proof, store: Store, rebuilt: Store, work: Path) -> Proof:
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
    return msgspec.structs.replace(proof, behind=tuple(behind), holds_forgotten=holds_forgotten)
