"""OpenHands CLI: a numbered file for each event. The other kinds of event are its own state."""

from collections.abc import Iterator

from memory.readers.base import Bundle, Chat, Conversation, Reader, Record, feed_document, text_of, tokens

_COUNTERS = "prompt_tokens completion_tokens cache_read_tokens cache_write_tokens reasoning_tokens"


def read(bundle: Bundle) -> Iterator[Conversation]:
    if files := sorted(bundle.find("*/events/*.json"), key=lambda file: (len(file.name), file.name)):
        session = _OpenHandsSession(Conversation(files[0].path.split("/")[-3], files[0].path))
        for file in files:
            feed_document(bundle, file, session.event)
        for file in bundle.find("*/base_state.json"):
            feed_document(bundle, file, session.state)
        yield session.conversation


class _OpenHandsSession(Chat):
    def event(self, event: Record) -> None:
        kind, id, time = event["kind"], event.get("id"), event.get("timestamp")
        if kind == "MessageEvent":
            self.openai(event["llm_message"], id=id, time=time)
        elif kind == "ActionEvent":
            reply, call = self.step(id=id, time=time), event["tool_call"]
            self.think(reply, text_of(event.get("reasoning_content")))
            self.say(reply, text_of(event.get("thought")))
            self.call(reply, event["tool_name"], call.get("arguments") or event["action"], id=event["tool_call_id"])
        elif kind == "ObservationEvent":
            seen = event["observation"]
            failed = bool(seen.get("is_error") or seen.get("exit_code"))
            self.result(event["tool_call_id"], seen.get("content"), failed=failed)
        elif kind in ("AgentErrorEvent", "UserRejectObservation"):
            self.result(event["tool_call_id"], event.get("error") or event.get("rejection_reason"), failed=True)
        elif kind == "Condensation":
            self.add("summary", text_of(event.get("summary")), id=id, time=time)

    def state(self, state: Record) -> None:
        """The totals of the agent's model, and of the one that writes its summaries."""
        for purpose, spent in ((state.get("stats") or {}).get("usage_to_metrics") or {}).items():
            usage = tokens(spent.get("accumulated_token_usage"), _COUNTERS, input_includes_cache=True)
            if usage and usage.input + usage.output:
                usage.cost = spent.get("accumulated_cost") or None
                self.charge(usage, id=f"{self.conversation.id}/{purpose}", model=spent.get("model_name"))


READER = Reader(read, version=3)
