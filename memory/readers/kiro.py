"""Kiro, whose command line and editor have each kept conversations in several ways."""

import json
from collections.abc import Iterator
from typing import Any

from backup.sources.kiro import EXECUTIONS
from memory.model import Conversation, Message, Usage
from memory.readers.base import (
    Bundle,
    File,
    Reader,
    Record,
    Transcript,
    UnknownRecord,
    count,
    loads,
    moment,
    picked,
    text_of,
)

_TABLES = ("conversations_v2", "conversations")
_COUNTERS = ("uncached_input_tokens", "output_tokens", "cache_read_input_tokens", "cache_write_input_tokens")
_BOOKKEEPING = {
    *("turn_start", "turn_end", "session_start", "session_event", "session_metadata", "usage_summary"),
    *("pending_interaction", "interaction_resolved"),
}
_EDIT_ARGUMENTS = {"originalContent": "before", "modifiedContent": "after"}  # as the index knows them
_PREAMBLES = ("# System Prompt", "# Identity", "<identity>", "## Included Rules", "You are operating in a workspace")


def read(bundle: Bundle) -> Iterator[Conversation]:
    found = [_log(bundle, file) for file in bundle.find("sessions/cli/*.jsonl", "sessions/*/messages.jsonl")]
    found += [_document(bundle, file) for file in bundle.find("*.chat", "workspace-sessions/*.json")]
    for table in _TABLES:
        bundle.feed(table, bundle.rows(table), lambda row: found.append(_row(bundle, row)))
    yield from (conversation for conversation in found if conversation.messages)


def _log(bundle: Bundle, file: File) -> Conversation:
    in_folder = file.name == "messages.jsonl"
    session = KiroSession(Conversation(file.folder.rpartition("/")[2] if in_folder else file.stem, file.path))
    header = bundle.neighbour(file, f"{file.folder}/{'session' if in_folder else file.stem}.json")
    bundle.feed(file, [bundle.document(header) or {}], session.describe)
    bundle.feed(file, bundle.records(file), session.event if in_folder else session.entry)
    return session.conversation


def _document(bundle: Bundle, file: File) -> Conversation:
    session = KiroSession(Conversation(file.stem, file.path))
    if isinstance(document := bundle.document(file), dict):  # a list is the index of a workspace's sessions
        bundle.feed(file, [document], session.describe)
        for execution in bundle.find(f"*/{EXECUTIONS}/*"):
            bundle.feed(execution, filter(None, [bundle.document(execution)]), session.note_execution)
        bundle.feed(file, document.get("chat") or document.get("history") or (), session.said)
    return session.conversation


def _row(bundle: Bundle, row: Record) -> Conversation:
    state = loads(row["value"])
    session = KiroSession(Conversation(row.get("conversation_id") or state["conversation_id"], project=row["key"]))
    conversation = session.conversation
    conversation.started, conversation.updated = moment(row.get("created_at")), moment(row.get("updated_at"))
    bundle.feed(_TABLES[0], state["history"], session.exchange)
    return conversation


class KiroSession(Transcript):
    def __init__(self, conversation: Conversation) -> None:
        super().__init__(conversation)
        self._open: Message | None = None
        self._actions: dict[str | None, list[Record]] = {}

    def note_execution(self, execution: Record) -> None:
        """The older editor's session has only "On it." for a reply, and names the execution that holds the real one."""
        self._actions[execution["executionId"]] = execution.get("actions") or []

    def describe(self, header: Record) -> None:
        conversation = self.conversation
        folders = header.get("workspacePaths") or [None]
        conversation.project = header.get("cwd") or header.get("workspaceDirectory") or folders[0]
        conversation.title = header.get("title")
        begun = header.get("created_at") or header.get("createdAt") or (header.get("metadata") or {}).get("startTime")
        conversation.started = moment(begun)
        conversation.updated = moment(header.get("updated_at") or header.get("lastModifiedAt"))
        conversation.metadata = picked(header, "modelId", "agentMode")
        if (parent := header.get("parent_session_id")) and header.get("session_created_reason") == "subagent":
            conversation.parent, conversation.relation = parent, "subagent"

    def entry(self, record: Record) -> None:
        """A line of `sessions/cli/<id>.jsonl`. A streamed reply is several lines with one id."""
        kind, data = record["kind"], record.get("data") or {}
        id, time, parts = data.get("message_id"), (data.get("meta") or {}).get("timestamp"), data.get("content") or ()
        if kind == "Prompt":
            self.prompt("\n".join(_of_kind(parts, "text")), id=id, time=time)
        elif kind == "AssistantMessage":
            reply = self.reply(id=id, time=time)
            reply.text += "".join(_of_kind(parts, "text"))
            self.think(reply, text_of(_of_kind(parts, "thinking")))
            for use in _of_kind(parts, "toolUse"):
                self.call(reply, use["name"], use.get("input"), id=use.get("toolUseId"))
        elif kind == "ToolResults":
            for result in _of_kind(parts, "toolResult"):
                output = [_output(value) for value in _of_kind(result.get("content") or (), "text", "json")]
                self.result(result["toolUseId"], output, failed=result.get("status") == "error")
        else:
            raise UnknownRecord(kind)

    def event(self, record: Record) -> None:
        """A line of `messages.jsonl`. Older ones have a role where newer ones have a typed payload."""
        payload = record.get("payload") or record
        kind, text = payload.get("type") or payload["role"], text_of(payload.get("content"))
        id, time = record.get("id"), record.get("timestamp")
        if kind == "user":
            self._open = None
            self.prompt(text, id=id, time=time)
        elif kind == "tool_result":
            self._open = None
            self.result(payload["toolCallId"], text, failed=payload.get("success") is False)
        elif kind in ("assistant", "tool_call"):
            reply = self._open = self._open or self.reply(id=id, time=time)
            if kind == "tool_call":
                self.call(reply, payload["toolName"], payload.get("args"), id=payload["toolCallId"])
            elif payload.get("operationType") != "Reasoning":
                self.say(reply, text)
            elif text != "...":  # a placeholder for encrypted reasoning
                self.think(reply, text)
        elif kind not in _BOOKKEEPING:
            raise UnknownRecord(kind)

    def exchange(self, exchange: Record) -> None:
        """One request and its answer, from the database."""
        request = exchange.get("request_metadata") or {}
        (sent,) = exchange["user"]["content"].values()
        for result in sent.get("tool_use_results") or ():
            output = [_output(part.get("Text", part.get("Json", ""))) for part in result.get("content") or ()]
            self.result(result.get("tool_use_id"), output, failed=result.get("status") == "Error")
        self.prompt(text_of(sent.get("prompt")), time=exchange["user"].get("timestamp"))
        (answer,) = exchange["assistant"].values()
        time = request.get("stream_end_timestamp_ms") or request.get("request_start_timestamp_ms")
        reply = self.reply(id=answer.get("message_id"), time=time, model=request.get("model_id"))
        self.say(reply, text_of(answer.get("content")))
        if any(tokens := [count(request.get(name)) for name in _COUNTERS]):
            reply.usage = Usage(*tokens)
        for use in answer.get("tool_uses") or ():
            self.call(reply, use["name"], use.get("args") or use.get("orig_args"), id=use.get("id"))

    def said(self, entry: Record) -> None:
        """A message in one of the editor's older documents."""
        message = entry.get("message") or entry
        text = text_of(message.get("content")).strip()
        if message["role"] in ("human", "user") and not text.startswith(_PREAMBLES):
            typed = text.removeprefix("<kiro-ide-message>").removesuffix("</kiro-ide-message>")
            self.prompt(typed, id=message.get("id"))
        elif message["role"] == "assistant" and (actions := self._actions.pop(entry.get("executionId"), None)):
            self._open = None
            for action in actions:
                self._act(action)
        elif message["role"] in ("bot", "assistant") and text not in ("", "I will follow these instructions."):
            self.say(self.reply(id=message.get("id")), text)

    def _act(self, action: Record) -> None:
        kind, given, outcome = action["actionType"], action.get("input") or {}, action.get("output") or {}
        if kind != "say" and not given:  # the editor's own steps, such as asking the model
            return
        reply = self._open = self._open or self.reply(id=action.get("actionId"), time=action.get("emittedAt"))
        if kind == "say":
            self.say(reply, text_of(outcome.get("message")))
            return
        given = {_EDIT_ARGUMENTS.get(name, name): value for name, value in given.items()}
        call = self.call(reply, kind, {"before": "", **given} if "after" in given else given)
        call.result = text_of(outcome.get("output"))
        call.failed = action.get("actionState") in ("Error", "Rejected", "Canceled") or bool(outcome.get("exitCode"))
        self._open = None


def _of_kind(parts: Any, *kinds: str) -> list[Any]:
    return [part["data"] for part in parts if part["kind"] in kinds]


def _output(value: Any) -> str:
    if isinstance(value, dict) and "stdout" in value:
        return text_of([value["stdout"], value.get("stderr")])
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


READER = Reader(read, version=2)
