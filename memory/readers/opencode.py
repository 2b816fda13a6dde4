"""opencode, and the agents with its schema: `session`, `message` and `part` rows, which once were JSON files."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

from memory.model import Conversation, Edit, Message, Usage
from memory.readers.base import (
    Bundle,
    Reader,
    Record,
    Transcript,
    UnknownRecord,
    count,
    images_in,
    loads,
    maybe_json,
    moment,
    picked,
    text_of,
    with_images,
)
from memory.readers.base.compressed import expanded

_SILENT = {"step-start", "step-finish", "snapshot", "agent", "retry"}


def read(bundle: Bundle) -> Iterator[Conversation]:
    messages = _grouped(bundle, "message", "session_id")
    parts = _grouped(bundle, "part", "message_id")
    for row in bundle.rows("session"):
        yield _conversation(bundle, OpencodeSession(row), messages.pop(row.get("id"), []), parts)
    for id, orphans in messages.items():
        yield _conversation(bundle, OpencodeSession({"id": id}), orphans, parts)
    yield from _from_files(bundle)


def usage_of(message: Record) -> Usage | None:
    if not (tokens := message.get("tokens")):
        return None
    cache = tokens.get("cache") or {}
    usage = Usage(*map(count, (tokens.get("input"), tokens.get("output"), cache.get("read"), cache.get("write"))))
    usage.reasoning, usage.cost = count(tokens.get("reasoning")), message.get("cost")
    # Releases differ on whether output includes reasoning. The total tells.
    if count(tokens.get("total")) > usage.input + usage.output + usage.cache_read + usage.cache_write:
        usage.output += usage.reasoning
    usage.output = max(usage.output, usage.reasoning)
    return usage


class OpencodeSession(Transcript):
    def __init__(self, row: Record, path: str | None = None) -> None:
        title, parent = text_of(row.get("title")), row.get("parent_id")
        conversation = Conversation(text_of(row.get("id")), path, row.get("directory"), parent=parent)
        conversation.title = None if title.startswith(("New session - ", "Child session - ")) else title
        conversation.relation = "subagent" if parent else None
        conversation.started = moment(row.get("time_created"))
        conversation.metadata = picked(row, "version", "agent", "slug", "time_archived")
        super().__init__(conversation)
        # After an undo the rows from this message on stay until the next prompt, but are no longer sent.
        revert = maybe_json(row.get("revert"))
        self.first_undone = revert.get("messageID") if isinstance(revert, dict) else None

    def message(self, data: Record) -> Message:
        created = data["time"]["created"]
        message = self.add("reply" if data["role"] == "assistant" else "prompt", id=data["id"], time=created)
        message.key = str(created)  # a fork keeps the times of its copies, and gives them new ids
        if message.role == "reply":
            message.model, message.usage = data.get("modelID"), usage_of(data)
            if error := data.get("error"):
                self.add("note", text_of((error.get("data") or {}).get("message") or error.get("name")), time=created)
        return message

    def part(self, message: Message, part: Record) -> None:
        kind = part["type"]
        if kind == "text":
            if not part.get("synthetic"):
                self.say(message, _as_typed(part["text"]) if message.role == "prompt" else part["text"])
        elif kind == "reasoning":
            self.think(message, part["text"])
        elif kind == "tool":
            self._tool(message, part, part["state"])
        elif kind == "file":
            message.images += images_in([part])
        elif kind == "compaction":
            message.role = "summary"  # whose text the model writes as the next reply
        elif kind == "subtask":
            self.say(message, part["prompt"])
        elif kind == "patch":  # what changed on disk during the step, by whichever tool
            if len(message.calls) == 1 and message.calls[0].name == "bash":
                message.calls[0].edits = [Edit(path, "") for path in part["files"]]
        elif kind not in _SILENT:
            raise UnknownRecord(kind)

    def _tool(self, message: Message, part: Record, state: Record) -> None:
        call = self.call(message, part["tool"], state.get("input"), id=part.get("callID"))
        details = state.get("metadata") or {}
        call.result = state.get("output", state.get("error"))
        if isinstance(call.result, str):
            call.result = with_images(call.result, state.get("attachments"))
        call.failed = state.get("status") == "error" or bool(details.get("exit"))
        call.child = details.get("sessionId")
        if details.get("diff") and (path := state["input"].get("filePath")):
            call.edits = [Edit(path, details["diff"])]


def _conversation(
    bundle: Bundle, session: OpencodeSession, messages: list[Record], parts: dict[Any, list[Record]]
) -> Conversation:
    def add(data: Record) -> None:
        message = session.message(data)
        own = sorted(map(expanded, parts.get(data["id"], ())), key=lambda part: str(part.get("id")))
        bundle.feed("part", own, lambda part: session.part(message, part))
        if message.role == "summary" and isinstance(summary := data.get("summary"), dict):
            message.text = message.text or text_of(summary.get("body"))  # as some forks have it
        elif data.get("summary") is True:
            _move_to_summary(message, session.conversation.messages[-3:])

    bundle.feed("message", map(expanded, sorted(messages, key=lambda held: _order(expanded(held)))), add)
    conversation = session.conversation
    ids = [message.id for message in conversation.messages]
    if session.first_undone and session.first_undone in ids:
        for message in conversation.messages[ids.index(session.first_undone) :]:
            message.removed = True
    conversation.messages = [one for one in conversation.messages if one.role != "prompt" or one.text]
    return conversation


def _move_to_summary(reply: Message, before: list[Message]) -> None:
    """A compaction's text is written as the next reply, which keeps the usage."""
    for message in before:
        if message.role == "summary" and not message.text:
            message.text, reply.text = reply.text, ""


def _order(message: Record) -> tuple[float, str]:
    time = message.get("time")
    return (isinstance(time, dict) and moment(time.get("created"))) or 0, str(message.get("id"))


def _grouped(bundle: Bundle, table: str, column: str) -> dict[Any, list[Record]]:
    groups: dict[Any, list[Record]] = defaultdict(list)

    def add(row: Record) -> None:
        record = {"time": {"created": row.get("time_created")}, **loads(row["data"]), "id": row["id"]}
        groups[row[column]].append(bundle.hold(record))

    bundle.feed(table, bundle.rows(table), add)
    return groups


def _from_files(bundle: Bundle) -> Iterator[Conversation]:
    """Before the database, each row was a file. They stay behind after the migration, so the rows come first."""
    yield from _from_storage(bundle, "storage/", "session")
    yield from _from_storage(bundle, "project/*/storage/session/", "info")


def _from_storage(bundle: Bundle, storage: str, of_sessions: str) -> Iterator[Conversation]:
    sessions = bundle.find(f"{storage}{of_sessions}/*.json")
    if not sessions:
        return
    messages = _grouped_files(bundle, f"{storage}message", "sessionID")
    parts = _grouped_files(bundle, f"{storage}part", "messageID")
    for file in sessions:
        if isinstance(info := bundle.document(file), dict):
            row = {**info, "id": file.stem, "parent_id": info.get("parentID")}
            conversation = _conversation(bundle, OpencodeSession(row, file.path), messages.get(file.stem, []), parts)
            conversation.fallback = True
            yield conversation


def _grouped_files(bundle: Bundle, folder: str, field: str) -> dict[Any, list[Record]]:
    groups: dict[Any, list[Record]] = defaultdict(list)
    documents: Iterable[Record] = filter(None, map(bundle.document, bundle.find(f"{folder}/*.json")))
    bundle.feed(folder, documents, lambda one: groups[one[field]].append(bundle.hold(one)))
    return groups


def _as_typed(text: str) -> str:
    """`opencode run` puts an argument that has spaces in double quotes, and escapes those inside it."""
    inner = text[1:-1]
    if " " in inner and text[0] == text[-1] == '"' and '"' not in inner.replace('\\"', ""):
        return inner.replace('\\"', '"')
    return text


READER = Reader(read, version=2)
