"""TRAE's command line: Codex's rollouts, in which an item may be in any of several records, or in all of them."""

from collections.abc import Iterator
from typing import Any

from memory.readers import codex
from memory.readers.base import Bundle, Conversation, File, Reader, Record, moment, text_of

_MIRROR_SECONDS = 5  # how far apart two records of one prompt are, where one does not name its turn


def read(bundle: Bundle) -> Iterator[Conversation]:
    for file in bundle.find("*rollout-*.jsonl", "*rollout-*.jsonl.zst"):
        rollout = _TraeRollout(file)
        bundle.feed(file, bundle.records(file), rollout.record)
        yield rollout.conversation


class _TraeRollout(codex.CodexRollout):
    def __init__(self, file: File) -> None:
        super().__init__(file)
        self._seen: set[tuple[str, str]] = set()  # in this turn
        self._asked: tuple[str, str | None, float] = ("", None, 0)

    def record(self, record: Record) -> None:
        kind, payload, time = record.get("type"), record["payload"], record.get("timestamp")
        if kind == "history_mutation":
            if payload["operation"] == "append":  # a replacement repeats what the file holds
                for completion in payload.get("display_completions") or ():
                    self._completed(completion, time)
                for item in payload.get("items") or ():
                    self.item(item, time)
        elif kind == "event_msg" and payload.get("type") == "user_message":
            self._ask(payload["message"], payload.get("turn_id"), time)
        elif kind == "event_msg" and payload.get("type") == "item_completed":
            self._completed(payload, time)
        elif kind == "event_msg" and payload.get("type") == "agent_message":
            self.item({"type": "message", "role": "assistant", "content": payload["message"]}, time)
        else:
            super().record(record)

    def item(self, item: Record, time: Any) -> None:
        identity = item["type"], item.get("call_id") or text_of(item.get("content") or item.get("summary"))
        # It writes its own notices as the user's items, so only the events say what was typed.
        if item.get("role") != "user" and identity not in self._seen:
            self._seen.add(identity)
            super().item(item, time)

    def _completed(self, event: Record, time: Any) -> None:
        item = event["item"]
        if item["type"] == "UserMessage":
            self._ask(text_of(item["content"]), event.get("turn_id"), time)
        elif item["type"] == "AgentMessage":
            self.item({"type": "message", "role": "assistant", "content": item["content"]}, time)

    def _ask(self, text: str, turn: str | None, time: Any) -> None:
        last_text, last_turn, last_time = self._asked
        now = moment(time) or 0
        if text == last_text and (turn == last_turn if turn and last_turn else now - last_time <= _MIRROR_SECONDS):
            self._asked = text, turn or last_turn, last_time
            return
        self._asked = text, turn, now
        self._seen.clear()
        super().item({"type": "message", "role": "user", "content": text}, time)


READER = Reader(read, builds_on=codex.READER)
