"""Goose: messages of content blocks, in rows or, before 1.10, in a file for each session."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from memory.model import Charge, Conversation, Message, Usage
from memory.readers.base import Bundle, Record, Transcript, count, loads, maybe_json, moment, picked, text_of


def read(bundle: Bundle) -> Iterator[Conversation]:
    messages, ledger = _by_session(bundle, "messages"), _by_session(bundle, "usage_ledger")
    for row in bundle.rows("sessions"):
        session = _GooseSession(row["id"], row)
        session.conversation.born = [row.get("created_at")]
        # Not by time: a tool's result can be stamped before its call.
        rows = sorted(messages[row["id"]], key=lambda one: count(one.get("id")))
        bundle.feed("messages", rows, session.row)
        if entries := ledger[row["id"]]:
            session.conversation.charges = [_charge(entry) for entry in entries]
        yield session.conversation
    for file in bundle.find("*.jsonl"):
        records = bundle.records(file)
        session = _GooseSession(file.stem, next(records, {}))
        bundle.feed(file, records, session.message)
        # The files stay behind when Goose moves them into its database.
        session.conversation.path, session.conversation.fallback = file.path, True
        yield session.conversation


class _GooseSession(Transcript):
    def __init__(self, id: str, header: Record) -> None:
        title = header.get("name") or header.get("description")
        conversation = Conversation(id, project=header.get("working_dir"), title=title)
        conversation.started = moment(header.get("created_at"), utc=True)
        conversation.scheduled = bool(header.get("schedule_id"))
        conversation.metadata = picked(header, "provider_name", "session_type")
        if header.get("session_type") == "sub_agent":
            conversation.parent, conversation.relation = header.get("parent_session_id"), "subagent"
        settings = maybe_json(header.get("model_config_json"))
        self._model = settings.get("model_name") if isinstance(settings, dict) else None
        if header.get("accumulated_input_tokens"):
            conversation.charges = [Charge(_usage(header, "accumulated_"), model=self._model)]
        super().__init__(conversation)

    def row(self, row: Record) -> None:
        content, metadata = loads(row["content_json"]), loads(row.get("metadata_json") or "{}")
        head = {"id": row.get("message_id"), "role": row["role"], "created": row.get("created_timestamp")}
        self.message(head | {"content": content, "metadata": metadata})

    def message(self, record: Record) -> None:
        id, time, content = record.get("id"), record.get("created"), record["content"]
        if (record.get("metadata") or {}).get("userVisible") is False:
            return
        if record["role"] == "user":
            for block in content:
                if block["type"] == "toolResponse":
                    self._answer(block["id"], block["toolResult"])
            self.prompt(text_of(content), id=id, time=time)
            return
        reply = self._reply(id, time)
        self.blocks(reply, content)
        for block in content:
            if block["type"] == "toolRequest" and (call := block["toolCall"].get("value")):
                self.call(reply, call["name"], call.get("arguments"), id=block["id"])

    def _reply(self, id: str | None, time: Any) -> Message:
        """The words and the tool calls of one answer are separate messages in a row."""
        messages = self.conversation.messages
        if messages and messages[-1].role == "reply" and not messages[-1].calls:
            return messages[-1]
        return self.reply(id=id, time=time, model=self._model)

    def _answer(self, call_id: str, result: Record) -> None:
        value = result.get("value")
        if isinstance(value, dict):
            self.result(call_id, value.get("content"), failed=bool(value.get("isError")))
        else:
            self.result(call_id, value or result.get("error"), failed=result.get("status") == "error")


def _by_session(bundle: Bundle, table: str) -> dict[Any, list[Record]]:
    groups = defaultdict(list)
    for row in bundle.rows(table):
        groups[row.get("session_id")].append(row)
    return groups


def _charge(entry: Record) -> Charge:
    return Charge(_usage(entry), time=moment(entry.get("created_timestamp"), utc=True), model=entry.get("model"))


def _usage(row: Record, prefix: str = "") -> Usage:
    names = ("input", "output", "cache_read", "cache_write")
    total, output, read, written = (count(row.get(f"{prefix}{name}_tokens")) for name in names)
    return Usage(max(total - read - written, 0), output, read, written, cost=row.get(f"{prefix}cost"))
