"""Codex, and the agents that write its rollouts. Its events repeat the model's items, so only the items are read."""

import re
from collections.abc import Iterator
from typing import Any

from memory.model import IMAGE, Charge, Conversation, Found, Label, Memory, Message, Usage
from memory.readers.base import (
    Bundle,
    File,
    Reader,
    Record,
    Transcript,
    UnknownRecord,
    count,
    images_in,
    maybe_json,
    moment,
    picked,
    text_of,
    with_images,
)

_INJECTED = (
    *("<environment_context>", "<user_instructions>", "# AGENTS.md instructions", "<subagent_notification>"),
    *("<turn_aborted>", "<skill>", "<user_shell_command>", "<image name=", "<image>", "</image>"),
)
_IDE_REQUEST = "## My request for Codex:"
_EXIT_CODE = re.compile(r"^(?:Process exited with code|Exit code:) (-?\d{1,10})$", re.MULTILINE)
_COUNTERS = ("input_tokens", "cached_input_tokens", "cache_write_input_tokens", "output_tokens")
_SILENT_RECORDS = {
    *("world_state", "inter_agent_communication_metadata", "dynamic_tools_updated", "retained_context"),
    "security_risk_score",
}
_SILENT_ITEMS = {
    *("ghost_snapshot", "compaction", "compaction_summary", "context_compaction"),
    *("tool_search_call", "tool_search_output"),
}


def read(bundle: Bundle) -> Iterator[Found]:
    names = {row.get("id"): row.get("name") for row in bundle.rows("threads")}
    project = None
    for file in bundle.find("*rollout-*.jsonl", "*rollout-*.jsonl.zst"):
        rollout = CodexRollout(file)
        bundle.feed(file, bundle.records(file), rollout.record)
        conversation = rollout.conversation
        conversation.title, project = names.get(conversation.id), conversation.project
        yield conversation
    for file in bundle.find("session_index.jsonl"):
        for entry in bundle.records(file):
            yield Label(text_of(entry.get("id")), title=entry.get("thread_name"))
    for row in bundle.rows("stage1_outputs"):
        text = "\n\n".join(dict.fromkeys(text_of(row.get(name)) for name in ("raw_memory", "rollout_summary")))
        yield Memory(f"stage1_outputs/{row.get('thread_id')}", text, project, moment(row.get("generated_at")))


def usage_of(usage: Record) -> Usage:
    """OpenAI's counters, where input includes the cache."""
    total, read, written, output = (count(usage.get(name)) for name in _COUNTERS)
    return Usage(max(total - read - written, 0), output, read, written, count(usage.get("reasoning_output_tokens")))


class CodexRollout(Transcript):
    def __init__(self, file: File) -> None:
        super().__init__(Conversation(file.stem[-36:], file.path))
        if file.path.startswith("archived_sessions/"):
            self.conversation.metadata["archived"] = True
        self._model: str | None = None
        self._open: Message | None = None  # the reply that the next item of the model joins
        self._unpaid: Message | None = None  # the reply that the next usage belongs to
        self._responses: set[str | None] = set()
        self._totals: Record | None = None
        self._ancestor: str | None = None
        self._ordinal: int | None = None  # of the current record

    def record(self, record: Record) -> None:
        kind, payload, time = record.get("type"), record.get("payload"), record.get("timestamp")
        self._ordinal = count(record.get("ordinal")) or None
        if not isinstance(payload, dict):
            self._bare(record)
        elif kind == "response_item":
            self.item(payload, time)
        elif kind == "event_msg":
            if payload.get("type") == "token_count" and payload.get("info") and not self._responses:
                self._step(payload["info"], time)
            elif payload.get("type") == "thread_rolled_back":
                self._roll_back(count(payload["num_turns"]))
        elif kind == "turn_context":
            self._model = payload.get("model") or self._model
        elif kind == "token_usage_record":
            response = payload.get("response_id") or time
            if response not in self._responses:
                self._responses.add(response)
                self._pay(usage_of(payload["usage"]), response, time, payload.get("model"))
                self._open = None
        elif kind == "session_meta":
            self._meta(payload)
        elif kind == "compacted":
            self._close()
            self._keyed(self.add("summary", text_of(payload.get("message")), time=time))
        elif kind == "inter_agent_communication":
            self.item({**payload, "type": "agent_message"}, time)
        elif kind not in _SILENT_RECORDS:
            raise UnknownRecord(kind)

    def item(self, item: Record, time: Any) -> None:
        kind = item["type"]
        if kind == "message":
            if item["role"] == "assistant":
                self.say(self._reply(item, time), text_of(item["content"]))
            elif item["role"] == "user":
                self._user(item, time)
        elif kind == "reasoning":
            self.think(self._reply(item, time), text_of(item.get("content")) or text_of(item.get("summary")))
        elif kind in ("function_call", "custom_tool_call"):
            name, namespace = item["name"], text_of(item.get("namespace"))
            if namespace.startswith("mcp__"):
                name = f"{namespace.rstrip('_')}__{name}"
            self.call(self._reply(item, time), name, item.get("arguments", item.get("input")), id=item.get("call_id"))
        elif kind in ("local_shell_call", "web_search_call"):
            self.call(self._reply(item, time), kind.removesuffix("_call"), item.get("action"), id=item.get("call_id"))
        elif kind == "image_generation_call":
            arguments = {"prompt": item.get("revised_prompt")}
            self.call(self._reply(item, time), "image_generation", arguments, id=item.get("id")).result = IMAGE
        elif kind == "agent_message":  # from another agent of the same team
            self._open = None
            self._keyed(self.add("note", text_of(item["content"]), id=item.get("id"), time=time))
        elif kind in ("function_call_output", "custom_tool_call_output"):
            self._open = None
            self._output(item["call_id"], with_images(text_of(item["output"]), item["output"]))
        elif kind not in _SILENT_ITEMS:
            raise UnknownRecord(kind)

    def _bare(self, record: Record) -> None:
        """The first releases wrote the header and the items without an envelope."""
        if "type" in record:
            self.item(record, None)
        elif "record_type" not in record:
            self._meta(record)

    def _meta(self, meta: Record) -> None:
        first, self._ancestor = self._ancestor is None, text_of(meta["id"])
        if not first:  # an old fork begins with a copy of its parent, header included
            return
        conversation = self.conversation
        conversation.id, conversation.project = text_of(meta["id"]) or conversation.id, meta.get("cwd")
        conversation.started = moment(meta.get("timestamp"))
        conversation.metadata |= picked(meta, "cli_version", "originator", "model_provider", "agent_nickname")
        conversation.metadata |= picked(meta.get("git") or {}, "branch", "commit_hash")
        conversation.scheduled = meta.get("thread_source") == "automation"
        if parent := meta.get("parent_thread_id") or _spawned_by(meta.get("source")):
            conversation.parent, conversation.relation = parent, "subagent"
        elif parent := meta.get("forked_from_id"):
            conversation.parent, conversation.relation = parent, "fork"
            conversation.forked_at = count((meta.get("history_base") or {}).get("end_ordinal_exclusive")) or None

    def _user(self, item: Record, time: Any) -> None:
        kinds = (item.get("internal_chat_message_metadata_passthrough") or {}).get("content_item_kinds") or ()
        content = item["content"]
        parts = [text_of(part) for part in content] if isinstance(content, list) else [content]
        if len(kinds) == len(parts):
            parts = [part for part, kind in zip(parts, kinds, strict=True) if kind in ("user.text", "unknown")]
        text = "\n".join(part for part in parts if not part.lstrip().startswith(_INJECTED))
        if text.startswith("# Context from my IDE setup"):
            text = text.rpartition(_IDE_REQUEST)[2]
        if (text := text.strip()) or images_in(content):
            self._close()
            self._keyed(self.add("prompt", text or IMAGE, id=item.get("id"), time=time)).images = images_in(content)

    def _roll_back(self, turns: int) -> None:
        self._close()
        for message in reversed(self.conversation.messages):
            if not turns:
                break
            turns -= message.role == "prompt" and not message.removed
            message.removed = True

    def _reply(self, item: Record, time: Any) -> Message:
        if self._open is None:
            self._open = self._unpaid = self._keyed(self.add("reply", id=item.get("id"), time=time))
            self._open.model = self._model
        return self._open

    def _keyed(self, message: Message) -> Message:
        """Old rollouts have no ids, and their forks stamp each copy with a new time."""
        place = f"{self._ancestor or self.conversation.id}:{len(self.conversation.messages)}"
        message.key, message.sequence = message.id or place, self._ordinal
        return message

    def _close(self) -> None:
        self._open = self._unpaid = None

    def _output(self, call_id: str, text: str) -> None:
        wrapped = maybe_json(text) if text.startswith(('{"output":', '{"agent_id":')) else None
        if isinstance(wrapped, dict) and "metadata" in wrapped:
            self.result(call_id, wrapped["output"], failed=bool(wrapped["metadata"].get("exit_code")))
            return
        code = _EXIT_CODE.search(text, 0, 200)
        failed = code[1] != "0" if code else text.startswith("apply_patch verification failed")
        call = self.result(call_id, text, failed=failed)
        if call and isinstance(wrapped, dict):
            call.child = wrapped.get("agent_id")

    def _step(self, info: Record, time: Any) -> None:
        """Old rollouts have only running totals, which are repeated, and in a fork include the parent's."""
        totals, before = info["total_token_usage"], self._totals
        if totals == before:
            return
        step = {name: count(value) - count((before or {}).get(name)) for name, value in totals.items()}
        if before is None or min(step.values()) < 0:
            step = info.get("last_token_usage") or totals
        self._totals = totals
        self._pay(usage_of(step), None, time, None)

    def _pay(self, usage: Usage, id: str | None, time: Any, model: str | None) -> None:
        if reply := self._unpaid:
            reply.usage, reply.model, self._unpaid = usage, model or reply.model, None
        else:
            self.conversation.charges.append(Charge(usage, id, moment(time), model or self._model))


def _spawned_by(source: Any) -> Any:
    for name in ("subagent", "thread_spawn", "parent_thread_id"):
        source = source.get(name) if isinstance(source, dict) else None
    return source


READER = Reader(read, version=2)
