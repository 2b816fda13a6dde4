"""Kimi Code: a log of events for each agent of a session. The Kimi CLI before it kept chat messages."""

from collections.abc import Iterator
from typing import Any

from memory.model import Conversation, Message, Usage
from memory.readers.base import Bundle, Chat, File, Record, Transcript, count, moment, text_of, without


def read(bundle: Bundle) -> Iterator[Conversation]:
    for file in bundle.find("sessions/*/agents/*/wire.jsonl"):
        wire = _KimiWire(_conversation(bundle, file))
        bundle.feed(file, bundle.records(file), wire.event)
        yield wire.conversation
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

    _model: str | None = None

    def event(self, record: Record) -> None:
        time = record.get("time")
        match record["type"]:
            case "llm.request":
                self._model = record.get("model")
            case "context.append_message":
                self._message(record["message"], time)
            case "context.append_loop_event":
                self._step(record["event"], time)
            case "context.apply_compaction":
                summary = record.get("summary") or record.get("contextSummary")
                self.add("summary", text_of(summary["content"] if isinstance(summary, dict) else summary), time=time)
            case "context.undo":
                self._undo(record["count"])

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
                names = ("inputOther", "output", "inputCacheRead", "inputCacheCreation")
                reply.usage = Usage(*(count(usage.get(name)) for name in names))

    def _part(self, reply: Message, part: Record) -> None:
        self.think(reply, text_of(part.get("think")))
        self.say(reply, text_of(part))

    def _undo(self, prompts: int) -> None:
        for message in reversed(self.conversation.messages):
            if prompts <= 0:
                break
            prompts -= message.role == "prompt" and not message.removed
            message.removed = True


def _legacy(bundle: Bundle, file: File) -> Conversation:
    conversation = Conversation(file.path.split("/")[2].removesuffix(".jsonl"), file.path)
    chat = Chat(conversation)

    def message(record: Record) -> None:
        if record["role"] == "user":
            chat.prompt(without(text_of(record["content"]), "system"))
        elif not record["role"].startswith("_"):
            chat.openai(record)

    bundle.feed(file, bundle.records(file), message)
    return conversation
