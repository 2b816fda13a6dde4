"""Junie: a log of events for each session, and a list that gives each its project."""

from collections.abc import Iterator
from contextlib import suppress

from memory.model import Charge, Conversation, Label, Usage
from memory.readers._jetbrains_blocks import JetBrainsBlocks
from memory.readers.base import Bundle, File, Record, count, loads, moment, text_of

_COUNTERS = ("inputTokens", "outputTokens", "cacheInputTokens", "cacheCreateTokens")
# Most of a log's bytes, and the user's environment with its secrets.
_UNWANTED = (b'"kind":"AgentStateUpdatedEvent"', b'"kind":"EnvironmentVariablesUpdatedEvent"')


def read(bundle: Bundle) -> Iterator[Conversation | Label]:
    for file in bundle.find("sessions/index.jsonl"):
        listed = {text_of(line.get("sessionId")): line for line in bundle.records(file)}
        for id, line in listed.items():
            yield Label(id, line.get("taskName"), line.get("projectDir"), moment(line.get("createdAt")))
    for file in bundle.find("sessions/*/events.jsonl"):
        if file.path.count("/") == 2:
            yield _session(bundle, file)


def _session(bundle: Bundle, file: File) -> Conversation:
    session = JunieSession(Conversation(file.path.split("/")[1], file.path))
    records = bundle.records(file, ignore=lambda line: any(kind in line[:300] for kind in _UNWANTED))
    bundle.feed(file, records, session.event)
    steps = list(session.steps.values())
    if not any(step["kind"] == "prompt" for step in steps):
        time = steps[0]["time"] if steps else None
        steps.insert(0, {"kind": "prompt", "text": _headless_task(bundle, file), "time": time})
    bundle.feed(file, steps, session.write)
    return session.conversation


def _headless_task(bundle: Bundle, file: File) -> str:
    """What `junie "task"` was asked is only in the agent's saved state."""
    state = bundle.document(bundle.neighbour(file, f"{file.folder}/state.json"))
    with suppress(LookupError, TypeError, ValueError, RecursionError):
        return text_of(loads(state["event"]["agentEvent"]["blob"])["lastAgentState"]["issue"]["description"])
    return ""


class JunieSession(JetBrainsBlocks):
    def event(self, record: Record) -> None:
        time = record.get("timestampMs")
        if record["kind"] in ("UserPromptEvent", "UserResponseEvent"):
            self.typed(record.get("presentablePrompt") or record["prompt"], time)
        elif record["kind"] == "SessionA2uxEvent":
            self._agent_event(record["event"]["agentEvent"], moment(time))

    def _agent_event(self, event: Record, time: float | None) -> None:
        conversation = self.conversation
        if event["kind"] == "LlmResponseMetadataEvent":
            for spent in event.get("modelUsage") or ():
                usage = Usage(*(count(spent.get(name)) for name in _COUNTERS))
                usage.cost = spent.get("cost")
                id = f"{conversation.id}:{len(conversation.charges)}"
                conversation.charges.append(Charge(usage, id, time, spent.get("model")))
        elif event["kind"] == "CurrentDirectoryUpdatedEvent":
            conversation.project = conversation.project or event.get("currentDirectory")
        elif event["kind"] == "AgentTaskNameUpdatedEvent":
            conversation.title = conversation.title or event.get("name")
        else:
            self.update(event, time)
