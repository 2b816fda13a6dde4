"""Copilot CLI: a log of events for each session, in which a subagent's events carry its id."""

import re
from collections.abc import Iterator
from typing import Any

from backup.sources.copilot_cli import yaml_text
from memory.model import Charge, Conversation, Usage
from memory.readers.base import Bundle, File, Record, Transcript, count, moment, picked, text_of


def read(bundle: Bundle) -> Iterator[Conversation]:
    for file in bundle.find("session-state/*.jsonl"):
        session = _CopilotCliSession(file)
        bundle.feed(file, bundle.records(file), session.event)
        if workspace := bundle.neighbour(file, f"{file.folder}/workspace.yaml"):
            session.describe(bundle.text(workspace))
        yield from session.finish()


class _CopilotCliSession:
    """Events of the many other types say nothing that these do not."""

    def __init__(self, file: File) -> None:
        self._main = Conversation(file.path.split("/")[1].removesuffix(".jsonl"), file.path)
        self._agents: dict[str | None, Transcript] = {None: Transcript(self._main)}
        self._totals: list[Charge] = []

    def event(self, record: Record) -> None:
        data, id, time = record["data"], record.get("id"), record.get("timestamp")
        agent = self._agent(record.get("agentId"))
        match record["type"]:
            case "session.start":
                self._main.project, self._main.started = (data.get("context") or {}).get("cwd"), moment(time)
                self._main.metadata = picked(data, "copilotVersion")
            case "user.message" if not str(data.get("source")).startswith(("system", "skill")):
                agent.prompt(data["content"], id=id, time=time)
            case "assistant.message":
                reply = agent.reply(id=data.get("messageId"), time=time, model=data.get("model"))
                agent.think(reply, text_of(data.get("reasoningText")))
                agent.say(reply, text_of(data.get("content")))
                for request in data.get("toolRequests") or ():
                    agent.call(reply, request["name"], request.get("arguments"), id=request["toolCallId"])
            case "tool.execution_complete":
                output = (data.get("result") or {}).get("content") or (data.get("error") or {}).get("message")
                failed = not data.get("success", True) or bool((data.get("shellExecution") or {}).get("exitCode"))
                agent.result(data["toolCallId"], output, failed=failed)
            case "subagent.started" if record.get("agentId"):
                if call := self._agents[None].calls.get(data["toolCallId"]):
                    call.child = agent.conversation.id
            case "session.compaction_complete":
                agent.add("summary", text_of(data.get("summaryContent")), id=id, time=time)
            case "session.error":
                agent.add("note", text_of(data.get("message")), id=id, time=time)
            case "session.usage_record":
                agent.conversation.charges.append(_charge(data["usage"], data["usage"].get("model"), id, time))
            case "session.shutdown":
                models = data.get("modelMetrics") or {}
                self._totals = [_charge(spent["usage"], model, id, time) for model, spent in models.items()]

    def describe(self, workspace: str) -> None:
        """`workspace.yaml` has the session's name, and the folder in which it was last used."""
        fields = dict(re.findall(r"^(cwd|name|summary): ([^|>\s].*)", workspace, re.MULTILINE))
        self._main.project = yaml_text(fields.get("cwd", "")) or self._main.project
        self._main.title = yaml_text(fields.get("name") or fields.get("summary", "")) or None

    def finish(self) -> list[Conversation]:
        conversations = [agent.conversation for agent in self._agents.values()]
        if not any(conversation.charges for conversation in conversations):  # older releases log only totals
            self._main.charges = self._totals
        for subagent in conversations[1:]:
            subagent.project = self._main.project
        return conversations

    def _agent(self, id: str | None) -> Transcript:
        if id not in self._agents:
            child = Conversation(str(id), self._main.path, parent=self._main.id, relation="subagent")
            self._agents[id] = Transcript(child)
        return self._agents[id]


def _charge(tokens: Record, model: str | None, id: str | None, time: Any) -> Charge:
    names = ("input", "output", "cacheRead", "cacheWrite", "reasoning")
    total, output, read, written, reasoning = (count(tokens.get(f"{name}Tokens")) for name in names)
    usage = Usage(max(total - read - written, 0), output, read, written, reasoning)
    return Charge(usage, f"{id}:{model}", moment(time), model)
