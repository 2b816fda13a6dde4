"""What a plan holds, or what became of it, as records."""

import os
from collections.abc import Iterable, Iterator
from functools import cache

from msgspec.structs import replace

from backup.errors import Problem
from backup.sources import PROJECT
from restore.entry import Entry
from restore.files.decide import DIFFERS
from restore.fixes import NO_FIXES
from restore.paths.mapping import is_folder
from restore.paths.projects import waiting_for
from restore.plan.planner import RestorePlan
from restore.records import Action, Advice, RestoreReport, Step, Waiting
from restore.rows.databases import NO_DATABASE

_Outcome = tuple[Entry, Action, str]


def report_of(plan: RestorePlan) -> RestoreReport:
    outcomes = list(_outcomes(plan))
    steps = (Step(action, entry.item, entry.location, entry.project, reason) for entry, action, reason in outcomes)
    problems = [
        Problem(entry.source.id, _label(entry), reason) for entry, action, reason in outcomes if action == Action.FAIL
    ]
    advice = () if plan.request.target else _advice(plan, outcomes)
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
        if task.reason == DIFFERS and task.action == Action.MOVE:
            yield task.entry, Action.KEEP, DIFFERS
        for rival in task.rivals:
            if rival.origin:
                yield (
                    rival,
                    Action.KEEP,
                    f"machine {rival.origin.machine} has another form of it, which --machine picks",
                )
            else:
                yield rival, Action.KEEP, f"a differing copy stays at {rival.present_location}"
    for database in plan.databases:
        yield from (
            (one.entry, one.action, one.reason) for one in database.parts if one.stored or one.action != Action.SAME
        )


def _label(entry: Entry) -> str:
    return replace(entry.item, root=entry.root, path=entry.path).label


def _waiting(outcomes: list[_Outcome], from_earlier: Iterable[Waiting]) -> list[Waiting]:
    """Projects that are missing because of the move, or whose files wait. One long deleted here is no news."""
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
            yield Advice(source.id, f"Start {source.name} once on {entry.root}, quit it, and run this command again.")
        if action.changes and entry.origin and entry.item.conversation:
            roots.setdefault((source.id, entry.root), entry)
        if action == Action.WRITE and (id := entry.item.conversation) != entry.stored_id:
            yield Advice(source.id, f"Conversation {entry.stored_id} is {id} here, as its id is another's.")
        if action.changes and entry.item.gone and entry.item.conversation and not entry.moved:
            yield Advice("", "`search` and `status` still count restored conversations as gone, until the next backup.")
        if action.changes and entry.fixes is NO_FIXES and entry.moved and source.id != PROJECT:
            yield Advice(source.id, f"{source.name} may not list the conversations of a project that moved.")
    for entry in roots.values():
        if entry.root in plan.new_roots:
            yield Advice(entry.source.id, "Sign in again, as logins are never backed up.", entry.fixes.sign_in)
        yield from entry.fixes.advice(entry.source, entry.root)
    for task in plan.files:
        if task.torn and task.action.changes:
            text = f"The torn last line of {task.entry.location} is left out, or it would not open. --target keeps it."
            yield Advice(task.entry.source.id, text)
    for database in plan.databases:
        if database.missing_tables:
            name, tables = os.path.basename(database.entry.path), ", ".join(sorted(database.missing_tables))
            yield Advice(database.entry.source.id, f"{name} has no table {tables}, so those rows are left out.")
