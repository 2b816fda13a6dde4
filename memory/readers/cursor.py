"""The Cursor editor: a `composerData:` row lists a chat's messages, and each is a `bubbleId:` row."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from memory.model import Conversation, Label, Message, Usage
from memory.readers._file_uris import path_of
from memory.readers.base import Bundle, Reader, Record, Transcript, count, loads, maybe_json, moment, picked, text_of

_TABLE = "cursorDiskKV"
_USER = 1


def read(bundle: Bundle) -> Iterator[Conversation | Label]:
    chats: dict[str, Record] = {}
    bubbles: defaultdict[str, dict[str, Record]] = defaultdict(dict)

    def sort(row: Record) -> None:
        kind, _, rest = row["key"].partition(":")
        if kind == "composerData" and row["value"]:
            chats[rest] = {**loads(row["value"])}
        elif kind == "bubbleId" and row["value"]:
            chat, _, id = rest.partition(":")
            bubbles[chat][id] = {"bubbleId": id, **loads(row["value"])}

    bundle.feed(_TABLE, bundle.rows(_TABLE), sort)
    for id in chats | bubbles:
        conversation = _chat(bundle, id, chats.get(id, {}), bubbles[id])
        if conversation.messages:  # every chat box that was ever opened has a row
            yield conversation
    yield from _labels(bundle)


def _labels(bundle: Bundle) -> list[Label]:
    """Before version 3 only a workspace's own database says which chats belong to it."""
    labels: list[Label] = []

    def listed(row: Record) -> None:
        for chat in loads(row["value"]).get("allComposers", ()):
            labels.append(Label(chat["composerId"], project=_workspace(chat) or bundle.project))

    lists = ("composer.composerData", "composer.composerHeaders")
    bundle.feed("ItemTable", (row for row in bundle.rows("ItemTable") if row["key"] in lists), listed)
    return labels


def _workspace(chat: Record) -> str | None:
    return path_of((chat.get("workspaceIdentifier") or {}).get("uri"))


def _chat(bundle: Bundle, id: str, header: Record, bubbles: dict[str, Record]) -> Conversation:
    chat = CursorChat(Conversation(id))
    bundle.feed(_TABLE, [header], chat.describe)
    unlisted = dict(bubbles)
    # The oldest chats hold their messages themselves.
    listed = header.get("fullConversationHeadersOnly") or header.get("conversation") or ()
    bundle.feed(_TABLE, listed, lambda entry: chat.bubble(unlisted.pop(entry.get("bubbleId"), entry)))
    shown = len(chat.conversation.messages)
    chat.end_reply()
    bundle.feed(_TABLE, sorted(unlisted.values(), key=lambda bubble: _time(bubble) or 0), chat.bubble)
    for message in chat.conversation.messages[shown:]:
        message.removed = bool(listed)  # editing an earlier prompt leaves the rows of what followed it
    return chat.conversation


class CursorChat(Transcript):
    _model: str | None = None
    _open: Message | None = None

    def describe(self, header: Record) -> None:
        conversation = self.conversation
        conversation.title, conversation.project = header.get("name"), _workspace(header)
        conversation.started = moment(header.get("createdAt"))
        conversation.updated = moment(header.get("lastUpdatedAt"))
        conversation.metadata = picked(header, "unifiedMode", "status", "createdOnBranch")
        if parent := (header.get("subagentInfo") or {}).get("parentComposerId"):
            conversation.parent, conversation.relation = parent, "subagent"

    def end_reply(self) -> None:
        self._open = None

    def bubble(self, bubble: Record) -> None:
        """Thinking, words and each tool call are bubbles of their own. A call ends the reply that they make up."""
        id, text = bubble.get("bubbleId"), text_of(bubble.get("text") or bubble.get("rawText"))
        model = (bubble.get("modelInfo") or {}).get("modelName")
        self._model = None if model == "default" else model or self._model
        folder = path_of((bubble.get("workspaceUris") or [None])[0]) or text_of(bubble.get("workspaceProjectDir"))
        self.conversation.project = self.conversation.project or folder or None
        if bubble["type"] == _USER:
            self.end_reply()
            self.prompt(text, id=id, time=_time(bubble))
            return
        thinking, tool = text_of(bubble.get("thinking")), bubble.get("toolFormerData") or {}
        tokens = bubble.get("tokenCount") or {}
        usage = Usage(count(tokens.get("inputTokens")), count(tokens.get("outputTokens")))
        if not (text or thinking or tool.get("name") or usage.input or usage.output):
            return
        reply = self._open = self._open or self.reply(id=id, time=_time(bubble), model=self._model)
        self.think(reply, thinking)
        self.say(reply, text)
        if usage.input or usage.output:
            before = reply.usage or Usage()
            reply.usage = Usage(before.input + usage.input, before.output + usage.output)
        if tool.get("name"):
            call = self.call(reply, tool["name"], tool.get("rawArgs") or tool.get("params"), id=tool.get("toolCallId"))
            call.result, call.failed = _result(tool.get("result")), tool.get("status") == "error"
            self.end_reply()


def _time(bubble: Record) -> float | None:
    return moment(bubble.get("createdAt") or bubble.get("timestamp"))


def _result(result: Any) -> str | None:
    parsed = maybe_json(result)
    words = parsed.get("output") or parsed.get("contents") if isinstance(parsed, dict) else None
    return words if isinstance(words, str) else None if result is None else str(result)


READER = Reader(read, version=2, ignored_rows=lambda files: (b"agentKv:", b"composer.content.", b"checkpointId:"))
