"""Gemini CLI: a log of messages and of edits to them. What an edit removes is kept here, and marked."""

import re
from collections.abc import Callable, Iterator
from typing import Any

from memory.model import Conversation, Edit, Message, ToolCall, Usage
from memory.readers.base import (
    Bundle,
    File,
    Reader,
    Record,
    Transcript,
    UnknownRecord,
    count,
    images_in,
    moment,
    text_of,
    with_images,
    without,
)
from memory.readers.base.compressed import expanded

_INJECTED = ("session_context", "loaded_context", "hook_context")
_REFERENCED_FILES = "--- Content from referenced files ---"
# The model never said this: the agent writes it after a summary.
_AFTER_SUMMARY = "Got it. Thanks for the additional context!"
_EXIT_CODE = re.compile(r"^Exit Code: -?[1-9]", re.MULTILINE)


def read(bundle: Bundle) -> Iterator[Conversation]:
    for file in bundle.find("*/chats/*.json", "*/chats/*.jsonl"):
        yield read_chat(bundle, file)


def read_chat(bundle: Bundle, file: File) -> Conversation:
    log = GeminiCliLog(bundle.hold)
    records = bundle.records(file) if file.name.endswith(".jsonl") else filter(None, [bundle.document(file)])
    bundle.feed(file, records, log.apply)
    chat = GeminiCliChat(_conversation(bundle, file, log.header), log)
    bundle.feed(file, map(expanded, log.messages.values()), chat.message)
    return chat.conversation


def add_parts(transcript: Transcript, reply: Message, parts: Any) -> None:
    """Add the Gemini API's parts to a reply."""
    for part in parts if isinstance(parts, list) else [parts]:
        if isinstance(part, dict) and (call := part.get("functionCall")):
            transcript.call(reply, call["name"], call.get("args"), id=call.get("id"))
        elif isinstance(part, dict) and part.get("thought"):
            transcript.think(reply, text_of(part))
        else:
            transcript.say(reply, text_of(part))


def answer(call: ToolCall, response: Record) -> None:
    """Give a call the `response` of a `functionResponse` part."""
    call.result = text_of(response.get("output") or response.get("error") or response.get("content"))
    call.failed = call.failed or "error" in response or bool(_EXIT_CODE.search(call.result[-300:]))


def add_diff(call: ToolCall, display: Any) -> None:
    if isinstance(display, dict) and display.get("fileDiff"):
        call.edits = [Edit(display.get("filePath") or display["fileName"], display["fileDiff"])]


def typed(parts: Any) -> str:
    return without(text_of(parts), *_INJECTED).partition(_REFERENCED_FILES)[0].strip()


class GeminiCliLog:
    """The last form of every message that the file ever had."""

    def __init__(self, hold: Callable[[Record], Record]) -> None:
        self._hold = hold
        self.header: Record = {}
        self.messages: dict[str, Record] = {}
        self.live: dict[str, None] = {}  # in the agent's order

    def apply(self, record: Record) -> None:
        if "id" in record:
            self._put(record)
        elif "$patch" in record:
            self._patch(record["$patch"])
        elif "$rewindTo" in record:
            while self.live and self.live.popitem()[0] != record["$rewindTo"]:
                pass
        elif "$set" in record or "sessionId" in record:
            self.header |= record.get("$set", record)
            if (messages := self.header.pop("messages", None)) is not None:
                self.live.clear()
                for message in messages:
                    self._put(message)
        else:
            raise UnknownRecord(next(iter(record), ""))

    def _put(self, message: Record) -> None:
        self.messages[message["id"]] = self._hold({**expanded(self.messages.get(message["id"], {})), **message})
        self.live[message["id"]] = None

    def _patch(self, patch: Record) -> None:
        for update in patch.get("updates") or ():
            if message := expanded(self.messages.get(update["id"], {})):
                # A later record may reword a reply or mask old tool output, so take from it only what was missing.
                message["content"] = message.get("content") or update.get("content")
                message["toolCalls"] = message.get("toolCalls") or update.get("toolCalls")
                self.messages[update["id"]] = self._hold(message)
        for id in patch.get("removeIds") or ():
            self.live.pop(id, None)
        if order := patch.get("orderIds"):
            self.live = {id: None for id in order if id in self.live} | self.live


class GeminiCliChat(Transcript):
    def __init__(self, conversation: Conversation, log: GeminiCliLog) -> None:
        super().__init__(conversation)
        self._live = log.live

    def message(self, record: Record) -> None:
        kind, content, messages = record["type"], record.get("content"), self.conversation.messages
        id, time, before = record["id"], record.get("timestamp"), len(messages)
        if kind == "user":
            self._user(record)
        elif kind == "gemini" and not record.get("tokens") and text_of(content) == _AFTER_SUMMARY:
            if messages and messages[-1].role == "prompt":
                messages[-1].role = "summary"
        elif kind in ("gemini", "qwen"):
            self._reply(record)
        elif kind in ("error", "warning"):
            self.add("note", text_of(content), id=id, time=time)
        elif kind != "info":
            raise UnknownRecord(kind)
        for message in messages[before:]:
            message.removed = id not in self._live

    def _user(self, record: Record) -> None:
        content = record.get("content")
        responses = [
            part["functionResponse"]
            for part in (content if isinstance(content, list) else ())
            if isinstance(part, dict) and "functionResponse" in part
        ]
        for response in responses:
            if (call := self.calls.get(response.get("id"))) and call.result is None:
                answer(call, response["response"])
        if not responses:
            text = typed(record.get("displayContent") or content)
            self.prompt(text, id=record["id"], time=record.get("timestamp"), images=images_in(content) if text else 0)

    def _reply(self, record: Record) -> None:
        reply = self.reply(id=record["id"], time=record.get("timestamp"), model=record.get("model"))
        if tokens := record.get("tokens"):
            cached, thoughts = count(tokens.get("cached")), count(tokens.get("thoughts"))
            fresh = max(count(tokens.get("input")) - cached, 0) + count(tokens.get("tool"))
            reply.usage = Usage(fresh, count(tokens.get("output")) + thoughts, cached, 0, thoughts)
        add_parts(self, reply, record.get("content"))
        for thought in () if reply.reasoning else record.get("thoughts") or ():
            self.think(reply, ": ".join(filter(None, (thought.get("subject"), thought.get("description")))))
        for entry in record.get("toolCalls") or ():
            call = self.call(reply, entry["name"], entry.get("args"), id=entry.get("id"))
            call.failed, call.child = entry.get("status") in ("error", "cancelled"), entry.get("agentId")
            add_diff(call, entry.get("resultDisplay"))
            for part in entry.get("result") or ():
                if isinstance(part, dict) and "functionResponse" in part:
                    answer(call, part["functionResponse"]["response"])
                    call.result = with_images(
                        call.result or "", part["functionResponse"].get("parts") or entry["result"]
                    )


def _conversation(bundle: Bundle, file: File, header: Record) -> Conversation:
    folder, _, below = file.path.partition("/chats/")
    marker = bundle.neighbour(file, f"{folder}/.project_root")
    conversation = Conversation(text_of(header.get("sessionId")) or file.stem, file.path)
    conversation.project = bundle.text(marker).strip() if marker else None
    conversation.started = moment(header.get("startTime"))
    if "/" in below:
        conversation.parent, conversation.relation = below.split("/")[-2], "subagent"
    else:  # a subagent's summary is its result
        conversation.title = header.get("summary")
    return conversation


READER = Reader(read)
