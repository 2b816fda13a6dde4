"""Poolside: events, each with its body under a key that is named like its type. Most are the runtime's own."""

from collections.abc import Iterator

from memory.readers.base import Bundle, Chat, Conversation, Record, text_of, tokens

_COUNTERS = "input_tokens output_tokens cache_read_input_tokens cache_write_input_tokens"


def read(bundle: Bundle) -> Iterator[Conversation]:
    for file in bundle.find("*.ndjson"):
        session = _PoolsideSession(Conversation(file.stem.removeprefix("trajectory-"), file.path))
        bundle.feed(file, bundle.records(file), session.event)
        yield session.conversation


class _PoolsideSession(Chat):
    model: str | None = None

    def event(self, event: Record) -> None:
        kind, id, time = event["type"], event.get("id"), event.get("timestamp")
        body = event.get(kind.replace(".", "_")) or {}
        if kind == "session.start":
            self.conversation.project = next(iter(body.get("working_directories") or ()), None)
        elif kind == "session.input":
            self.prompt(text_of(body.get("prompt")), id=id, time=time)
        elif kind == "thought.end":
            self.think(self.step(id=id, time=time), text_of(body.get("thought")))
        elif kind == "assistant_message.end":
            self.say(self.step(id=id, time=time), text_of(body.get("assistant_message")))
        elif kind == "tool_call.parsed":
            self.call(self.step(id=id, time=time), body["name"], body.get("args"), id=body["id"])
        elif kind == "tool_call.result":
            self.result(body["id"], body.get("observation"), failed=bool(body.get("is_error")))
        elif kind == "tool_call.inference.start":
            self.model = body["chat_completion_request"]["model"]
        elif kind == "tool_call.inference.end":
            self.charge(tokens(body, _COUNTERS), id=id, time=time, model=self.model)
        if self.open_reply:
            self.open_reply.model = self.model
