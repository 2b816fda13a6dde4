"""Repairing the store: from its own packs, then from the agents' live files, then from each remote.

What none of them has is set aside. Each step only adds to the store or moves a branch at once, and the findings are
cleared last, so a repair that is killed loses nothing and the next one finishes it.
"""

import sys
from collections.abc import Callable, Mapping
from contextlib import ExitStack, suppress
from datetime import UTC, datetime
from pathlib import Path

from backup import machine as this_machine
from backup.agents.roots import candidate_roots
from backup.capture.catalog import Catalog
from backup.context import Context
from backup.forget import apply
from backup.remotes.reading import RemoteStore
from backup.remotes.state import workspace
from backup.repair import damage, forgotten
from backup.repair.checks import record_result, verify_store
from backup.repair.live import LiveCopies
from backup.repair.remote_copies import RemoteCopies
from backup.repair.report import RepairReport
from backup.sources import all_sources
from backup.status.store_check import check_store
from backup.store import FORMAT, DamagedStore, Header, Store, StoredRoot, layout, packs, repair, tombstones
from backup.store.missing import Reach, add_blobs, blob_id, readable_history, recovered_history, take_from
from backup.store.set_aside import SetAside, orphaned_items, with_lost_tip
from backup.store.store import DEFAULT_WAIT
from backup.store.verify import DamagedItem, verify
from backup.store.walk import differing_folders, fail


def repair_store(
    context: Context,
    progress: Callable[[int], None] = lambda size: None,
    *,
    wait: float = DEFAULT_WAIT,
    must_push: bool = False,
) -> RepairReport:
    """With `must_push`, this machine's history ends up whole even if that means not waiting for a remote."""
    with workspace(context, "repair") as work, Store.open(context.store_path) as store:
        return repair_in(context, store, work, {}, progress, wait=wait, must_push=must_push)


def repair_in(
    context: Context,
    store: Store,
    work: Path,
    rebuilt: Mapping[str, RemoteStore],
    progress: Callable[[int], None],
    *,
    wait: float = DEFAULT_WAIT,
    must_push: bool = False,
) -> RepairReport:
    """For a caller that holds the workspace. `rebuilt` has the remotes that it has read already, by name."""
    with store.locked("repair", wait), ExitStack() as stack:
        known = {finding.id for finding in damage.known_damage(context)}
        remotes = RemoteCopies(context, stack, work / "repair", rebuilt)
        report = _Repair(context, store, remotes, work / "repair", progress).run(must_push)
        check_store(context, store)
        known |= {finding.id for finding in damage.known_damage(context)}
        failed = damage.FailedRepair(datetime.now(UTC), frozenset(known), report.waiting_for)
        damage.note_repair(context, failed if report.after.damage else None)
        return report


class _Repair:
    def __init__(
        self, context: Context, store: Store, remotes: RemoteCopies, work: Path, progress: Callable[[int], None]
    ) -> None:
        self._context, self._store, self._remotes, self._work, self._progress = context, store, remotes, work, progress
        self._own, self._live = this_machine.known_id(context), LiveCopies(context, store)
        self._forgotten = tombstones.of_store(store, store.tips().values()).joined(forgotten.remembered(context))
        self._new_id: str | None = None

    def run(self, must_push: bool) -> RepairReport:
        store = self._store
        started = datetime.now(UTC)
        before = after = verify_store(self._context, store, self._progress)
        packs.retire_damaged(store, self._work)
        lost: list[DamagedItem] = []
        if before.damage:
            record_result(self._context, store, before, started)
            self._mark_index_stale()
            self._take_back()
            after = verify(store, self._progress)
        if after.damage:
            lost = self._set_aside(after.damage, must_push)
            after = verify(store, self._progress)
        if not after.damage:
            repair.tidy_up(store)
            self._forget_again()
        if before.damage:
            self._mark_index_stale()  # again, since a replay may have run meanwhile
        record_result(self._context, store, after, started)
        remaining = {finding.where for finding in after.damage}
        gone = {finding.where for finding in lost}
        repaired = tuple(finding for finding in before.damage if finding.where not in remaining | gone)
        waiting_for = self._remotes.unreached if after.damage else ()
        return RepairReport(after, repaired, tuple(lost), waiting_for, self._new_id)

    def _take_back(self) -> None:
        self._mend_branches()
        self._from_live()
        for lender in self._remotes.each(self._store, while_needed=self._lacks_something):
            take_from(lender.store, self._store, self._all_snapshots())
            # Past a lost commit nothing says which snapshots came before, so the remote's are offered.
            cut_off = [machine for machine in self._machines() if not self._is_unbroken(machine)]
            offered = self._remotes.without_forgotten(lender, self._forgotten, self._machines())
            if offered.tips():
                tips = [tip for machine, tip in offered.tips().items() if machine in cut_off]
                take_from(offered, self._store, [*self._all_snapshots(), *tips])
            self._mend_branches()
            self._from_live()

    def _machines(self) -> list[str]:
        return [*self._store.tips(), *repair.broken_branches(self._store)]

    def _all_snapshots(self) -> list[str]:
        return repair.snapshots_of(self._store, self._machines())

    def _is_unbroken(self, machine: str) -> bool:
        history = readable_history(self._store, self._store.tips().get(machine))
        return bool(history) and history[-1].parent is None

    def _lacks_something(self) -> bool:
        return bool(repair.broken_branches(self._store) or Reach(self._store, self._all_snapshots()).missing)

    def _mend_branches(self) -> None:
        store = self._store
        for machine in repair.broken_branches(store):
            if history := recovered_history(store, machine):
                repair.force_branch(store, machine, history[0].commit)
        if self._own and self._own not in store.tips() and (tip := repair.lost_tip(store, self._own)):
            repair.force_branch(store, self._own, tip)

    def _from_live(self) -> None:
        store = self._store
        missing = Reach(store, self._all_snapshots()).missing
        if known := [blob for blob in (layout.README, self._forgotten.text()) if blob_id(blob) in missing]:
            add_blobs(store, known)
        if missing and self._own:
            own = Reach(store, repair.snapshots_of(store, [self._own]))
            add_blobs(store, self._live.blobs(own.items_lacking_content(), own.missing))

    def _set_aside(self, findings: tuple[DamagedItem, ...], must_push: bool) -> list[DamagedItem]:
        """Returns the findings that the store no longer has. What came back whole after all is not among them."""
        store, lost = self._store, list[DamagedItem]()
        orphans = orphaned_items(store, Reach(store, self._all_snapshots()))
        for machine in dict.fromkeys(finding.machine for finding in findings):
            its, tip = [finding for finding in findings if finding.machine == machine], store.tips().get(machine)
            history = recovered_history(store, machine)
            if not (history and history[0].commit == tip) and (history or orphans):
                history = with_lost_tip(history)
            rewrite = (
                SetAside(store, history, orphans, self._live.substitutes, self._spare(machine)) if history else None
            )
            if rewrite and rewrite.may_rebuild_folders and rewrite.write(marked=False) == tip:
                continue
            holders = self._remotes.holding(machine, after=rewrite.snapshots_kept() if rewrite else 0)
            can_wait = not must_push and set(holders) & set(self._remotes.unreached) and self._can_go_on(tip)
            if holders and (machine != self._own or can_wait):
                continue
            new_tip = rewrite.write() if rewrite else None
            its = [finding for finding in its if not (rewrite and rewrite.kept_whole.get(finding.where))]
            self._prepare_to_lose(its)
            self._move_branch(machine, new_tip, to_new_id=bool(holders))
            lost += its
        return lost

    def _can_go_on(self, tip: str | None) -> bool:
        """Whether a backup can add a snapshot to this one."""
        with suppress(DamagedStore):
            self._store.header(tip or "")
            differing_folders(self._store.objects, None, self._store.snapshot(tip or "").tree, lambda path: True, fail)
            return True
        return False

    def _prepare_to_lose(self, findings: list[DamagedItem]) -> None:
        damage.note_set_aside(self._context, findings)
        packs.keep_retired(self._store)
        # The catalog would go on saying that the lost items are stored, and no backup would read them again.
        Catalog.discard(self._context.cache_dir)

    def _move_branch(self, machine: str, tip: str | None, *, to_new_id: bool) -> None:
        """A history that a remote has is never rewritten: its machine leaves it there, and goes on under a new id."""
        name = this_machine.new_id() if to_new_id else machine
        if tip:
            repair.force_branch(self._store, name, tip)
        if to_new_id:
            self._own = self._new_id = this_machine.set_id(self._context, name)
        if to_new_id or not tip:
            repair.drop_branch(self._store, machine)

    def _spare(self, machine: str) -> Header:
        """A header for a branch that has lost its own."""
        sources = all_sources(self._context).values() if machine == self._own else ()
        found = (root for source in sources for root in candidate_roots(self._context, source))
        roots = tuple(StoredRoot(one.source.id, one.root.slot, one.path, one.place) for one in found)
        label = this_machine.label() if machine == self._own else machine[:8]
        return Header(FORMAT, machine, label, str(self._context.home), sys.platform, roots)

    def _forget_again(self) -> None:
        """A branch that lost its tombstones along with its newest snapshots gets them back."""
        store = self._store
        if not all(self._forgotten <= tombstones.of_branch(store, tip) for tip in store.tips().values()):
            tombstones.begin(store, self._forgotten)
            apply.finish(self._context, store)

    def _mark_index_stale(self) -> None:
        marker = damage.stale_index_marker(self._context)
        marker.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
        marker.touch(0o600)
