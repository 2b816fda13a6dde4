"""MiniMax Code sends `messages.jsonl` to the model, and lists and shows a session from its rows."""

import base64
import os
from collections.abc import Iterator

from backup.context import Context
from backup.errors import HansardError
from backup.sources.minimax_code import SOURCE
from hansard.handoff.agents._spelling import JsonObject, json_lines, json_text, main_root, pi_messages, text_blocks, utc
from hansard.handoff.records import CarriedTurn, HandoffDraft, HandoffWriter
from restore.agents.minimax_code import FIXES, LIVE_DATABASE, file_migration_row
from restore.new_conversation import NewConversation, NewRows
from restore.rows.sql import exists

# Its model library takes a reply of any other provider for a foreign one, and converts it.
_FOREIGN = {"api": "hansard-handoff", "provider": "hansard", "model": "handoff"}
_CONTENT, _TOOL_CALL = 1, 2  # the types of a shown message
_FINISHED, _FAILED = 2, 3  # the states of a shown call


def spell(context: Context, draft: HandoffDraft) -> NewConversation:
    root = FIXES.root(main_root(context, SOURCE))
    if not exists(database := os.path.join(root, LIVE_DATABASE)):
        hint = "Nothing was changed. Start `mcode` once, quit it, and try again."
        raise HansardError("MiniMax Code has not made its database yet", hint)
    encoded = base64.urlsafe_b64encode(draft.id.encode()).decode().rstrip("=")
    dated = f"{utc(draft.started):%Y/%m/%d/%H-%M-%S}-{draft.started % 1000:03}-session_{encoded}"
    turns = {f"turn_{os.urandom(16).hex()}": turn for turn in draft.turns}
    envelopes = [envelope for id, turn in turns.items() for envelope in _envelopes(id, turn)]
    files = {
        f"v2/sessions/{dated}/manifest.json": json_lines([_manifest(draft, os.path.join(root, "v2/sessions", dated))]),
        f"v2/sessions/{dated}/messages.jsonl": json_lines(envelopes),
    }
    session = {"session_id": draft.id}
    tables: dict[str, list[JsonObject]] = {
        "sessions": [_session_row(draft, dated)],
        "message_rows": [session | _shown_row(one) for id, turn in turns.items() for one in _shown(id, turn)],
        "pi_history_file_migrations": [file_migration_row(draft.id, draft.started)],
        "message_row_migrations": [{**session, "display_rows_backfilled_at_ms": draft.started}],
    }
    rows = {f"local_runtime_{name}": rows for name, rows in tables.items()}
    return NewConversation(SOURCE, draft.id, root, files, NewRows(database, rows))


def _message_id(turn_id: str, role: str, time: int) -> str:
    return f"msg-{'user-v1-' if role == 'user' else ''}{turn_id.removeprefix('turn_')}-{time}"


def _envelopes(turn_id: str, turn: CarriedTurn) -> Iterator[JsonObject]:
    for message in pi_messages(turn):
        if message["role"] == "user":
            message["canonicalTextRange"] = {"startOffset": 0, "endOffset": len(turn.prompt.encode("utf-16-le")) // 2}
        elif message["role"] == "assistant":
            message |= _FOREIGN
        id = _message_id(turn_id, message["role"], message["timestamp"])
        yield {"message_id": id, "turn_id": turn_id, "message": message}


def _shown(turn_id: str, turn: CarriedTurn) -> Iterator[JsonObject]:
    def shown(role: str, time: int, text: str) -> JsonObject:
        identity = {"msg_id": _message_id(turn_id, role, time), "role": role, "turnId": turn_id}
        return {**identity, "timestamp": time, "msg_type": _CONTENT, "msg_content": text}

    yield shown("user", turn.time, turn.shown)
    for time, text, call in turn.replies:
        message = shown("assistant", time, text)
        if call:
            request = {"tool_name": call.name, "tool_call_id": call.id, "tool_call_args": json_text(call.arguments)}
            result = json_text({"content": text_blocks(call.result)})
            outcome = {"tool_call_status": _FAILED if call.failed else _FINISHED, "tool_call_result_data": result}
            message |= {"msg_type": _TOOL_CALL, "tool_calls": [{**request, **outcome}]}
        yield message


def _shown_row(message: JsonObject) -> JsonObject:
    columns = {"msg_id": message["msg_id"], "role": message["role"], "turn_id": message["turnId"]}
    return {**columns, "created_at_ms": message["timestamp"], "data_json": json_text(message)}


def _manifest(draft: HandoffDraft, folder: str) -> JsonObject:
    files = {name: f"{name}.jsonl" for name in ("ledger", "display", "messages")}
    files |= {"sessionDir": "", "snapshot": "snapshot.json", "reports": "reports"}
    paths = {key: os.path.normpath(os.path.join(folder, name)) for key, name in files.items()}
    identity = {"schemaVersion": 1, "sessionId": draft.id, "createdAtMs": draft.started, "updatedAtMs": draft.started}
    return {**identity, "source": "local-runtime", "layout": "v2-final-dated-session", "paths": paths}


def _session_row(draft: HandoffDraft, dated: str) -> JsonObject:
    # The agent writes such a record so that its older builds pass over the row.
    decoy: JsonObject = {"sessionId": draft.id, "agentName": "__local_runtime_v2__", "workspaceDir": draft.project}
    decoy |= {"runtime": "pi-agent", "sessionType": "branch", "archived": True, "visibility": "hidden"}
    decoy |= {"status": "idle", "createdAtMs": draft.started, "updatedAtMs": draft.ended}
    return {
        "session_id": draft.id,
        "record_json": json_text(decoy),
        "columnar_version": 3,
        "agent_name": "mavis",
        "runtime": "pi-agent",
        "session_type": "branch",
        "session_kind": "conversation",
        "status": "idle",
        "workspace_dir": draft.project,
        "project_workspace_dir": draft.project,
        "title": draft.title,
        "created_at_ms": draft.started,
        "updated_at_ms": draft.ended,
        "history_relative_dir": dated,
        "extra_data_json": json_text({"appMode": "coding", "sessionOrigin": "local-runtime", "sessionDataVersion": 4}),
    }


WRITER = HandoffWriter(spell, new_id=lambda: f"mvs_{os.urandom(16).hex()}")
