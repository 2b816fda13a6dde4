"""QwenPaw: AgentScope's messages, in an agent's state, in the daily files of compacted turns, and as rows."""

from collections.abc import Iterator
from functools import partial

from memory.readers.base import (
    Bundle,
    Chat,
    Conversation,
    File,
    Reader,
    Record,
    Usage,
    feed_document,
    in_order,
    loads,
    moment,
    text_of,
    tokens,
)

_TABLE = "conversation_history"
_COUNTERS = "input_tokens output_tokens cache_input_tokens cache_creation_input_tokens"
_NOT_TYPED = ("scroll_memory", "auto_continue", "loop_continuation", "rubric_evaluation")


def read(bundle: Bundle) -> Iterator[Conversation]:
    files = bundle.find("*.json", "*.jsonl")
    if bundle.id is None or not (files or bundle.rows(_TABLE)):
        return
    # The rows keep what a compaction takes out of the state, but only the state has the usage.
    messages = _QwenPawMessages()
    bundle.feed(_TABLE, in_order(bundle.rows(_TABLE), "seq"), messages.row)
    for file in files:
        if file.name.endswith(".jsonl"):
            bundle.feed(file, bundle.records(file), messages.put)
        else:
            feed_document(bundle, file, partial(messages.state, bundle, file))
    session = _QwenPawSession(Conversation(bundle.id, files[-1].path if files else None))
    bundle.feed(files[-1] if files else _TABLE, messages.by_time(), session.message)
    yield session.conversation


class _QwenPawMessages:
    """The last form of each message."""

    def __init__(self) -> None:
        self._by_id: dict[object, Record] = {}

    def put(self, message: Record) -> None:
        self._by_id[message.get("id") or len(self._by_id)] = message

    def state(self, bundle: Bundle, file: File, document: Record) -> None:
        agent = document["agent"]
        if "state" in agent:
            bundle.feed(file, agent["state"]["context"], self.put)
        else:  # Before 2.0, each message was paired with its marks.
            bundle.feed(file, agent["memory"]["content"], lambda pair: self.put(pair[0]))

    def row(self, row: Record) -> None:
        message = {"id": row.get("dedup_key"), "created_at": row.get("created_at")}
        if row["kind"] == "tool_result":
            result = {"id": row["tool_call_id"], "output": row.get("content"), "state": row.get("tool_state")}
            self.put(message | {"role": "system", "content": [result | {"type": "tool_result"}]})
        else:
            content = loads(row["blocks"]) if row.get("blocks") else row.get("content") or ""
            metadata = loads(row.get("metadata") or "{}")
            self.put(message | {"role": row["role"], "content": content, "metadata": metadata})

    def by_time(self) -> list[Record]:
        messages = list(self._by_id.values())
        return sorted(messages, key=lambda one: _time(one) or 0) if all(map(_time, messages)) else messages


def _time(message: Record) -> float | None:
    return moment(message.get("created_at") or message.get("timestamp"))


def _usage(counters: object) -> Usage | None:
    """These are the provider's own. OpenAI's input includes the cache, so a smaller one must be Anthropic's."""
    usage = tokens(counters, _COUNTERS)
    if usage and not usage.cache_write and usage.input >= usage.cache_read:
        usage.input -= usage.cache_read
    return usage


class _QwenPawSession(Chat):
    def message(self, message: Record) -> None:
        """Since 2.0 a reply holds a whole turn, with its calls and their results."""
        role, content, id = message["role"], message["content"], message.get("id")
        blocks = content if isinstance(content, list) else []
        if role == "assistant":
            reply = self.reply(id=id, time=_time(message))
            reply.usage = _usage(message.get("usage"))
            self.blocks(reply, content)
            for block in blocks:
                if block["type"] == "tool_call":
                    self.call(reply, block["name"], block.get("input"), id=block["id"])
        elif role == "user" and (message.get("metadata") or {}).get("qwenpaw_tag") not in _NOT_TYPED:
            self.anthropic(message, id=id, time=_time(message))
        for block in blocks:
            if block["type"] == "tool_result":
                self.result(block["id"], text_of(block.get("output")), failed=block.get("state") in ("error", "denied"))


READER = Reader(read, version=4, texts=("*tool_result*/*.txt",))
