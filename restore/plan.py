"""Planning a restore. Nothing is written here, and `apply` carries out exactly what is planned."""

import dataclasses
import time
from collections.abc import Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from backup.agents.roots import find_roots
from backup.context import Context
from backup.errors import Problem
from backup.sources import all_sources, source_ids
from backup.store import Store
from restore.arrange import arrange
from restore.databases import DatabaseTask
from restore.entry import Entry, Origin, PlanContext, grouped
from restore.files import FileTask
from restore.fixes import NO_FIXES, fixes_for
from restore.mapping import is_folder
from restore.namesakes import with_own_ids
from restore.origins import choose_origins, described, holding_more
from restore.present import Present
from restore.projects import Placements, ProjectLocator, load_placements, projects_of
from restore.records import RestoreReport, RestoreRequest
from restore.selection import Selection, without_the_superseded
from restore.stored import StoredEntries
from restore.tasks import Tasks


@dataclass(frozen=True, slots=True)
class RestorePlan:
    """Valid while its store is open. `restore.report.report_of` says what it holds."""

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
