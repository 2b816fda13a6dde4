"""ZCode: opencode's tables, and files with one of Anthropic's messages on each line."""

from collections.abc import Iterator

from memory.readers import opencode
from memory.readers.base import Bundle, Chat, Conversation, File, Reader


def read(bundle: Bundle) -> Iterator[Conversation]:
    yield from opencode.read(bundle)
    for file in bundle.find("*.jsonl"):
        yield _from_lines(bundle, file)


def _from_lines(bundle: Bundle, file: File) -> Conversation:
    chat = Chat(Conversation(file.stem, file.path, fallback=True))
    bundle.feed(file, bundle.records(file), lambda line: chat.anthropic(line, time=line.get("timestamp")))
    return chat.conversation


READER = Reader(read, builds_on=opencode.READER)
