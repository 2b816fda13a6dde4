"""Zed's own agent: a row for each thread, holding one compressed JSON document."""

from collections.abc import Iterator
from typing import Any

import zstandard

from memory.model import Charge, Conversation, Usage
from memory.readers.base import Bundle, Record, Transcript, UnknownRecord, count, loads, moment, picked, text_of
from memory.readers.base.bundle import MAX_DOCUMENT

_TABLE = "threads"
_COUNTERS = ("input_tokens", "output_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")


def read(bundle: Bundle) -> Iterator[Conversation]:
    for row in bundle.rows(_TABLE):
        try:
            document = _document(row)
        except (zstandard.ZstdError, ValueError, TypeError, RecursionError):
            bundle.skip(_TABLE, f"a thread that is damaged, or larger than {MAX_DOCUMENT >> 20} MiB", serious=True)
            continue
        thread = ZedThread(Conversation(row["id"], title=row.get("summary")))
        conversation = thread.conversation
        conversation.updated = moment(row.get("updated_at"))
        conversation.started = moment(row.get("created_at")) or conversation.updated
        conversation.project = text_of(row.get("folder_paths")).partition("\n")[0] or None
        if parent := row.get("parent_id"):
            conversation.parent, conversation.relation = parent, "subagent"
        bundle.feed(_TABLE, [document], thread.describe)
        bundle.feed(_TABLE, document.get("messages") or (), thread.message)
        yield conversation


def _document(row: Record) -> Record:
    data = row["data"]
    if row["data_type"] == "zstd":
        # Zed streams its frames, so they do not say how large they are.
        blocks = bytearray()
        for block in zstandard.ZstdDecompressor().read_to_iter(data):
            blocks += block
            if len(blocks) > MAX_DOCUMENT:
                raise ValueError
        data = bytes(blocks)
    return {**loads(data)}


class ZedThread(Transcript):
    """Messages have no times, and the thread names only the model that was chosen last."""

    _model: str | None = None

    def describe(self, document: Record) -> None:
        conversation = self.conversation
        self._model = (document.get("model") or {}).get("model")
        conversation.metadata = picked(document, "version", "profile")
        spent = document.get("cumulative_token_usage") or {}
        if any(tokens := [count(spent.get(name)) for name in _COUNTERS]):
            conversation.charges.append(Charge(Usage(*tokens), conversation.id, conversation.started, self._model))
        if worktrees := (document.get("initial_project_snapshot") or {}).get("worktree_snapshots"):
            conversation.project = conversation.project or worktrees[0]["worktree_path"]

    def message(self, message: Any) -> None:
        id = f"{self.conversation.id}:{len(self.conversation.messages)}"
        match message:
            case {"User": {"content": list(parts)}}:
                self.prompt("".join(map(_typed, parts)), id=message["User"].get("id") or id)
            case {"Agent": {"content": list(parts)}}:
                self._answer(id, parts, (message["Agent"].get("tool_results") or {}).values())
            case {"role": "user"}:  # this and the next are from before version 0.3.0
                self.prompt("" if message.get("is_hidden") else text_of(message.get("segments")), id=id)
            case {"role": "assistant"}:
                parts = [{str(part["type"]).title(): part} for part in message.get("segments") or ()]
                parts += [{"ToolUse": call} for call in message.get("tool_uses") or ()]
                self._answer(id, parts, message.get("tool_results") or ())
            case "Resume" | {"role": "system"}:
                pass
            case _:
                raise UnknownRecord(next(iter(message)) if isinstance(message, dict) else message)

    def _answer(self, id: str, parts: list[Record], results: Any) -> None:
        reply = self.reply(id=id, model=self._model)
        for part in parts:
            self.think(reply, text_of(part.get("Thinking")))
            self.say(reply, text_of(part.get("Text")))
            if call := part.get("ToolUse"):
                self.call(reply, call["name"], call.get("raw_input") or call.get("input"), id=call["id"])
        for result in results:
            content = result["content"] if isinstance(result["content"], list) else [result["content"]]
            texts = [part.get("Text") if isinstance(part, dict) else part for part in content]
            self.result(result["tool_use_id"], texts, failed=bool(result.get("is_error")))


def _typed(part: Record) -> str:
    """A mention carries the whole file, of which the person typed only the name."""
    match part:
        case {"Mention": {"uri": {"File": {"abs_path": str(path)}} | {"Directory": {"abs_path": str(path)}}}}:
            return f"@{path}"
        case _:
            return text_of(part.get("Text"))
