"""pi, and the agents built on it: a `session` header, then a tree of entries."""

from collections.abc import Iterator
from typing import Any

from memory.model import Charge, Conversation, ToolCall, Usage
from memory.readers.base import Bundle, Reader, Record, Transcript, UnknownRecord, count, images_in, moment, text_of

_SILENT = {"model_change", "thinking_level_change", "label", "custom", "custom_message"}
_SILENT |= {"active_tools_change", "context_edit"}


def read(bundle: Bundle) -> Iterator[Conversation]:
    for file in bundle.find("*.jsonl"):
        session = PiSession(Conversation(_id_in(file.name), file.path))
        bundle.feed(file, bundle.records(file), session.entry)
        yield session.finish()


def usage_of(usage: Any) -> Usage | None:
    if not isinstance(usage, dict):
        return None
    cost = usage.get("cost")
    return Usage(
        input=count(usage.get("input")),
        output=count(usage.get("output")),
        cache_read=count(usage.get("cacheRead")),
        cache_write=count(usage.get("cacheWrite")),
        reasoning=count(usage.get("reasoning")),
        cost=cost.get("total") if isinstance(cost, dict) else None,
    )


class PiSession(Transcript):
    def __init__(self, conversation: Conversation) -> None:
        super().__init__(conversation)
        self._parents: dict[str, str | None] = {}
        self._leaf: str | None = None
        self._model: str | None = None

    def entry(self, record: Record) -> None:
        kind, id, time = record.get("type"), record.get("id"), record.get("timestamp")
        if kind == "session":
            self._header(record)
            return
        if isinstance(id, str) and "parentId" in record:
            self._parents[id], self._leaf = text_of(record["parentId"]) or None, id
        if usage := usage_of(record.get("usage")):  # of the call that wrote a summary
            self.conversation.charges.append(Charge(usage, id, moment(time), self._model))
        if kind == "message":
            self.message(record["message"], id, time)
        elif kind == "compaction":
            self.add("summary", text_of(record.get("summary")), id=id, time=time)
        elif kind == "branch_summary":
            self.add("note", text_of(record.get("summary")), id=id, time=time)
        elif kind == "session_info":
            self.conversation.title = record.get("name")
        elif kind not in _SILENT:
            raise UnknownRecord(kind)

    def message(self, message: Record, id: str | None, time: Any) -> None:
        role, content = message["role"], message.get("content")
        time = time or message.get("timestamp")
        if role == "user":
            self.prompt(text_of(content), id=id, time=time, images=images_in(content))
        elif role == "assistant":
            reply = self.reply(id=id, time=time, model=message.get("responseModel") or message.get("model"))
            reply.usage, self._model = usage_of(message.get("usage")), reply.model
            self.blocks(reply, content)
            if error := message.get("errorMessage"):
                self.add("note", text_of(error), id=id, time=time)
        elif role == "toolResult":
            self.result(message.get("toolCallId"), content, failed=bool(message.get("isError")))
        elif role == "bashExecution":
            failed = bool(message.get("exitCode"))
            call = ToolCall("bash", {"command": message["command"]}, held_result=message.get("output"), failed=failed)
            self.add("note", id=id, time=time).calls.append(call)
        elif role not in ("custom", "hookMessage", "system"):
            raise UnknownRecord(role)

    def finish(self) -> Conversation:
        """Mark the branches that the user left: the live one runs from the last entry up to the first."""
        live: set[str] = set()
        at = self._leaf
        while at in self._parents and at not in live:
            live.add(at)
            at = self._parents[at]
        if at is None:  # after a lost line, nobody can tell which branch is live
            for message in self.conversation.messages:
                message.removed = isinstance(message.id, str) and message.id in self._parents and message.id not in live
        return self.conversation

    def _header(self, record: Record) -> None:
        conversation = self.conversation
        conversation.id = text_of(record.get("id")) or conversation.id
        conversation.project, conversation.title = record.get("cwd"), record.get("title")
        conversation.started = moment(record.get("timestamp"))
        if parent := record.get("parentSession"):
            conversation.parent, conversation.relation = _id_in(parent), "fork"


def _id_in(path: str) -> str:
    """A file is named `<time>_<id>.jsonl`."""
    name = path.replace("\\", "/").rpartition("/")[2].removesuffix(".jsonl")
    return name.partition("_")[2] or name


READER = Reader(read, version=2)
