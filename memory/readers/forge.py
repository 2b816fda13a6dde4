"""Forge: a row for each conversation, whose `context` holds every message."""

import re
from collections.abc import Iterator
from functools import partial

from memory.readers.base import Bundle, Chat, Conversation, Record, loads, moment, text_of, tokens

_FOLDER = re.compile("<current_working_directory>([^<]*)<")
_COUNTERS = "prompt_tokens completion_tokens cached_tokens"


def read(bundle: Bundle) -> Iterator[Conversation]:
    for row in bundle.rows("conversations"):
        if row.get("context"):
            session = _ForgeSession(Conversation(text_of(row.get("conversation_id")), title=row.get("title")))
            bundle.feed("conversations", [row], partial(session.row, bundle))
            yield session.conversation


class _ForgeSession(Chat):
    def row(self, bundle: Bundle, row: Record) -> None:
        self.conversation.started = moment(row["created_at"], utc=True)
        self.conversation.updated = moment(row.get("updated_at"), utc=True)
        bundle.feed("conversations", loads(row["context"])["messages"], self._entry)

    def _entry(self, entry: Record) -> None:
        if result := entry["message"].get("tool"):
            output = result["output"]
            self.result(result["call_id"], output.get("values"), failed=bool(output.get("is_error")))
        elif said := entry["message"].get("text"):
            if not self.conversation.project and (found := _FOLDER.search(text_of(said.get("content")))):
                self.conversation.project = found[1].strip()
            message = {
                "role": said["role"].lower(),
                "content": (said.get("raw_content") or {}).get("Text") or said.get("content"),  # as it was typed
                "reasoning": said.get("reasoning_details"),
                "tool_calls": [{**call, "id": call.get("call_id")} for call in said.get("tool_calls") or ()],
            }
            if reply := self.openai(message, time=said.get("timestamp")):
                usage = {name: n.get("actual") for name, n in (entry.get("usage") or {}).items() if isinstance(n, dict)}
                reply.model = said.get("model")
                reply.usage = tokens(usage or None, _COUNTERS, input_includes_cache=True)
