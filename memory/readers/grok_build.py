"""Grok Build: the updates of the Agent Client Protocol, in which text comes in chunks. And grok-dev's rows."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from memory.readers.base import Bundle, Conversation, Message, Reader, Record, loads, moment, picked, text_of, without
from memory.readers.base.chats import Chat, beside, feed_document, in_order, tokens

_COUNTERS = "inputTokens outputTokens cachedReadTokens cacheCreationTokens reasoningTokens"


def read(bundle: Bundle) -> Iterator[Conversation]:
    for file in bundle.find("*/updates.jsonl"):
        session = _GrokBuildSession(Conversation(file.folder.rpartition("/")[2], file.path))
        feed_document(bundle, beside(bundle, file, "summary.json"), session.describe)
        bundle.feed(file, bundle.records(file), session.update)
        yield session.finish()
    for file in bundle.find("*/chat_history.jsonl"):
        if not beside(bundle, file, "updates.jsonl"):
            session = _GrokBuildSession(Conversation(file.folder.rpartition("/")[2], file.path))
            feed_document(bundle, beside(bundle, file, "summary.json"), session.describe)
            bundle.feed(file, bundle.records(file), session.sent)
            yield session.conversation
    for row in bundle.rows("sessions"):
        yield _from_rows(bundle, row)


def _from_rows(bundle: Bundle, row: Record) -> Conversation:
    chat = Chat(Conversation(text_of(row.get("id")), project=row.get("cwd_last"), title=row.get("title")))
    rows = in_order(bundle.rows("messages"), "seq")
    bundle.feed("messages", rows, lambda one: chat.ai_sdk(loads(one["message_json"]), time=one.get("created_at")))
    return chat.conversation


class _GrokBuildSession(Chat):
    def __init__(self, conversation: Conversation) -> None:
        super().__init__(conversation)
        self._model: str | None = None
        self._prompt_index: Any = None
        self._chunks: dict[tuple[int, str], list[str]] = defaultdict(list)

    def describe(self, summary: Record) -> None:
        conversation, self._model = self.conversation, summary.get("current_model_id")
        conversation.title = summary.get("generated_title") or summary.get("session_summary")
        conversation.project, conversation.started = summary["info"].get("cwd"), moment(summary.get("created_at"))
        conversation.metadata |= picked(summary, "agent_name")
        delegated = text_of(summary.get("session_kind")).startswith("subagent")
        self.descends_from(summary.get("parent_session_id"), "subagent" if delegated else "fork")

    def update(self, record: Record) -> None:
        """The many other kinds of update are for its screen."""
        update, meta = record["params"]["update"], record["params"].get("_meta") or {}
        kind, time = update["sessionUpdate"], record.get("timestamp") or meta.get("agentTimestampMs")
        if kind == "user_message_chunk":
            index, messages = (update.get("_meta") or meta).get("promptIndex"), self.conversation.messages
            continued = messages and messages[-1].role == "prompt" and index == self._prompt_index
            self._prompt_index, self.open_reply = index, None
            self._chunk(messages[-1] if continued else self.add("prompt", time=time), "text", update)
        elif kind in ("agent_message_chunk", "agent_thought_chunk"):
            self._chunk(self.step(time=time), "text" if kind == "agent_message_chunk" else "reasoning", update)
        elif kind == "tool_call":
            name = ((update.get("_meta") or {}).get("x.ai/tool") or {}).get("name") or update["title"]
            self.call(self.step(time=time), name, update.get("rawInput"), id=update.get("toolCallId"))
        elif kind == "tool_call_update" and update.get("status") in ("completed", "failed"):
            self._finished(update, raw if isinstance(raw := update.get("rawOutput"), dict) else {})
        elif kind == "turn_completed":
            self.open_reply, usage = None, update.get("usage") or {}
            models = list(usage.get("modelUsage") or ())
            model = models[0] if len(models) == 1 else self._model
            spent = tokens(usage or None, _COUNTERS, input_includes_cache=True)
            self.charge(spent, id=update.get("prompt_id"), time=time, model=model)

    def sent(self, item: Record) -> None:
        """What the model was sent, for a session without updates. Older versions wrote OpenAI's messages."""
        kind = item.get("type") or item["role"]
        if kind == "reasoning":
            self.think(self.step(), text_of(item.get("summary")))
        elif kind == "backend_tool_call":
            self.call(self.step(), item["kind"]["tool_type"], item["kind"].get("action"))
        elif kind == "assistant":
            reply = self.step()
            reply.model, self.open_reply = item.get("model_id") or self._model, None
            self.think(reply, text_of(item.get("reasoning_content")))
            self.say(reply, text_of(item.get("content")))
            for call in item.get("tool_calls") or ():
                function = call.get("function", call)
                self.call(reply, function["name"], function.get("arguments"), id=call.get("id"))
        elif item.get("synthetic_reason") in (None, "interjection"):
            self.openai({**item, "role": "tool" if kind == "tool_result" else kind})

    def finish(self) -> Conversation:
        for message in self.conversation.messages:
            message.text = "".join(self._chunks[id(message), "text"])
            message.reasoning = "".join(self._chunks[id(message), "reasoning"])
            if message.role == "prompt":
                message.text = without(message.text, *self.injected).strip()
            elif message.role == "reply":
                message.model = self._model
        self.conversation.messages = [one for one in self.conversation.messages if one.text or one.role != "prompt"]
        return self.conversation

    def _chunk(self, message: Message, field: str, update: Record) -> None:
        self._chunks[id(message), field].append(text_of(update["content"]))

    def _finished(self, update: Record, raw: Record) -> None:
        shown = [part.get("content") for part in update.get("content") or ()]
        failed = update["status"] == "failed" or bool(raw.get("exit_code"))
        self.result(update["toolCallId"], text_of(shown) or raw.get("output_for_prompt"), failed=failed)


READER = Reader(read, version=2)
