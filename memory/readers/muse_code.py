"""Muse Code: a log of every event in its runtime, of which a few kinds are the conversation."""

from collections.abc import Iterator
from typing import Any

from memory.readers.base import Bundle, Chat, Conversation, Record, loads, maybe_json, tokens

_COUNTERS = "input_tokens output_tokens cache_read_tokens cache_write_tokens reasoning_tokens"
_FOLDER_IN = ("runtime.session.metadata", "runtime.session.route_facts", "session.workspace_branch.observed")


def read(bundle: Bundle) -> Iterator[Conversation]:
    for file in bundle.find("*/session.jsonl"):
        session = _MuseCodeSession(Conversation(file.folder.rpartition("/")[2], file.path))
        bundle.feed(file, bundle.records(file), session.line)
        session.descends_from(file.folder.rpartition("/subagent/")[0].rpartition("/")[2], "subagent")
        # Children without a folder are its own observers, which nobody asked for.
        if session.conversation.project or not session.conversation.parent:
            yield session.conversation


class _MuseCodeSession(Chat):
    _stream: Any = None
    _model: str | None = None

    def line(self, line: Record) -> None:
        for record in (loads(child["record_json"]) for child in line["children"]) if "children" in line else [line]:
            self._stream = self._stream or record.get("stream")
            if record.get("stream") == self._stream:  # a subagent's task is a stream of its own here
                self._record(record, record["payload"])

    def _record(self, record: Record, payload: Record) -> None:
        conversation, kind, facts = self.conversation, record["payload_type"], payload.get("record") or payload
        if kind in _FOLDER_IN:
            conversation.project = conversation.project or facts.get("workspace_root") or facts.get("cwd")
        elif kind == "session.name.changed":
            conversation.title = facts["new_name"]
        elif kind == "runtime.session" and payload.get("kind") == "run":
            self._event(payload["event"], record.get("id"), record.get("recorded_at"))

    def _event(self, event: Record, id: str | None, time: Any) -> None:
        kind = event["kind"]
        if kind == "started":
            self.prompt(event.get("prompt") or "", id=id, time=time)
        elif kind == "model_completed":
            self._model = event.get("model") or self._model
            usage = {"cache_read_tokens": event["usage"].get("cached_tokens"), **event["usage"]}
            self.charge(tokens(usage, _COUNTERS, input_includes_cache=True), id=id, time=time, model=self._model)
        elif kind == "assistant_message_committed":
            self.say(self.step(id=id, time=time), event["text"])
        elif kind == "assistant_tool_calls_committed":
            for call in event["tool_calls"]:
                self.call(self.step(id=id, time=time), call["name"], call.get("args"), id=call["call_id"])
        elif kind == "tool_result_batch_committed":
            for result in event["results"]:
                run = ran if isinstance(ran := maybe_json(result["text"]), dict) and "exit_code" in ran else {}
                self.result(
                    result["tool_call_id"], run.get("output", result["text"]), failed=bool(run.get("exit_code"))
                )
        if self.open_reply:
            self.open_reply.model = self._model
