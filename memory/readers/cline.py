"""Cline: a manifest and a file of Anthropic messages for each session, and the tasks of its editor extension."""

import re
from collections.abc import Iterator
from typing import Any

from memory.model import Conversation, Found, Usage
from memory.readers._cline_tasks import TASK_TEXTS, read_tasks
from memory.readers.base import Bundle, File, Reader, Record, Transcript, count, maybe_json, moment, picked, text_of

_ENVELOPE = re.compile(r"\A\s*<user_(?:input|command)\b[^>]*>|</user_(?:input|command)>\s*\Z")


def read(bundle: Bundle) -> Iterator[Found]:
    for file in bundle.find("*.messages.json"):
        if isinstance(document := bundle.document(file), dict):
            session = _ClineSession(_conversation(bundle, file, document))
            bundle.feed(file, document.get("messages") or (), session.message)
            yield session.conversation
    yield from read_tasks(bundle)


def _conversation(bundle: Bundle, file: File, document: Record) -> Conversation:
    lead = file.folder.rpartition("/")[2]
    manifest = bundle.document(bundle.neighbour(file, f"{file.folder}/{lead}.json")) or {}
    conversation = Conversation(document.get("sessionId") or lead, file.path, manifest.get("cwd"))
    if conversation.id != lead:
        conversation.parent, conversation.relation = lead, "subagent"
    else:
        conversation.title = (manifest.get("metadata") or {}).get("title")
        conversation.started = moment(manifest.get("started_at"))
        conversation.metadata = picked(manifest, "source", "provider")
    return conversation


class _ClineSession(Transcript):
    def message(self, record: Record) -> None:
        id, time, content = record.get("id"), record.get("ts"), record["content"]
        if record["role"] == "assistant":
            reply = self.reply(id=id, time=time, model=(record.get("modelInfo") or {}).get("id"))
            reply.usage = _usage(record.get("metrics"))
            self.blocks(reply, content)
            for call in reply.calls:
                if call.name == "run_commands" and isinstance(call.arguments, dict):
                    call.command = text_of(call.arguments.get("commands"))
            return
        for block in content if isinstance(content, list) else ():
            if block.get("type") == "tool_result":
                text, failed = _outcome(block.get("content"))
                self.result(block["tool_use_id"], text, failed=failed or bool(block.get("is_error")))
        self.prompt(_ENVELOPE.sub("", text_of(content)), id=id, time=time)


def _outcome(content: Any) -> tuple[str, bool]:
    """Cline's own tools answer with a `{query, result, success}` for each thing that was asked."""
    value = maybe_json(content)
    answers = value if isinstance(value, list) else [value]
    if not all(isinstance(answer, dict) and "success" in answer for answer in answers):
        return text_of(content), False
    texts = [answer.get("result") or answer.get("error") for answer in answers]
    return text_of(texts), not all(answer["success"] for answer in answers)


def _usage(metrics: Record | None) -> Usage | None:
    if not metrics:
        return None
    read, written = count(metrics.get("cacheReadTokens")), count(metrics.get("cacheWriteTokens"))
    fresh = max(count(metrics.get("inputTokens")) - read - written, 0)
    return Usage(fresh, count(metrics.get("outputTokens")), read, written, cost=metrics.get("cost"))


READER = Reader(read, version=3, texts=TASK_TEXTS)
