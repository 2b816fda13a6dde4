"""opencode takes a conversation through its own `import`, which also files it under the project that it runs in."""

import json
import os
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

from backup.agents.roots import candidate_roots
from backup.context import Context
from backup.errors import HansardError, reason_of
from backup.sources.opencode import SOURCE
from backup.system import find_program
from hansard.handoff.agents._spelling import JsonObject, json_lines, main_root, root_in_use, text_blocks
from hansard.handoff.records import CarriedCall, HandoffDraft, HandoffWriter
from restore.new_conversation import AgentImport, NewConversation

_TIMEOUT = 180  # seconds
_NO_TOKENS = {"input": 0, "output": 0, "reasoning": 0, "cache": {"read": 0, "write": 0}}


def spell(context: Context, draft: HandoffDraft) -> NewConversation:
    # Its change log of the session goes with the session, or importing that id again would fail.
    tables = {"event_sequence": "aggregate_id", "event": "aggregate_id"}
    importing = AgentImport(partial(_import, context, draft), partial(_databases, context), tables)
    return NewConversation(SOURCE, draft.id, main_root(context, SOURCE), {}, agent_import=importing)


def _import(context: Context, draft: HandoffDraft) -> None:
    model = _available_model(context, draft.project)
    with tempfile.TemporaryDirectory(prefix="hansard-") as folder:
        file = Path(folder, "conversation.json")
        file.write_bytes(json_lines([_document(draft, *model)]))
        _run(draft.project, "import", str(file))


def _databases(context: Context) -> list[str]:
    named = [os.path.join(one.path, one.only_file) for one in candidate_roots(context, SOURCE) if one.only_file]
    return named or sorted(map(str, Path(main_root(context, SOURCE)).glob("opencode*.db")))


def _available_model(context: Context, project: str) -> tuple[str, str]:
    """The provider and model that opencode itself would choose. A session with any other fails in `opencode run`."""
    with suppress(HansardError, ValueError, LookupError, TypeError, AttributeError):
        provider, model = json.loads(_run(project, "debug", "config"))["model"].split("/", 1)
        return provider, model
    offered = [line for line in _run(project, "models").split() if "/" in line]
    recent: list[str] = []
    with suppress(OSError, ValueError, LookupError, TypeError):
        state = json.loads(Path(root_in_use(context, SOURCE, "state") or "", "model.json").read_bytes())
        recent = [f"{one['providerID']}/{one['modelID']}" for one in state["recent"]]
    if not offered:
        raise HansardError("opencode has no model to use", "Nothing was changed. Run `opencode auth login` first.")
    provider, model = next((one for one in recent if one in offered), offered[0]).split("/", 1)
    return provider, model


def _run(project: str, *arguments: str) -> str:
    program = find_program("opencode") or "opencode"
    failure, hint = f"`opencode {arguments[0]}` failed", "Nothing was changed."
    try:
        done = subprocess.run(
            [program, *arguments],
            cwd=project,
            env={**os.environ, "PWD": project},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=_TIMEOUT,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise HansardError(f"{failure}: {reason_of(error)}", hint) from None
    if done.returncode:
        raise HansardError(f"{failure}: {' '.join(done.stderr.split())[-300:] or 'it gave no reason'}", hint)
    return done.stdout


def _document(draft: HandoffDraft, provider: str, model: str) -> JsonObject:
    info = {"id": draft.id, "slug": "handoff", "title": draft.title, "version": "0"}
    times = {"created": draft.started, "updated": draft.ended}
    messages = list(_messages(draft, {"providerID": provider, "modelID": model}))
    return {"info": {**info, "model": {"providerID": provider, "id": model}, "time": times}, "messages": messages}


def _messages(draft: HandoffDraft, model: JsonObject) -> Iterator[JsonObject]:
    common = {"mode": "build", **model, "path": {"cwd": draft.project, "root": draft.project}, "tokens": _NO_TOKENS}
    for turn in draft.turns:
        info: JsonObject = {"role": "user", "time": {"created": turn.time}, "model": model}
        yield (prompt := _message(draft, turn.time, info, text_blocks(turn.prompt)))
        for at, text, call in turn.replies:
            info = {"role": "assistant", "parentID": prompt["info"]["id"], "time": {"created": at, "completed": at + 1}}
            info |= {**common, "cost": 0, "finish": "tool-calls" if call else "stop"}
            yield _message(draft, at, info, text_blocks(text) + ([_tool_part(call, at)] if call else []))


def _message(draft: HandoffDraft, at: int, info: JsonObject, parts: list[JsonObject]) -> JsonObject:
    id = _id("msg", at << 12)
    owner = {"sessionID": draft.id, "messageID": id}
    parts = [{"id": _id("prt", (at << 12) + place), **owner, **part} for place, part in enumerate(parts)]
    return {"info": {"id": id, "sessionID": draft.id, "agent": "build", **info}, "parts": parts}


def _tool_part(call: CarriedCall, at: int) -> JsonObject:
    state: JsonObject = {"input": call.arguments, "metadata": {}, "time": {"start": at, "end": at + 1}}
    if call.failed:
        state |= {"status": "error", "error": call.result}
    else:
        state |= {"status": "completed", "output": call.result, "title": ""}
    return {"type": "tool", "tool": call.name, "callID": call.id, "state": state}


def _id(prefix: str, order: int) -> str:
    """opencode finds the latest message by comparing ids, so ours have to begin with the time, as its own do."""
    return f"{prefix}_{order % 2**48:012x}{os.urandom(7).hex()}"


def _session_id() -> str:
    return _id("ses", ~(time.time_ns() // 10**6 << 12))  # These count down, so that the newest sorts first.


WRITER = HandoffWriter(spell, _session_id)
