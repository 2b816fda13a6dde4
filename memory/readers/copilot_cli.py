"""Copilot CLI: a log of events for each session, in which a subagent's events carry its id."""

import re
from collections.abc import Iterator
from typing import Any

from backup.sources.copilot_cli import yaml_text
from memory.model import Charge, Conversation, Usage
from memory.readers.base import Bundle, Chat, File, Reader, Record, Transcript, count, moment, picked, text_of


def read(bundle: Bundle) -> Iterator[Conversation]:
    for file in bundle.find("session-state/*.jsonl"):
        session = CopilotEvents(Conversation(file.path.split("/")[1].removesuffix(".jsonl"), file.path))
        bundle.feed(file, bundle.records(file), session.event)
        if workspace := bundle.neighbour(file, f"{file.folder}/workspace.yaml"):
            session.describe(bundle.text(workspace))
        yield from session.finish()
    for file in bundle.find("history-session-state/*.json"):
        if isinstance(document := bundle.document(file), dict):
            yield _oldest_session(bundle, file, document)


def _oldest_session(bundle: Bundle, file: File, document: Record) -> Conversation:
    """Before version 0.0.342 a session was one document. A newer one that resumes it makes a log with the same id."""
    conversation = Conversation(text_of(document.get("sessionId")) or file.stem, file.path, fallback=True)
    conversation.started = moment(document.get("startTime"))
    chat = Chat(conversation)
    chat.injected = ("reminder", "current_datetime")
    bundle.feed(file, document.get("chatMessages") or (), chat.openai)
    return conversation


class CopilotEvents:
    """Events of the many other types say nothing that these do not."""

    def __init__(self, conversation: Conversation) -> None:
        self._main = conversation
        self._model: str | None = None
        self._thought = ""  # older releases log it as an event of its own, before the reply
        self._started: dict[str | None, str] = {}  # each subagent's id, by the call that started it
        self._agents: dict[str | None, Transcript] = {None: Transcript(self._main)}
        # Older releases log no usage for each call. They log totals on a clean exit, and each reply's output.
        self._totals: dict[str, list[Charge]] = {}
        self._since_totals: list[Charge] = []

    def event(self, record: Record) -> None:
        data, id, time = record["data"], record.get("id"), record.get("timestamp")
        agent = self._agent(record.get("agentId") or self._started.get(data.get("parentToolCallId")))
        match record["type"]:
            case "session.start":
                self._main.project, self._main.started = (data.get("context") or {}).get("cwd"), moment(time)
                self._main.metadata = picked(data, "copilotVersion")
                self._model = data.get("selectedModel")
            case "session.model_change":
                self._model = data.get("newModel")
            case "assistant.reasoning":
                self._thought = text_of(data.get("content"))
            case "user.message" if not str(data.get("source")).startswith(("system", "skill")):
                agent.prompt(data["content"], id=id, time=time)
            case "assistant.message":
                chosen = self._model if agent.conversation is self._main and self._model != "auto" else None
                reply = agent.reply(id=data.get("messageId"), time=time, model=data.get("model") or chosen)
                agent.think(reply, text_of(data.get("reasoningText")) or self._thought)
                self._thought = ""
                if written := count(data.get("outputTokens")):
                    # With an id, an older copy of the session would add this to the totals that cover it.
                    self._since_totals.append(Charge(Usage(output=written), None, moment(time), reply.model))
                agent.say(reply, text_of(data.get("content")))
                for request in data.get("toolRequests") or ():
                    agent.call(reply, request["name"], request.get("arguments"), id=request["toolCallId"])
            case "tool.execution_start" if data["toolCallId"] not in agent.calls:
                agent.call(
                    agent.reply(id=id, time=time), data["toolName"], data.get("arguments"), id=data["toolCallId"]
                )
            case "tool.execution_complete":
                output = (data.get("result") or {}).get("content") or (data.get("error") or {}).get("message")
                failed = not data.get("success", True) or bool((data.get("shellExecution") or {}).get("exitCode"))
                agent.result(data["toolCallId"], output, failed=failed)
            case "subagent.started":
                # Older releases give it no id, and mark its events with that of the call.
                child = self._started[data["toolCallId"]] = record.get("agentId") or data["toolCallId"]
                if call := self._agents[None].calls.get(data["toolCallId"]):
                    call.child = child
            case "session.compaction_complete":
                agent.add("summary", text_of(data.get("summaryContent")), id=id, time=time)
            case "session.error":
                agent.add("note", text_of(data.get("message")), id=id, time=time)
            case "session.usage_record":
                agent.conversation.charges.append(_charge(data["usage"], data["usage"].get("model"), id, time))
            case "session.shutdown":
                for model, spent in (data.get("modelMetrics") or {}).items():
                    if spent.get("usage"):
                        self._add_total(model, _charge(spent["usage"], model, id, time))

    def _add_total(self, model: str, total: Charge) -> None:
        """A resumed session goes on counting from its last totals. If these are lower, it has started again."""
        totals = self._totals.setdefault(model, [])
        if totals and _includes(total.usage, totals[-1].usage):
            total.id = totals.pop().id  # so that it also replaces that one in an older copy of the session
        totals.append(total)
        self._since_totals = []

    def describe(self, workspace: str) -> None:
        """`workspace.yaml` has the session's name, and the folder in which it was last used."""
        fields = dict(re.findall(r"^(cwd|name|summary): ([^|>\s].*)", workspace, re.MULTILINE))
        self._main.project = yaml_text(fields.get("cwd", "")) or self._main.project
        self._main.title = yaml_text(fields.get("name") or fields.get("summary", "")) or None

    def finish(self) -> list[Conversation]:
        conversations = [agent.conversation for agent in self._agents.values()]
        if not any(conversation.charges for conversation in conversations):
            self._main.charges = [*(total for totals in self._totals.values() for total in totals), *self._since_totals]
        for subagent in conversations[1:]:
            subagent.project = self._main.project
        return conversations

    def _agent(self, id: str | None) -> Transcript:
        if id not in self._agents:
            child = Conversation(str(id), self._main.path, parent=self._main.id, relation="subagent")
            self._agents[id] = Transcript(child)
        return self._agents[id]


def _includes(later: Usage, earlier: Usage) -> bool:
    return later.input >= earlier.input and later.output >= earlier.output and later.cache_read >= earlier.cache_read


def _charge(tokens: Record, model: str | None, id: str | None, time: Any) -> Charge:
    names = ("input", "output", "cacheRead", "cacheWrite", "reasoning")
    total, output, read, written, reasoning = (count(tokens.get(f"{name}Tokens")) for name in names)
    usage = Usage(max(total - read - written, 0), output, read, written, reasoning)
    return Charge(usage, f"{id}:{model}", moment(time), model)


READER = Reader(read, version=2)
