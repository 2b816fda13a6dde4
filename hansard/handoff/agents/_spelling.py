"""What several writers need."""

import json
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime, timedelta
from typing import Any

from backup.agents.declaration import Source
from backup.agents.roots import candidate_roots
from backup.context import Context
from hansard.handoff.records import CarriedCall, CarriedTurn

JsonObject = dict[str, Any]


def root_in_use(context: Context, source: Source, slot: str) -> str | None:
    of_the_command_line = (found for found in candidate_roots(context, source) if not found.is_configured)
    return next((found.path for found in of_the_command_line if found.root.slot == slot), None)


def main_root(context: Context, source: Source, slot: str = "data") -> str:
    """For a root that has a place on every system."""
    root = root_in_use(context, source, slot)
    assert root
    return root


def json_text(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def json_lines(records: Iterable[JsonObject]) -> bytes:
    # A path may hold a lone surrogate, and Python's escape for it is also JSON's.
    return "".join(f"{json_text(record)}\n" for record in records).encode(errors="backslashreplace")


def utc(ms: int) -> datetime:
    return datetime.fromtimestamp(0, UTC) + timedelta(milliseconds=ms)


def iso(ms: int) -> str:
    return utc(ms).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def text_blocks(text: str) -> list[JsonObject]:
    return [{"type": "text", "text": text}] if text else []


def function_response(call: CarriedCall) -> JsonObject:
    """A result as a part of the Gemini API."""
    response = {"error" if call.failed else "output": call.result}
    return {"functionResponse": {"id": call.id, "name": call.name, "response": response}}


def pi_messages(turn: CarriedTurn) -> Iterator[JsonObject]:
    """A turn for pi's model library, which crashes on a reply without usage."""
    counters = dict.fromkeys(("input", "output", "cacheRead", "cacheWrite"), 0)
    usage = {**counters, "totalTokens": 0, "cost": {**counters, "total": 0}}
    yield {"role": "user", "content": text_blocks(turn.prompt), "timestamp": turn.time}
    for time, text, call in turn.replies:
        calls = [{"type": "toolCall", "id": call.id, "name": call.name, "arguments": call.arguments}] if call else []
        ending = {"usage": usage, "stopReason": "toolUse" if call else "stop", "timestamp": time}
        yield {"role": "assistant", "content": text_blocks(text) + calls, **ending}
        if call:
            result = {"content": text_blocks(call.result), "isError": call.failed, "timestamp": time + 1}
            yield {"role": "toolResult", "toolCallId": call.id, "toolName": call.name, **result}
