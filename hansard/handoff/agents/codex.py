"""Codex sends a rollout's items to the model, and shows and lists its events. Naming a provider breaks a resume."""

from collections.abc import Iterator

from backup.context import Context
from backup.sources.codex import SOURCE
from hansard.handoff.agents._spelling import JsonObject, iso, json_lines, json_text, main_root, utc
from hansard.handoff.records import HandoffDraft, HandoffWriter
from restore.new_conversation import NewConversation


def spell(context: Context, draft: HandoffDraft) -> NewConversation:
    path = f"sessions/{utc(draft.started).astimezone():%Y/%m/%d/rollout-%Y-%m-%dT%H-%M-%S}-{draft.id}.jsonl"
    lines = ({"timestamp": iso(time), "type": kind, "payload": payload} for time, kind, payload in _records(draft))
    return NewConversation(SOURCE, draft.id, main_root(context, SOURCE), {path: json_lines(lines)})


def _records(draft: HandoffDraft) -> Iterator[tuple[int, str, JsonObject]]:
    origin = {"originator": "hansard", "cli_version": "0.0.0", "source": "cli"}
    header = {"id": draft.id, "timestamp": iso(draft.started), "cwd": draft.project, **origin}
    yield draft.started, "session_meta", header
    for turn in draft.turns:
        yield turn.time, "response_item", _message("user", "input_text", turn.prompt)
        yield turn.time, "event_msg", {"type": "user_message", "message": turn.shown}
        for time, text, call in turn.replies:
            if text:
                yield time, "response_item", _message("assistant", "output_text", text)
                yield time, "event_msg", {"type": "agent_message", "message": text}
            if call:
                request = {"call_id": call.id, "name": call.name, "arguments": json_text(call.arguments)}
                yield time, "response_item", {"type": "function_call", **request}
                result = {"call_id": call.id, "output": call.result}
                yield time + 1, "response_item", {"type": "function_call_output", **result}


def _message(role: str, kind: str, text: str) -> JsonObject:
    return {"type": "message", "role": role, "content": [{"type": kind, "text": text}]}


WRITER = HandoffWriter(spell)
