"""Kimi Code: a log of events for each agent of a session. The Kimi CLI before it kept chat messages."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import astuple
from typing import Any

from memory.model import Charge, Conversation, Message, Usage
from memory.readers.base import Bundle, Chat, File, Reader, Record, Transcript, count, moment, text_of, tokens, without

_COUNTERS = ("inputOther", "output", "inputCacheRead", "inputCacheCreation")
_LEGACY_COUNTERS = "input_other output input_cache_read input_cache_creation"
_SET_ASIDE = re.compile(r"context_(\d+)\.jsonl")


def read(bundle: Bundle) -> Iterator[Conversation]:
    for file in bundle.find("sessions/*/agents/*/wire.jsonl"):
        wire = _KimiWire(_conversation(bundle, file))
        bundle.feed(file, bundle.records(file), wire.event)
        yield wire.finish()
    for file in bundle.find("sessions/*.jsonl"):
        if file.name == "context.jsonl" or file.path.count("/") == 2:
            yield _legacy(bundle, file)


def _conversation(bundle: Bundle, file: File) -> Conversation:
    folder, _, agent = file.folder.rpartition("/agents/")
    session = folder.rpartition("/")[2]
    state = bundle.document(bundle.neighbour(file, f"{folder}/state.json")) or {}
    conversation = Conversation(_id(session, agent), file.path, state.get("cwd") or state.get("workDir"))
    if agent != "main":
        parent = ((state.get("agents") or {}).get(agent) or {}).get("parentAgentId") or "main"
        conversation.parent, conversation.relation = _id(session, parent), "subagent"
        return conversation
    conversation.title, conversation.started = state.get("title"), moment(state.get("createdAt"))
    if original := state.get("forkedFrom"):
        conversation.parent, conversation.relation = original, "fork"
    return conversation


def _id(session: str, agent: str) -> str:
    return session if agent == "main" else f"{session}:{agent}"


class _KimiWire(Transcript):
    """Takes the events that build the model's context. The many others repeat them, or are bookkeeping."""

    def __init__(self, conversation: Conversation) -> None:
        super().__init__(conversation)
        self._model: str | None = None
        self._billed: list[tuple[Charge, bool]] = []  # each call of the model, and whether it may be a step's

    def event(self, record: Record) -> None:
        time = record.get("time")
        match record["type"]:
            case "llm.request":
                self._model = record.get("model")
            case "usage.record":
                charge = Charge(_usage(record["usage"]), f"{time}", moment(time), self._model or record.get("model"))
                self._billed.append((charge, record.get("usageScope") != "session"))
            case "context.append_message":
                self._message(record["message"], time)
            case "context.append_loop_event":
                self._step(record["event"], time)
            case "context.apply_compaction":
                summary = record.get("summary") or record.get("contextSummary")
                self.add("summary", text_of(summary["content"] if isinstance(summary, dict) else summary), time=time)
            case "context.undo":
                self._undo(record["count"])

    def finish(self) -> Conversation:
        """Charge what no reply has: a compaction, or a step that was cut short."""
        paid = Counter(astuple(message.usage) for message in self.conversation.messages if message.usage)
        for charge, of_a_step in self._billed:
            if of_a_step and paid[counters := astuple(charge.usage)]:
                paid[counters] -= 1
            else:
                self.conversation.charges.append(charge)
        return self.conversation

    def _message(self, message: Record, time: Any) -> None:
        origin, content = message.get("origin") or {"kind": "user"}, message.get("content")
        if message["role"] == "assistant":  # as in a session that came from the Kimi CLI
            reply = self.reply(id=message.get("id"), time=time)
            for part in content or ():
                self._part(reply, part)
            for call in message.get("toolCalls") or ():
                function = call.get("function", call)
                self.call(reply, function["name"], function.get("arguments"), id=call["id"])
        elif message["role"] == "tool":
            self.result(message.get("toolCallId"), content)
        elif origin["kind"] == "user" or origin.get("name") == "subagent":
            self.prompt(text_of(content), id=message.get("id"), time=time)

    def _step(self, event: Record, time: Any) -> None:
        kind = event["type"]
        if kind == "tool.result":
            self.result(event["toolCallId"], event["result"].get("output"), failed=bool(event["result"].get("isError")))
        elif kind in ("content.part", "tool.call", "step.end"):
            reply = self.reply(id=event.get("stepUuid") or event["uuid"], time=time, model=self._model)
            if kind == "content.part":
                self._part(reply, event["part"])
            elif kind == "tool.call":
                self.call(reply, event["name"], event.get("args"), id=event["toolCallId"])
            elif usage := event.get("usage"):
                reply.usage = _usage(usage)

    def _part(self, reply: Message, part: Record) -> None:
        self.think(reply, text_of(part.get("think")))
        self.say(reply, text_of(part))

    def _undo(self, prompts: int) -> None:
        for message in reversed(self.conversation.messages):
            if prompts <= 0:
                break
            prompts -= message.role == "prompt" and not message.removed
            message.removed = True


def _usage(usage: Record) -> Usage:
    return Usage(*(count(usage.get(name)) for name in _COUNTERS))


def _legacy(bundle: Bundle, file: File) -> Conversation:
    session, _, agent = file.path.removesuffix("/context.jsonl").partition("/subagents/")
    id = session.split("/")[2].removesuffix(".jsonl")
    chat = _KimiCliChat(Conversation(_id(id, agent or "main"), file.path))
    chat.descends_from(agent and id, "subagent")
    siblings = [one for one in bundle.files if (one.root, one.folder) == (file.root, file.folder)]
    earlier = {int(match[1]): one for one in siblings if (match := _SET_ASIDE.fullmatch(one.name))}
    for context in (*(earlier[number] for number in sorted(earlier)), file):
        bundle.feed(context, chat.unseen(bundle.records(context)), chat.message)
    for wire in siblings:
        if wire.name == "wire.jsonl":
            bundle.feed(wire, bundle.records(wire, ignore=lambda line: b"token_usage" not in line), chat.status)
    return chat.conversation


class _KimiCliChat(Chat):
    """A compaction or a rewind sets the file of messages aside under a number, and begins another."""

    def __init__(self, conversation: Conversation) -> None:
        super().__init__(conversation)
        self._seen: set[int] = set()

    def unseen(self, records: Iterator[Record]) -> Iterator[Record]:
        """A file begins with copies of what was kept, which may follow a summary."""
        earlier, is_copying = frozenset(self._seen), True
        for number, record in enumerate(one for one in records if not text_of(one.get("role")).startswith("_")):
            self._seen.add(digest := hash(json.dumps(record, sort_keys=True)))
            if not (is_copying and digest in earlier):
                is_copying = is_copying and number == 0
                yield record

    def message(self, record: Record) -> None:
        if record["role"] != "user":
            self.openai(record)
        elif (text := text_of(record["content"])).startswith("<system>Previous context has been compacted"):
            self.add("summary", without(text, "system").strip())
        else:
            self.prompt(without(text, "system"))

    def status(self, record: Record) -> None:
        if record["message"]["type"] == "StatusUpdate":
            status = record["message"]["payload"]
            usage = tokens(status["token_usage"], _LEGACY_COUNTERS)
            self.charge(usage, id=status.get("message_id"), time=record.get("timestamp"))


READER = Reader(read, version=2)
