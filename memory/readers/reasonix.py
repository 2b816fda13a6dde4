"""Reasonix: OpenAI's messages, one to a line or, in version 1, as events in batches of compressed frames."""

import base64
import hashlib
import re
import struct
from collections.abc import Iterator

from memory.readers.base import Bundle, Conversation, File, Record, loads, moment, text_of
from memory.readers.base.chats import Chat, beside, blob_file, feed_document

_SIDE_LOG = re.compile(r"^subagent-|\.(events|guardian|conflicts|adjudication|execution|turns|wire)\.jsonl$")
_WORKSPACE = re.compile(r'^Current workspace: (".*")$', re.MULTILINE)
_HEAD = struct.Struct(">4sII")  # a mark, then the compressed and the plain size
_MAX_FRAME = 8 << 20


def read(bundle: Bundle) -> Iterator[Conversation]:
    logs = bundle.find("*/events.frames")
    for file in logs:
        session = _ReasonixSession(Conversation(file.folder.rpartition("/")[2], file.path))
        log = _ReasonixLog(bundle, file)
        bundle.feed(file, _frames(bundle, file), log.frame)
        bundle.feed(file, log.messages.values(), session.message)
        session.conversation.title = log.title
        feed_document(bundle, beside(bundle, file, "header.json"), session.describe)
        yield session.conversation
    for file in () if logs else bundle.find("*.jsonl"):  # version 1 copies these into a log
        if not _SIDE_LOG.search(file.name):
            session = _ReasonixSession(Conversation(file.stem, file.path))
            bundle.feed(file, bundle.records(file), session.message)
            for name in (f"{file.stem}.meta.json", f"{file.name}.meta"):
                feed_document(bundle, beside(bundle, file, name), session.describe)
            yield session.conversation


class _ReasonixSession(Chat):
    def describe(self, meta: Record) -> None:
        conversation = self.conversation
        title = meta.get("custom_title") or meta.get("topic_title") or meta.get("name") or meta.get("summary")
        project = meta.get("workspace_root") or meta.get("workspace") or meta.get("cwd")
        conversation.title, conversation.project = title or conversation.title, project or conversation.project
        conversation.started = moment(meta.get("created_at"))

    def message(self, message: Record) -> None:
        if message.get("origin") == "host" or message.get("host_authored") or message.get("local_only"):
            if found := _WORKSPACE.search(text_of(message.get("content"))):
                self.conversation.project = loads(found[1])
            return
        if message["role"] != "assistant" and message.get("raw_content"):  # before context was added, or output cut
            message = {**message, "content": message["raw_content"]}
        with self.marking(removed=bool(message.get("removed"))):
            self.openai(message, id=message.get("id"), time=message.get("createdAt"))
        if call := self.calls.get(message.get("tool_call_id") or ""):
            call.failed = bool((message.get("tool_execution") or {}).get("exitCode"))


class _ReasonixLog:
    """The messages after all finished batches. One that was taken out stays, marked `removed`."""

    def __init__(self, bundle: Bundle, file: File) -> None:
        self.messages: dict[object, Record] = {}
        self.title: str | None = None
        self._bundle, self._file = bundle, file
        self._begin: Record = {}
        self._events: list[Record] = []
        self._digest = hashlib.sha256()

    def frame(self, data: bytes) -> None:
        record = loads(data)
        if record["recordType"] == "batch/begin":
            self._begin, self._events, self._digest = record, [], hashlib.sha256()
        elif record["recordType"] == "batch/event":
            self._events.append(record["event"])
        elif record["sha256"] == self._digest.hexdigest():
            self._bundle.feed(self._file, self._events, self._apply)
        else:
            self._bundle.skip(self._file, "a batch that fails its checksum", serious=True)
        self._digest.update(data + b"\0")

    def _apply(self, event: Record) -> None:
        kind = event["kind"]
        if kind in ("message/complete", "message/upsert"):
            self._put(self._payload(event)["message"])
        elif kind == "message/retract":
            for id in self.messages.keys() & self._payload(event)["messageIds"]:
                self.messages[id]["removed"] = True
        elif kind in ("history/replace", "legacy/import"):
            kept = self._payload(event)["messages"]
            for message in self.messages.values():
                message["removed"] = True
            for message in kept:
                self._put(message)
        elif kind == "session/title":
            self.title = self._payload(event)["title"]

    def _put(self, message: Record) -> None:
        key = message.get("id") or len(self.messages)
        time = message.get("createdAt") or self.messages.get(key, self._begin).get("createdAt")
        self.messages[key] = {**message, "createdAt": time}

    def _payload(self, event: Record) -> Record:
        if event.get("payload"):
            return dict(loads(base64.b64decode(event["payload"])))
        digest, folder = event["payloadRef"]["digest"], self._file.folder
        name = f".content-v1/objects/{digest[:2]}/{digest[2:4]}/{digest}"
        places = (self._bundle.neighbour(self._file, f"{top}/{name}") for top in (folder.rpartition("/")[0], folder))
        return dict(self._bundle.document(next(filter(None, places), None)))


def _frames(bundle: Bundle, file: File) -> Iterator[bytes]:
    with file.open() as stream:
        while len(head := stream.read(_HEAD.size)) == _HEAD.size:
            mark, size, plain_size = _HEAD.unpack(head)
            if mark != b"RX4F" or max(size, plain_size) > _MAX_FRAME:
                bundle.skip(file, "a damaged frame, and all after it", serious=True)
                return
            if len(frame := stream.read(size)) == size:  # else it was still being written
                yield bundle.text(blob_file(file.path, frame, compressed=True)).encode()
