"""Restoring one thing, for the commands that are about one conversation or one memory."""

import os
import re

from backup.agents.custom import SLOT as CUSTOM_SLOT
from backup.agents.roots import candidate_roots
from backup.context import Context
from backup.errors import HansardError
from backup.snapshots import Machine
from backup.store import Store, StoredItem
from restore.entry import Entry, Origin
from restore.plan import RestorePlan, plan_origins, plan_restore
from restore.records import Action, RestoreRequest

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
