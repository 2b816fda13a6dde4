"""Planning a sync as a restore of what has changed, and noting afterwards what is left to do."""

import os
from collections.abc import Iterator
from dataclasses import dataclass

from msgspec.structs import replace

from backup.agents.declaration import Files
from backup.context import Context
from backup.exclusions.patterns import ExcludedPatterns
from backup.store import Store
from restore.entry import Entry, PlanContext
from restore.memories.own import TOO_LARGE, Presence
from restore.memories.plan import MemoryPlanner, MemoryTask, machines_of, with_mapped_paths
from restore.plan.planner import RestorePlan, place_entries
from restore.plan.tasks import write_one_spelling
from restore.records import Action, Cause, Failure, Reason, RestoreReport, RestoreRequest
from restore.rows.databases import NO_DATABASE
from restore.sync import conversations, projects
from restore.sync.changes import Changes
from restore.sync.copies import HistoryReader
from restore.sync.former_ids import former_ids
from restore.sync.ledger import Ledger, settings_of
from restore.sync.projects import WaitingProject
from restore.sync.records import ItemRef, SyncRequest, Unsettled
from restore.sync.scope import SyncScope


@dataclass(frozen=True, slots=True)
class SyncPlan:
    """Valid while its store is open."""

    restore: RestorePlan
    request: SyncRequest
    changes: Changes
    waiting: list[WaitingProject]
    examined: set[ItemRef]
    refused: set[ItemRef]  # those that could not be given a place, and so are in no task

    @property
    def memories(self) -> list[MemoryTask]:
        return [task for task in self.restore.files if isinstance(task, MemoryTask)]

    def ledger(self) -> Ledger:
        """What the next sync starts from, once this plan has been carried out."""
        context, changes, before = self.restore.context, self.changes, self.changes.ledger
        unsettled = [unsettled_of(task) for task in self.memories if task.conflicts]
        lost = [one for task in self.memories for one in _lost_elsewhere(task)]
        return Ledger(
            # Damage hides which items changed, so only another look at everything finds them again.
            settings="" if changes.problems else settings_of(context, self.request),
            examined=changes.tips,
            retry=sorted({_ref(entry) for entry in self._unfinished() if entry.stored} | self.refused),
            for_database=self._for_databases(),
            waiting=self.waiting,
            unsettled=self._with_earlier(unsettled, before.unsettled),
            lost_elsewhere=self._with_earlier(lost, before.lost_elsewhere),
        )

    def _unfinished(self) -> Iterator[Entry]:
        for task in self.restore.files:
            if task.action in (Action.WAIT, Action.FAIL):
                yield task.entry
        for database in self.restore.databases:
            parts = (part for part in database.parts if part.reason != NO_DATABASE)
            yield from (part.entry for part in parts if part.action in (Action.WAIT, Action.FAIL))

    def _for_databases(self) -> dict[str, list[ItemRef]]:
        before = {} if self.changes.is_whole else self.changes.ledger.for_database
        found = {path: set(refs) - self.examined for path, refs in before.items()}
        for database in self.restore.databases:
            refs = (_ref(part.entry) for part in database.parts if part.reason == NO_DATABASE and part.entry.stored)
            found.setdefault(database.entry.location, set()).update(refs)
        return {path: sorted(refs) for path, refs in found.items() if refs}

    def _with_earlier(self, found: list[Unsettled], earlier: list[Unsettled]) -> list[Unsettled]:
        return sorted([*self._still_unsettled(earlier), *found], key=lambda one: one.path)

    def _still_unsettled(self, earlier: list[Unsettled]) -> Iterator[Unsettled]:
        """Those that this run has not looked at, because nothing happened to them or because it was limited."""
        usual = SyncRequest.of(self.restore.context)
        planned = {os.path.realpath(task.entry.location) for task in self.memories}
        for one in earlier:
            if not self.request.wants(one.source, one.kind):
                is_left = usual.wants(one.source, one.kind)
            else:
                is_left = not self.changes.is_whole and self.examined.isdisjoint(one.copies)
            if is_left and os.path.realpath(one.path) not in planned:
                yield one


def plan_sync(
    context: Context,
    store: Store,
    request: SyncRequest,
    changes: Changes,
    *,
    dry_run: bool,
    read_history: HistoryReader = lambda *_: None,
) -> SyncPlan:
    """Unless it is a `dry_run`, this needs the store's lock, as it brings the backup's cache up to date.

    Without `read_history`, conversations are compared by their bytes alone.
    """
    scope = SyncScope(context, store, request, changes, dry_run=dry_run)
    origins = scope.origins(former_ids(context, store, changes.tips, remember=False))
    as_restore = RestoreRequest(all_machines=True, maps=request.maps, search=request.search, syncing=True)
    planning = PlanContext(context, as_restore, problems=[*changes.problems, *scope.problems])
    placed = place_entries(planning, origins, in_place=True)
    entries, waiting = projects.sift(planning, _without_excluded_files(context, placed.entries))
    waiting = list({(one.machine, one.recorded): one for one in (*changes.still_waiting, *waiting)}.values())

    planner, memories = MemoryPlanner(planning, store), []
    for copies in planner.groups(entries):
        if any(_ref(entry) in scope.touched for entry in copies if entry.stored) and not planner.is_left_to_git(copies):
            memories.append(planner.task(copies))
    planning.problems += (
        Failure(entry.source.id, entry.location, Reason.error(TOO_LARGE))
        for entry in entries
        if entry.item.kind.is_text and entry.stored and not entry.stored.text and _ref(entry) in scope.touched
    )
    history = [*(entry for entry in entries if not entry.item.kind.is_text), *with_mapped_paths(entries)]
    files, databases = conversations.plan(planning, store, history, read_history, scope.held_back(waiting))

    findings = RestoreReport(
        machines=placed.machines,
        advice=tuple(planning.advice),
        unmatched=placed.unmatched,
        problems=tuple(planning.problems),
    )
    files += memories
    write_one_spelling(files)
    plan = RestorePlan(context, as_restore, files, databases, placed.placements, placed.new_roots, findings)
    with_place = {_ref(entry) for entry in placed.entries if entry.stored}
    troubled = {problem.source for problem in planning.problems}
    refused = {ref for ref in scope.touched - with_place if troubled & {"", scope.source_of(ref)}}
    return SyncPlan(plan, request, changes, waiting, scope.touched, refused)


def unsettled_of(task: MemoryTask) -> Unsettled:
    entry, is_cut = task.entry, task.own is not None and task.own.presence is Presence.CUT
    machines, copies = machines_of(task.conflicts), tuple(map(_ref, task.copies))
    return Unsettled(entry.source.id, entry.item.kind, entry.location, is_cut, machines, copies)


def _lost_elsewhere(task: MemoryTask) -> Iterator[Unsettled]:
    for loss in task.losses:
        if loss.cause in (Cause.CUT_ELSEWHERE, Cause.WIPED_ELSEWHERE):
            yield replace(unsettled_of(task), is_cut=loss.cause is Cause.CUT_ELSEWHERE, machines=loss.facts[0])


def _without_excluded_files(context: Context, entries: list[Entry]) -> list[Entry]:
    """What a backup would not store here is not written here either."""
    patterns = ExcludedPatterns(context)

    def is_excluded(entry: Entry) -> bool:
        extra = entry.rule.extra if isinstance(entry.rule, Files) else None
        return patterns.cover(entry.root, entry.path) or (extra is not None and extra not in context.config.include)

    return [entry for entry in entries if not is_excluded(entry)]


def _ref(entry: Entry) -> ItemRef:
    assert entry.origin and entry.stored
    return entry.origin.machine, entry.stored.folder
