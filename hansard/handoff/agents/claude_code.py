"""Claude Code sends the records that it reaches through `parentUuid`. A reply that named a model would switch to it."""

from collections.abc import Iterator

from backup.context import Context
from backup.sources.claude_code import SOURCE, folder_name
from hansard.handoff.agents._spelling import JsonObject, iso, json_lines, main_root, text_blocks
from hansard.handoff.records import HandoffDraft, HandoffWriter, new_uuid
from restore.new_conversation import NewConversation


def spell(context: Context, draft: HandoffDraft) -> NewConversation:
    path = f"projects/{folder_name(draft.project)}/{draft.id}.jsonl"
    return NewConversation(SOURCE, draft.id, main_root(context, SOURCE), {path: json_lines(_records(draft))})


def _records(draft: HandoffDraft) -> Iterator[JsonObject]:
    parent, common = None, {"isSidechain": False, "sessionId": draft.id, "cwd": draft.project}
    for time, role, content in _messages(draft):
        chain = {"parentUuid": parent, "uuid": (parent := new_uuid()), "timestamp": iso(time)}
        yield {"type": role, **chain, **common, "message": {"role": role, "content": content}}
    yield {"type": "custom-title", "customTitle": draft.title, "sessionId": draft.id}


def _messages(draft: HandoffDraft) -> Iterator[tuple[int, str, str | list[JsonObject]]]:
    for turn in draft.turns:
        yield turn.time, "user", turn.prompt
        for time, text, call in turn.replies:
            calls = [{"type": "tool_use", "id": call.id, "name": call.name, "input": call.arguments}] if call else []
            yield time, "assistant", text_blocks(text) + calls
            if call:
                result = {"tool_use_id": call.id, "content": call.result, "is_error": call.failed}
                yield time + 1, "user", [{"type": "tool_result", **result}]


WRITER = HandoffWriter(spell)
