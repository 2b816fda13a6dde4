"""Qwen Code needs the chain, the session and the folder on every record."""

from collections.abc import Iterator

from backup.context import Context
from backup.sources.qwen_code import SOURCE, folder_name
from hansard.handoff.agents._spelling import JsonObject, function_response, iso, json_lines, main_root
from hansard.handoff.records import HandoffDraft, HandoffWriter, new_uuid
from restore.new_conversation import NewConversation


def spell(context: Context, draft: HandoffDraft) -> NewConversation:
    path = f"projects/{folder_name(draft.project)}/chats/{draft.id}.jsonl"
    return NewConversation(SOURCE, draft.id, main_root(context, SOURCE, "runtime"), {path: json_lines(_records(draft))})


def _records(draft: HandoffDraft) -> Iterator[JsonObject]:
    parent = None
    for time, record in _contents(draft):
        chain = {"parentUuid": parent, "uuid": (parent := new_uuid()), "sessionId": draft.id}
        yield {**chain, "timestamp": iso(time), "cwd": draft.project, **record}


def _contents(draft: HandoffDraft) -> Iterator[tuple[int, JsonObject]]:
    for turn in draft.turns:
        yield turn.time, {"type": "user", "message": {"role": "user", "parts": [{"text": turn.prompt}]}}
        for time, text, call in turn.replies:
            parts: list[JsonObject] = [{"text": text}] if text else []
            parts += [{"functionCall": {"id": call.id, "name": call.name, "args": call.arguments}}] if call else []
            yield time, {"type": "assistant", "message": {"role": "model", "parts": parts}}
            if call:
                yield time + 1, {"type": "tool_result", "message": {"role": "user", "parts": [function_response(call)]}}
    yield draft.ended, {"type": "system", "subtype": "custom_title", "systemPayload": {"customTitle": draft.title}}


WRITER = HandoffWriter(spell)
