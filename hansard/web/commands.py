"""The commands that a conversation's page offers: to resume it, to restore it, and to continue it elsewhere."""

import os
from sqlite3 import Connection
from typing import NamedTuple

from backup.cloud import CLOUD_SOURCES
from backup.machine import known_id
from hansard.handoff.targets import handoff_targets
from hansard.resuming import resume_arguments, resume_command
from hansard.web.visit import Visit
from hansard.wording.text import quoted
from memory.index.conversations import find_conversations
from memory.index.records import IndexedConversation


class OfferedCommand(NamedTuple):
    label: str
    line: str


class ConversationCommands(NamedTuple):
    resume: OfferedCommand | None
    restore: str | None
    continue_in: list[OfferedCommand]  # one for each agent that is installed, its own last
    lacks_folder: bool


def commands_for(
    visit: Visit, db: Connection, one: IndexedConversation, parent: IndexedConversation | None
) -> ConversationCommands:
    # An agent resumes a subagent only through its parent.
    main = parent if parent and one.relation == "subagent" else one
    lacks_folder = bool(one.project_here and not os.path.isdir(one.project_here))
    options, restore = _options(visit, db, one), None
    if _is_restorable(visit, one) and not _is_here(visit, one):
        restore = f"hansard restore --conversation{'=' if one.id.startswith('-') else ' '}{quoted(one.id)}{options}"
    # The shell's command would take an id that starts with a dash for an option.
    targets = [] if one.id.startswith("-") or not one.messages else handoff_targets()
    folder = " --folder ." * lacks_folder
    continue_in = [
        OfferedCommand(target.name, f"hansard resume {quoted(one.id)} --in {target.id}{folder}{options}")
        for target in sorted(targets, key=lambda target: target.id == one.source)
        if target.is_installed
    ]
    resume = _resume(visit, db, main, "it" if main is one else "its parent")
    return ConversationCommands(resume, restore, continue_in, lacks_folder)


def _resume(visit: Visit, db: Connection, one: IndexedConversation, what: str) -> OfferedCommand | None:
    if not _is_restorable(visit, one) or one.relation == "subagent" or not resume_arguments(one.source, one.id):
        return None
    if _is_here(visit, one):
        return OfferedCommand(f"Resume {what}", resume_command(one.source, one.id, one.project_here) or "")
    return OfferedCommand(f"Restore and resume {what}", f"hansard resume {quoted(one.id)}{_options(visit, db, one)}")


def _is_restorable(visit: Visit, one: IndexedConversation) -> bool:
    return one.source in visit.names and one.source not in CLOUD_SOURCES


def _is_here(visit: Visit, one: IndexedConversation) -> bool:
    return not one.gone and known_id(visit.context) in one.machines


def _options(visit: Visit, db: Connection, one: IndexedConversation) -> str:
    """What a command needs beside the id to find this very conversation."""
    source = f" --source {quoted(one.source)}" * (len(find_conversations(db, one.id, limit=2)) > 1)
    return source + f" --store {quoted(visit.context.store_path)}" * bool(visit.app_state.store_option)
