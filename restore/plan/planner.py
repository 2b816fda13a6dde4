"""Planning a restore: of everything, of one conversation or of one version. Nothing is written here."""

import dataclasses
import os
import re
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from typing import NamedTuple

from msgspec.structs import replace

from backup.agents.custom import SLOT as CUSTOM_SLOT
from backup.agents.roots import candidate_roots, find_roots
from backup.context import Context
from backup.paths import is_folder
from backup.snapshots import Machine, named_sources, stored_sources
from backup.sources import all_sources
from backup.store import Kind, Store, StoredItem
from restore.entry import Entry, Origin, PlanContext, grouped
from restore.files.decide import FileTask
from restore.fixes import NO_FIXES, fixes_for, fixes_of
from restore.memories.plan import MemoryPlanner, MemoryTask
from restore.paths.placements import Placements, load_placements
from restore.paths.projects import ProjectLocator, projects_of
from restore.plan.entries import LocalEntries, StoredEntries, with_paths_here
from restore.plan.selection import Selection, choose_origins, with_more_conversations, without_superseded
from restore.plan.tasks import Tasks, write_one_spelling
from restore.records import Action, Criterion, RestoreReport, RestoreRequest, Waiting
from restore.rows.databases import DatabaseTask
from restore.rows.id_collisions import with_own_ids

_MAIN_SLOT = "data"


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


class PlacedEntries(NamedTuple):
    """Every entry with its place here, and what placing them has shown."""

    entries: list[Entry]
    machines: tuple[Machine, ...]
    placements: Placements | None
    waiting: tuple[Waiting, ...]
    unmatched: tuple[tuple[Criterion, str], ...]
    new_roots: set[str]


def plan_restore(context: Context, store: Store, request: RestoreRequest) -> RestorePlan:
    request = replace(request, sources=named_sources(context, request.sources, stored_sources(context, store)))
    planning = PlanContext(context, request)
    # A project that waits belongs to another machine, whose branch has what it takes to complete it.
    waiting = {machine for machine, projects in load_placements(context).waiting.items() if projects}
    origins, others = choose_origins(planning, store, () if request.at or request.target else waiting)
    plan = _plan_origins(planning, origins, in_place=not request.target)
    if others and request.machine is None and not request.conversations and not request.projects:
        more = with_more_conversations(store, others, origins, request.sources)
        return dataclasses.replace(plan, findings=replace(plan.findings, other_machines=more))
    return plan


def plan_conversation(
    context: Context, store: Store, source: str, conversation: str, inside: str | None = None
) -> RestorePlan:
    """A conversation from whichever machines have it, with its subagents and what it was forked from."""
    request = RestoreRequest(sources=(source,), conversations=(conversation,), all_machines=True, inside=inside)
    return plan_restore(context, store, request)


def plan_version(context: Context, store: Store, machine: Machine, version: StoredItem) -> RestorePlan:
    """One version of a memory or of instructions, in place of whatever is there. `machine` is the one that had it."""
    origin = Origin(store, machine.id, machine.tip, machine.header, not machine.is_this, [version])
    return _plan_origins(PlanContext(context, RestoreRequest(overwrite=True, deleted=True)), [origin], in_place=False)


def counterpart(
    context: Context, store: Store, memory: tuple[Machine, StoredItem], other: Machine
) -> StoredItem | None:
    """Another machine's copy of a machine's memory: the one that has the same place here."""
    machine, stored = memory
    texts = store.items(other.tip.commit, kinds=(Kind.MEMORY, Kind.INSTRUCTIONS), on_damage=lambda error: None)
    ours, theirs = (
        Origin(store, one.id, one.tip, one.header, not one.is_this, items)
        for one, items in ((machine, [stored]), (other, list(texts)))
    )
    entries = place_entries(PlanContext(context, RestoreRequest(syncing=True)), [ours, theirs], in_place=False).entries
    places = {entry.location for entry in entries if entry.origin is ours}
    return next((entry.stored for entry in entries if entry.origin is theirs and entry.location in places), None)


def place_entries(planning: PlanContext, origins: Sequence[Origin], *, in_place: bool) -> PlacedEntries:
    """Only `in_place` do the agents' own files follow their projects, and are the projects' places remembered."""
    locator = ProjectLocator(planning)
    if not planning.request.target:
        locator.locate(origins)
    origins = [origin for origin in origins if origin.items or not origin.only_arrivals]
    entries = with_own_ids([entry for origin in origins for entry in StoredEntries(planning, origin, locator)])
    for origin in origins:
        planning.projects.update(path for old in projects_of(origin) for path in (old, origin.mapping(old)))
    if in_place:
        planning.anything_moves = bool(locator.local)
        planning.projects.update(path for pair in locator.local.pairs for path in pair)
        entries += _local_entries(planning, locator, entries, maps_all=not any(one.foreign for one in origins))
    found = {entry.source.id for entry in entries}
    unmatched = [(Criterion.SOURCE, name) for name in planning.request.sources if name not in found]
    unmatched += ((Criterion.MAP, f"{old}={new}") for old, new in locator.unused_maps(entries))
    return PlacedEntries(
        without_superseded(with_paths_here(entries)),
        tuple(Machine(one.machine, one.snapshot, one.header, not one.foreign) for one in origins),
        locator.placements if in_place else None,
        tuple(locator.waiting),
        tuple(unmatched),
        {root for root in {entry.root for entry in entries} if not is_folder(root)},
    )


def _plan_origins(planning: PlanContext, origins: Sequence[Origin], *, in_place: bool) -> RestorePlan:
    request, placed = planning.request, place_entries(planning, origins, in_place=in_place)
    selection = Selection(request, placed.entries)
    chosen = selection.chosen()
    memories = _merged_memories(planning, [*chosen, *selection.deleted]) if request.merges_memories else []
    decided = {entry.location for task in memories for entry in task.copies}
    tasks = Tasks([entry for entry in chosen if entry.location not in decided], request)
    planning.contents = tasks.contents
    deleted = {entry.location for entry in selection.deleted} - decided
    deleted |= {task.entry.location for task in memories if not task.action.changes}
    findings = RestoreReport(
        machines=placed.machines,
        waiting=() if request.is_filtered else placed.waiting,
        left_deleted=sum(not os.path.exists(location) for location in deleted),
        left_offloaded=len(selection.offloaded),
        advice=tuple(planning.advice),
        unmatched=(*placed.unmatched, *selection.unmatched),
        problems=tuple(planning.problems),
    )
    files, databases = [*tasks.files(), *memories], list(tasks.databases())
    write_one_spelling(files)
    return RestorePlan(planning.context, request, files, databases, placed.placements, placed.new_roots, findings)


def _merged_memories(planning: PlanContext, entries: Sequence[Entry]) -> list[MemoryTask]:
    """Those of which another machine has a copy, by the rules of a sync."""
    if not any(entry.is_foreign and entry.item.kind.is_text for entry in entries):
        return []
    path = planning.context.store_path
    with Store.open(path) if Store.exists(path) else nullcontext() as own:
        planner = MemoryPlanner(planning, own)
        return [planner.task(copies) for copies in planner.groups(entries) if not planner.is_left_to_git(copies)]


def _local_entries(planning: PlanContext, locator: ProjectLocator, stored: list[Entry], maps_all: bool) -> list[Entry]:
    by_source = {group[0].source.id: group for group in grouped(stored, lambda entry: entry.source.id)}
    chosen = planning.request.sources
    found: list[Entry] = []
    for name, source in all_sources(planning.context).items():
        wanted = name in by_source or (locator.local and (not chosen or name in chosen))
        if wanted and (roots := find_roots(planning.context, source)) and fixes_for(name) is not NO_FIXES:
            local = LocalEntries(planning, source, locator, by_source.get(name, ()), maps_all)
            found += (entry for root in roots for entry in local.entries(root.root, root.path))
    return found


def folder_to_resume_in(plan: RestorePlan, conversation: str, recorded: str | None) -> str | None:
    """Where the conversation's project is here. None if it has none, or only an agent's scratch folder that is gone."""
    return _folder_of(_entries(plan, conversation), recorded)


def conversation_folder(
    context: Context, store: Store, source: str, conversation: str, recorded: str | None
) -> str | None:
    """The same without a plan, which would load all of the conversation's rows to compare them."""
    request = RestoreRequest(sources=(source,), conversations=(conversation,), all_machines=True, inside=os.curdir)
    planning = PlanContext(context, request)
    origins, _ = choose_origins(planning, store, ())
    entries = place_entries(planning, origins, in_place=False).entries
    return _folder_of([entry for entry in entries if entry.item.conversation == conversation], recorded)


def _folder_of(entries: Sequence[Entry], recorded: str | None) -> str | None:
    project = next((entry.project for entry in entries if entry.project), recorded)
    is_lost = project and not os.path.isdir(project) and any(entry.has_scratch_project for entry in entries)
    return None if is_lost else project


def root_variable(plan: RestorePlan, conversation: str) -> dict[str, str]:
    """The environment variable, if any, that points the agent at a conversation's root, as for a profile."""
    entries = [entry for entry in _entries(plan, conversation) if entry.item.slot in (_MAIN_SLOT, CUSTOM_SLOT)]
    if not entries or not (root := entries[0].source.root(_MAIN_SLOT)):
        return {}
    # A desktop app's settings can name a folder that its command line knows nothing of.
    known = (found for found in candidate_roots(plan.context, entries[0].source) if not found.is_configured)
    candidates = (found.path for found in known if found.root is root)
    usual = os.path.realpath(fixes_of(entries[0]).root(next(candidates, "")))
    names = [place[1:] for place in (*root.moved_by, *root.added_by) if re.fullmatch(r"\$\w+", place)]
    return {names[0]: entries[0].root} if names and all(os.path.realpath(one.root) != usual for one in entries) else {}


def was_rewound(plan: RestorePlan) -> bool:
    """Whether the agent has shortened a transcript since this machine stored it."""
    origins = (task.entry.origin for task in plan.files if task.action == Action.EXTEND)
    return any(origin and not origin.foreign for origin in origins)


def _entries(plan: RestorePlan, conversation: str) -> list[Entry]:
    entries = [task.entry for task in plan.files] + [part.entry for task in plan.databases for part in task.parts]
    return [entry for entry in entries if entry.item.conversation == conversation]
