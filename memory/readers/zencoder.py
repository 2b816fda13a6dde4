"""Zencoder: a header, then the AI SDK's messages. A tag marks the parts that it injected."""

import re
from collections.abc import Iterator

from memory.readers.base import Bundle, Chat, Conversation, Record, moment

_FOLDER = re.compile(r"Working directory: +(\S.*)")


def read(bundle: Bundle) -> Iterator[Conversation]:
    for file in bundle.find("*.jsonl"):
        session = _ZencoderSession(Conversation(file.stem, file.path))
        bundle.feed(file, bundle.records(file), session.line)
        yield session.conversation


class _ZencoderSession(Chat):
    def line(self, line: Record) -> None:
        role, time = line.get("role"), line.get("createdAt")
        if role is None:
            self.conversation.started = moment(time)
            self.descends_from(line.get("creationReason") != "newChat" and line.get("parentId"), "fork")
        elif role == "system" and (found := _FOLDER.search(line["content"])):
            self.conversation.project = self.conversation.project or found[1].strip()
        elif role in ("user", "assistant", "tool"):
            parts = [part for part in line["content"] if part.get("tag") in (None, "", "user-input")]
            self.ai_sdk({"role": role, "content": parts}, time=time)
