"""Planning a restore: of everything, of one conversation or of one version. Nothing is written here."""

import dataclasses
import os
import re
import time
from collections.abc import Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from backup.agents.custom import SLOT as CUSTOM_SLOT
from backup.agents.roots import candidate_roots, find_roots
from backup.context import Context
from backup.errors import HansardError, Problem
from backup.snapshots import Machine
from backup.sources import all_sources, source_ids
from backup.store import Store, StoredItem
from restore.entry import Entry, Origin, PlanContext, grouped
from restore.files.decide import FileTask
from restore.fixes import NO_FIXES, fixes_for
from restore.paths.mapping import is_folder
from restore.paths.projects import Placements, ProjectLocator, load_placements, projects_of
from restore.plan.entries import Present, StoredEntries, arrange
from restore.plan.selection import Selection, choose_origins, described, holding_more, without_the_superseded
from restore.plan.tasks import Tasks
from restore.records import Action, RestoreReport, RestoreRequest
from restore.rows.databases import DatabaseTask
from restore.rows.id_collisions import with_own_ids


@dataclass(frozen=True, slots=True)
class RestorePlan:
    """Valid while its store is open. `restore.plan.report.report_of` says what it holds."""

    context: Context
    request: RestoreRequest
    files: list[FileTask]
    databases: list[DatabaseTask]
    placements: Placements | None
    new_roots: set[str]  # of agents that have not been set up here
    findings: RestoreReport  # whatever does not follow from the tasks


def plan_restore(context: Context, store: Store, request: RestoreRequest) -> RestorePlan:
    request = replace(request, sources=tuple(source_ids(request.sources, all_sources(context))))
    problems: list[Problem] = []
    # A project that waits belongs to another machine, whose branch has what it takes to complete it.
    waiting = {machine for machine, projects in load_placements(context).waiting.items() if projects}
    origins, others = choose_origins(context, store, request, () if request.at or request.target else waiting, problems)
    plan = plan_origins(context, origins, request, problems)
    if others and request.machine is None and not request.conversations and not request.projects:
        more = holding_more(store, others, origins, request.sources)
        return dataclasses.replace(plan, findings=replace(plan.findings, other_machines=more))
    return plan


def plan_origins(
    context: Context,
    origins: Sequence[Origin],
    request: RestoreRequest,
    problems: list[Problem],
    *,
    alone: bool = False,
) -> RestorePlan:
    """With `alone`, the origins hold only a few items, and nothing else is moved or remembered."""
    scene, placing = PlanContext(context, time.time()), ProjectLocator(context, request)
    if not request.target:
        placing.place(origins)
    origins = [origin for origin in origins if origin.items or not origin.only_arrivals]
    entries = [entry for origin in origins for entry in StoredEntries(scene, origin, placing, request, problems)]
    entries = with_own_ids(entries)
    for origin in origins:
        scene.projects.update(path for project in projects_of(origin) for path in (project, origin.mapping(project)))
    if in_place := not request.target and not alone:
        scene.anything_moves = bool(placing.local)
        scene.projects.update(path for pair in placing.local.pairs for path in pair)
        entries += _present(scene, placing, entries, request, everything=not any(one.foreign for one in origins))
    advice = list(placing.advice)
    selection = Selection(request, without_the_superseded(arrange(entries, advice)))
    tasks = Tasks(selection.chosen(), request)
    scene.contents = tasks.contents
    found = {entry.source.id for entry in entries}
    unmatched = [f"--source {name}" for name in request.sources if name not in found] + selection.unmatched
    unmatched += (f"--map {old}={new}" for old, new in placing.unused_maps(entries))
    findings = RestoreReport(
        machines=tuple(map(described, origins)),
        waiting=() if request.sources or request.projects or request.conversations else tuple(placing.waiting),
        left_deleted=selection.left_deleted,
        advice=tuple(advice),
        unmatched=tuple(unmatched),
        problems=tuple(problems),
    )
    new_roots = {root for root in {entry.root for entry in entries} if not is_folder(root)}
    placements = placing.placements if in_place else None
    return RestorePlan(context, request, tasks.files(), list(tasks.databases()), placements, new_roots, findings)


def _present(
    scene: PlanContext, placing: ProjectLocator, stored: Sequence[Entry], request: RestoreRequest, *, everything: bool
) -> list[Entry]:
    by_source = {group[0].source.id: group for group in grouped(stored, lambda entry: entry.source.id)}
    found: list[Entry] = []
    for name, source in all_sources(scene.context).items():
        wanted = name in by_source or (placing.local and (not request.sources or name in request.sources))
        if wanted and (roots := find_roots(scene.context, source)) and fixes_for(name) is not NO_FIXES:
            present = Present(scene, source, placing, by_source.get(name, ()), everything)
            found += (entry for root in roots for entry in present.entries(root.root, root.path))
    return found


_MAIN_SLOT = "data"


def plan_conversation(context: Context, store: Store, source: str, conversation: str) -> RestorePlan:
    """A conversation from whichever machines have it, with its subagents and what it was forked from."""
    plan = plan_restore(
        context, store, RestoreRequest(sources=(source,), conversations=(conversation,), all_machines=True)
    )
    if not plan.files and not plan.databases:
        raise _nothing(plan, f"conversation {conversation} of {source}")
    return plan


def has_scratch_project(plan: RestorePlan, conversation: str) -> bool:
    return any(entry.has_scratch_project for entry in _entries(plan, conversation))


def root_variable(plan: RestorePlan, conversation: str) -> dict[str, str]:
    """What leads the agent to a conversation in a root that it would not read, such as a profile. Usually nothing."""
    entries = [entry for entry in _entries(plan, conversation) if entry.item.slot in (_MAIN_SLOT, CUSTOM_SLOT)]
    if not entries or not (root := entries[0].source.root(_MAIN_SLOT)):
        return {}
    candidates = (found.path for found in candidate_roots(plan.context, entries[0].source) if found.root is root)
    usual = os.path.realpath(entries[0].fixes.root(next(candidates, "")))
    names = [place[1:] for place in (*root.moved_by, *root.added_by) if re.fullmatch(r"\$\w+", place)]
    return {names[0]: entries[0].root} if names and all(os.path.realpath(one.root) != usual for one in entries) else {}


def was_rewound(plan: RestorePlan) -> bool:
    """Whether the agent has shortened a transcript since this machine stored it."""
    origins = (task.entry.origin for task in plan.files if task.action == Action.EXTEND)
    return any(origin and not origin.foreign for origin in origins)


def plan_version(context: Context, store: Store, machine: Machine, version: StoredItem) -> RestorePlan:
    """One version of a memory or of instructions, in place of whatever is there. `machine` is the one that had it."""
    origin = Origin(store, machine.id, machine.tip, machine.header, not machine.is_this, [version])
    plan = plan_origins(context, [origin], RestoreRequest(overwrite=True, deleted=True), [], alone=True)
    if not plan.files:
        raise _nothing(plan, version.item.label)
    return plan


def _entries(plan: RestorePlan, conversation: str) -> list[Entry]:
    entries = [task.entry for task in plan.files] + [part.entry for task in plan.databases for part in task.parts]
    return [entry for entry in entries if entry.item.conversation == conversation]


def _nothing(plan: RestorePlan, what: str) -> HansardError:
    cause = next((problem.reason for problem in plan.findings.problems), "the store does not have it")
    return HansardError(f"could not restore {what}: {cause}", "Nothing was changed.")
