"""pi sends the entries that it reaches through `parentId`. A reply that named a model would switch to it."""

from collections.abc import Iterator

from backup.context import Context
from backup.sources.pi import SOURCE, folder_name
from hansard.handoff.agents._spelling import JsonObject, iso, json_lines, main_root, pi_messages, root_in_use
from hansard.handoff.records import HandoffDraft, HandoffWriter
from restore.new_conversation import NewConversation


def spell(context: Context, draft: HandoffDraft) -> NewConversation:
    name = f"{iso(draft.started).replace(':', '-').replace('.', '-')}_{draft.id}.jsonl"
    root, path = main_root(context, SOURCE), f"sessions/{folder_name(draft.project)}/{name}"
    moved = root_in_use(context, SOURCE, "sessions")
    if moved and moved != root:  # Such a folder has no folders for projects.
        root, path = moved, name
    return NewConversation(SOURCE, draft.id, root, {path: json_lines(_records(draft))})


def _records(draft: HandoffDraft) -> Iterator[JsonObject]:
    yield {"type": "session", "version": 3, "id": draft.id, "timestamp": iso(draft.started), "cwd": draft.project}
    messages = [message for turn in draft.turns for message in pi_messages(turn)]
    entries = [{"type": "message", "timestamp": iso(one["timestamp"]), "message": one} for one in messages]
    entries.append({"type": "session_info", "timestamp": iso(draft.ended), "name": draft.title})
    for number, entry in enumerate(entries):
        yield {**entry, "id": f"{number + 1:08x}", "parentId": f"{number:08x}" if number else None}


WRITER = HandoffWriter(spell)
