"""What a plan holds, or what became of it, as records."""

import os
from collections.abc import Iterable, Iterator
from functools import cache

from msgspec.structs import replace

from backup.fork_ids import is_fork
from backup.paths import is_folder
from backup.sources import PROJECT
from restore.entry import Entry
from restore.files.decide import DIFFERS
from restore.fixes import NO_FIXES, fixes_of
from restore.memories.plan import MemoryTask, machines_of
from restore.paths.projects import waiting_for
from restore.plan.planner import RestorePlan
from restore.records import Action, Advice, Cause, Failure, Reason, RestoreReport, Step, Topic, Waiting
from restore.rows.databases import NO_DATABASE

_Outcome = tuple[Entry, Action, Reason | None]


def report_of(plan: RestorePlan) -> RestoreReport:
    outcomes = list(_outcomes(plan))
    steps = (Step(action, entry.item, entry.location, entry.project, reason) for entry, action, reason in outcomes)
    problems = [
        Failure(entry.source.id, replace(entry.item, root=entry.root, path=entry.path).label, reason)
        for entry, action, reason in outcomes
        if action == Action.FAIL and reason
    ]
    advice = [] if plan.request.target else list(_advice(plan, outcomes))
    spliced = (entry for entry, action, _ in outcomes if action.changes and entry.item.lost_bytes)
    advice += (Advice(entry.source.id, Topic.PART_LOST, (entry.item.label,)) for entry in spliced)
    return replace(
        plan.findings,
        steps=tuple(steps),
        waiting=() if plan.request.target else tuple(_waiting(outcomes, plan.findings.waiting)),
        advice=tuple(dict.fromkeys((*plan.findings.advice, *advice))),
        problems=tuple(dict.fromkeys((*plan.findings.problems, *problems))),
    )


def _outcomes(plan: RestorePlan) -> Iterator[_Outcome]:
    for task in plan.files:
        if task.stored and task.action == Action.SAME:
            yield task.stored[0], task.action, task.reason
        elif task.entry.origin or task.action != Action.SAME:
            yield task.entry, task.action, task.reason
        if isinstance(task, MemoryTask) and task.conflicts and task.action.changes:
            yield task.entry, Action.KEEP, Reason(Cause.CONFLICT, (machines_of(task.conflicts),))
        if task.reason == DIFFERS and task.action == Action.MOVE:
            yield task.entry, Action.KEEP, DIFFERS
        for rival in task.rivals:
            if rival.origin:
                yield rival, Action.KEEP, Reason(Cause.OTHER_MACHINE_DIFFERS, (rival.origin.header.label,))
            else:
                yield rival, Action.KEEP, Reason(Cause.OLD_COPY_DIFFERS, (rival.present_location,))
    for database in plan.databases:
        for part in database.parts:
            if part.stored or part.action != Action.SAME:
                yield part.entry, part.action, part.reason


def _waiting(outcomes: list[_Outcome], from_earlier: Iterable[Waiting]) -> list[Waiting]:
    """Projects that are missing because of the move, or whose files wait. One deleted here is left out."""
    is_here = cache(is_folder)
    # A file that did not change in an earlier move is still labelled with the project's earlier path.
    at_home = {entry.item.conversation for entry, _, _ in outcomes if is_here(entry.project)} - {None}
    found = {one.path: one for one in from_earlier}
    for entry, _, _ in outcomes:
        old, new, origin = entry.item.project, entry.project, entry.origin
        if not origin or not old or not new or is_here(new) or entry.item.conversation in at_home:
            continue
        if new == entry.root or ((origin.foreign or entry.moved) and not entry.has_scratch_project):
            project = waiting_for(origin, old, new)
            if not is_here(project.path):
                found.setdefault(project.path, project)
    return sorted(found.values(), key=lambda one: one.path)


def _advice(plan: RestorePlan, outcomes: list[_Outcome]) -> Iterator[Advice]:
    roots: dict[tuple[str, str], Entry] = {}
    for entry, action, reason in outcomes:
        source = entry.source
        if reason == NO_DATABASE:
            yield Advice(source.id, Topic.START_AGENT, (source.name, entry.root))
        if action.changes and entry.origin and entry.item.conversation:
            roots.setdefault((source.id, entry.root), entry)
        if action == Action.WRITE and entry.precedence and entry.precedence.original:
            yield Advice(source.id, Topic.FORKED, (entry.precedence.original, entry.item.conversation or ""))
        elif action == Action.WRITE and entry.item.conversation != entry.stored_id and not is_fork(entry.key[1]):
            yield Advice(source.id, Topic.NEW_ID, (entry.stored_id or "", entry.item.conversation or ""))
        is_revived = action.changes and entry.item.gone and entry.item.conversation and not entry.moved
        if is_revived and not plan.request.syncing:  # a sync goes on to back up
            yield Advice("", Topic.COUNTED_AS_GONE)
        is_unfixed = fixes_of(entry) is NO_FIXES and entry.moved and source.id != PROJECT
        if action.changes and (is_unfixed or fixes_of(entry).is_misplaced(entry)):
            yield Advice(source.id, Topic.MAY_NOT_LIST, (source.name,))
    for entry in roots.values():
        if entry.root in plan.new_roots:
            yield Advice(entry.source.id, Topic.SIGN_IN, line=fixes_of(entry).sign_in)
        for description, setting in fixes_of(entry).retention(entry.root):
            yield Advice(entry.source.id, Topic.RETENTION, (description,), setting)
    for task in plan.files:
        if task.torn and task.action.changes:
            yield Advice(task.entry.source.id, Topic.TORN_LINE, (task.entry.location,))
        if task.stands_in_for and task.action.changes:
            yield Advice(task.entry.source.id, Topic.TORN_DOCUMENT, (task.entry.location,))
    for database in plan.databases:
        if database.missing_tables:
            name, tables = os.path.basename(database.entry.path), ", ".join(sorted(database.missing_tables))
            yield Advice(database.entry.source.id, Topic.MISSING_TABLES, (name, tables))
