"""Ante: events that are tagged by their only key. The other kinds are for its screen."""

import json
from collections.abc import Iterator
from typing import Any

from memory.readers.base import Bundle, Conversation, Record, ToolCall, moment, picked, text_of
from memory.readers.base.chats import Chat, beside, feed_document, tokens


def read(bundle: Bundle) -> Iterator[Conversation]:
    for file in bundle.find("*/events.jsonl"):
        session = _AnteSession(Conversation(file.folder.rpartition("/")[2], file.path))
        feed_document(bundle, beside(bundle, file, "meta.json"), session.describe)
        session.descends_from(file.folder.rpartition("/subagents/")[0].rpartition("/")[2], "subagent")
        bundle.feed(file, bundle.records(file), session.record)
        yield session.conversation


class _AnteSession(Chat):
    def describe(self, meta: Record) -> None:
        conversation = self.conversation
        conversation.project = meta.get("dir") or meta.get("cwd")
        conversation.started = moment(meta.get("started_time"))
        conversation.metadata |= picked(meta, "model")
        self.descends_from(meta.get("forked_from"), "fork")

    def record(self, record: Record) -> None:
        if isinstance(record["event"], dict):
            for kind, value in record["event"].items():
                self._event(kind, value, record.get("id"), record.get("timestamp"))

    def _event(self, kind: str, value: Any, id: str | None, time: Any) -> None:
        if kind == "UserInput":
            self.prompt(value, id=id, time=time)
        elif kind == "AgentMessage":
            self.say(self.step(id=id, time=time), value)
        elif kind == "ToolStart":
            self.call(self.step(id=id, time=time), value["name"], value.get("args"), id=value["id"])
        elif kind == "ToolEnd":
            self.result(value["tool_use_id"], _output(value.get("result_json")), failed=_failed(value))
        elif kind == "ShellOutput":
            call = ToolCall("bash", {"command": value["command"]}, held_result=_output(value), failed=_failed(value))
            self.add("note", id=id, time=time).calls.append(call)
        elif kind == "CompactEnd":
            self.add("summary", text_of(value.get("summary")), id=id, time=time)
        elif kind == "UsageUpdate":
            self.charge(tokens(value["usage"], "input_tokens output_tokens"), id=id, time=time)


def _unwrapped(result: Any) -> Record:
    inner = result.get("Completed", result) if isinstance(result, dict) else None
    return inner if isinstance(inner, dict) else {}


def _output(result: Any) -> str:
    run = _unwrapped(result)
    if "stdout" in run:
        return text_of([run["stdout"], run.get("stderr")])
    return text_of(result) or json.dumps(run or result, ensure_ascii=False)


def _failed(end: Record) -> bool:
    exit_code = _unwrapped(end.get("result_json", end)).get("exit_code")
    return end.get("status") in ("Failed", "Cancelled", "Denied") or bool(exit_code)
