"""Cursor's command line. Its transcript has every turn but no tool results, which only the chat's database holds."""

import json
import re
from collections import defaultdict, deque
from collections.abc import Iterator
from datetime import datetime, timedelta, timezone
from typing import Any

from memory.readers._cursor_text import as_records
from memory.readers.base import (
    Bundle,
    Conversation,
    Reader,
    Record,
    Transcript,
    loads,
    moment,
    picked,
    text_of,
    without,
)

_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
_TIMESTAMP = re.compile(
    rf"<timestamp>\w+, ({'|'.join(_MONTHS)}) (\d\d?), (\d{{4}}), (\d\d?):(\d\d)\s([AP])M "
    r"\(UTC(?:([+-])(\d\d?)(?::(\d\d))?)?\)"
)
_INJECTED = ("user_info", "timestamp", "system_reminder", "rules", "attached_files")
_MOST_WAITING = 50  # calls that one reply makes at once
_CHILD = b"\x0a\x20"  # protobuf field 1, 32 bytes long


def read(bundle: Bundle) -> Iterator[Conversation]:
    if bundle.id is None:
        return
    chat = CursorCliChat(Conversation(bundle.id))
    conversation = chat.conversation
    blobs = {row["id"]: row["data"] for row in bundle.rows("blobs") if isinstance(row["data"], bytes)}
    bundle.feed("meta", bundle.rows("meta"), chat.describe)
    for file in bundle.find("chats/*/meta.json"):
        bundle.feed(file, [bundle.document(file) or {}], chat.locate)
    if transcripts := bundle.find("projects/*.jsonl") or ([] if blobs else bundle.find("projects/*.txt")):
        file = max(transcripts, key=lambda file: (not file.gone, file.size))
        conversation.path = file.path
        conversation.fallback = not blobs  # the editor writes such transcripts too, beside its own record
        if file.folder.endswith("/subagents"):
            conversation.parent, conversation.relation = file.folder.split("/")[-2], "subagent"
        records = as_records(bundle.text(file)) if file.name.endswith(".txt") else bundle.records(file)
        bundle.feed(file, records, chat.record)
        bundle.feed("blobs", (blob for blob in blobs.values() if blob.startswith(b"{")), chat.pair)
    else:
        bundle.feed("blobs", _children(blobs.get(chat.root, b"")), lambda id: chat.stored(loads(blobs[id])))
    if conversation.messages:
        yield conversation


def _children(root: bytes) -> Iterator[str]:
    """The root blob begins with the digests of the messages, in order."""
    at, size = 0, len(_CHILD) + 32
    while root.startswith(_CHILD, at):
        yield root[at + len(_CHILD) : at + size].hex()
        at += size


class CursorCliChat(Transcript):
    def __init__(self, conversation: Conversation) -> None:
        super().__init__(conversation)
        self.root = ""
        self._time: float | None = None
        self._unpaired: defaultdict[str, deque[Any]] = defaultdict(deque)

    def describe(self, row: Record) -> None:
        meta = loads(bytes.fromhex(row["value"]))
        self.root = str(meta.get("latestRootBlobId"))
        self.conversation.started = moment(meta.get("createdAt"))
        self.conversation.title = None if meta.get("name") == "New Agent" else meta.get("name")
        self.conversation.metadata = picked(meta, "mode", "lastUsedModel")

    def locate(self, meta: Record) -> None:
        self.conversation.project = meta.get("cwd")

    def record(self, record: Record) -> None:
        if record.get("role") == "user":
            self._user(text_of(record["message"]["content"]))
        elif record.get("role") == "assistant":
            reply = self.reply(id=self._next_id(), time=self._time)
            for part in _parts(record["message"]):
                if part.get("type") == "tool_result" and reply.calls:  # only a transcript in plain text has these
                    waiting = (call for call in reply.calls[-_MOST_WAITING:] if call.result is None)
                    next(waiting, reply.calls[-1]).result = text_of(part.get("content"))
                else:
                    self.blocks(reply, [part])
            for call in reply.calls:
                self._unpaired[_signature(call.name, call.arguments)].append(call)

    def pair(self, blob: bytes) -> None:
        """The transcript's calls have no ids, so each takes that of the next stored call that is just like it."""
        for part in _parts(loads(blob)):
            if part["type"] == "tool-call" and part["toolCallId"] not in self.calls:
                if alike := self._unpaired.get(_signature(part["toolName"], part.get("args"))):
                    self.calls[part["toolCallId"]] = alike.popleft()
            elif part["type"] == "tool-result" and part["toolCallId"] in self.calls:
                self._answer(part)

    def stored(self, message: Record) -> None:
        if message["role"] == "user":
            self._user(text_of(message["content"]))
        elif message["role"] == "assistant":
            reply = self.reply(id=self._next_id(), time=self._time)
            for part in _parts(message):
                if part["type"] == "tool-call":
                    self.call(reply, part["toolName"], part.get("args"), id=part["toolCallId"])
                else:
                    (self.think if part["type"] == "reasoning" else self.say)(reply, text_of(part))
        elif message["role"] == "tool":
            for part in _parts(message):
                self._answer(part)

    def _answer(self, part: Record) -> None:
        result = part.get("result", "")
        self.result(part["toolCallId"], result if isinstance(result, str) else json.dumps(result, ensure_ascii=False))

    def _user(self, text: str) -> None:
        self._time = _sent_at(text) or self._time
        _, wrapped, query = text.partition("<user_query>")
        typed = (query.rpartition("</user_query>")[0] or query) if wrapped else without(text, *_INJECTED)
        self.prompt(typed, id=self._next_id(), time=self._time)

    def _next_id(self) -> str:
        return f"{self.conversation.id}:{len(self.conversation.messages)}"


def _parts(message: Record) -> list[Record]:
    content = message.get("content") or []
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def _signature(name: str, arguments: Any) -> str:
    return json.dumps([name, arguments], sort_keys=True)


def _sent_at(text: str) -> float | None:
    if (found := _TIMESTAMP.search(text)) is None:
        return None
    month, day, year, hour, minute, half, sign, hours, minutes = found.groups()
    offset = timedelta(hours=int(hours or 0), minutes=int(minutes or 0))
    clock = int(hour) % 12 + (12 if half == "P" else 0), int(minute)
    try:
        zone = timezone(-offset if sign == "-" else offset)
        return datetime(int(year), _MONTHS.index(month) + 1, int(day), *clock, tzinfo=zone).timestamp()
    except ValueError:
        return None


READER = Reader(read, version=3, texts=("plans/*.md", "projects/*/agent-tools/*.txt"))
