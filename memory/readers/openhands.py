"""OpenHands CLI: a numbered file for each event. The other kinds of event are its own state."""

from collections.abc import Iterator

from memory.readers.base import Bundle, Chat, Conversation, Reader, Record, feed_document, text_of


def read(bundle: Bundle) -> Iterator[Conversation]:
    if files := sorted(bundle.find("*/events/*.json"), key=lambda file: (len(file.name), file.name)):
        session = _OpenHandsSession(Conversation(files[0].path.split("/")[-3], files[0].path))
        for file in files:
            feed_document(bundle, file, session.event)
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


READER = Reader(read, version=2)
