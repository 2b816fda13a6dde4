"""Gemini CLI's file is written directly, since its own import also deletes the project's old conversations."""

import os
from collections.abc import Iterator

from backup.context import Context
from backup.sources.gemini_cli import SOURCE
from hansard.handoff.agents._spelling import JsonObject, function_response, iso, json_lines, main_root, utc
from hansard.handoff.records import HandoffDraft, HandoffWriter, new_uuid
from restore.agents.gemini_cli import MARKER, Slugs, project_hash
from restore.new_conversation import NewConversation

# It does not send a prompt that begins with one of these.
_NOT_SENT = ("/", "?", "<session_context>", "<hook_context>")


def spell(context: Context, draft: HandoffDraft) -> NewConversation:
    root = main_root(context, SOURCE)
    folder = f"tmp/{Slugs(root).claim(draft.project, None)}"
    files = {}
    if not os.path.exists(os.path.join(root, folder, MARKER)):
        files[f"{folder}/{MARKER}"] = os.fsencode(draft.project)
    name = f"session-{utc(draft.started):%Y-%m-%dT%H-%M}-{draft.id[:8]}.jsonl"
    files[f"{folder}/chats/{name}"] = json_lines(_records(draft))
    return NewConversation(SOURCE, draft.id, root, files)


def _records(draft: HandoffDraft) -> Iterator[JsonObject]:
    # Without a hash or a message's id it deletes the file. Without a summary it asks a model for one.
    header = {"sessionId": draft.id, "projectHash": project_hash(draft.project), "kind": "main", "summary": draft.title}
    yield {**header, "startTime": iso(draft.started), "lastUpdated": iso(draft.ended)}
    for turn in draft.turns:
        prompt = f"> {turn.prompt}" if turn.prompt.startswith(_NOT_SENT) else turn.prompt
        yield {"id": new_uuid(), "timestamp": iso(turn.time), "type": "user", "content": [{"text": prompt}]}
        for time, text, call in turn.replies:
            reply: JsonObject = {"id": new_uuid(), "timestamp": iso(time), "type": "gemini", "content": text}
            if call:
                outcome = {"status": "error" if call.failed else "success", "result": [function_response(call)]}
                reply["toolCalls"] = [{"id": call.id, "name": call.name, "args": call.arguments, **outcome}]
            yield reply


WRITER = HandoffWriter(spell)
