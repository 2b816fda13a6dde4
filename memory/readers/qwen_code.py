"""Qwen Code, and the agents that write its records: a chain of lines that hold the Gemini API's parts."""

from collections.abc import Iterator

from memory.model import Conversation, Message, Usage
from memory.readers import gemini_cli
from memory.readers.base import (
    Bundle,
    File,
    Reader,
    Record,
    Transcript,
    UnknownRecord,
    count,
    images_in,
    picked,
    text_of,
    with_images,
    without,
)
from memory.readers.gemini_cli import add_diff, add_parts, answer, typed


def read(bundle: Bundle) -> Iterator[Conversation]:
    for file in bundle.find("*/chats/*.jsonl", "*/subagents/*.jsonl"):
        chat, meta = QwenCodeChat(file), file.path.removesuffix(".jsonl") + ".meta.json"
        for side in bundle.files:
            if side.path == meta:
                bundle.feed(side, filter(None, [bundle.document(side)]), chat.describe)
        bundle.feed(file, bundle.records(file), chat.record)
        yield chat.conversation
    for file in bundle.find("tmp/*/chats/*.json"):
        yield gemini_cli.read_chat(bundle, file)


def usage_of(usage: Record) -> Usage:
    prompt, cached = count(usage.get("promptTokenCount")), count(usage.get("cachedContentTokenCount"))
    output, thoughts = count(usage.get("candidatesTokenCount")), count(usage.get("thoughtsTokenCount"))
    # OpenAI-style providers count thoughts as output, and Gemini's does not. The total tells.
    if count(usage.get("totalTokenCount")) >= prompt + output + thoughts:
        output += thoughts
    return Usage(max(prompt - cached, 0), output, cached, 0, thoughts)


class QwenCodeChat(Transcript):
    def __init__(self, file: File) -> None:
        super().__init__(Conversation(file.stem, file.path))
        self._model: str | None = None
        self._open: Message | None = None
        self._length_after: dict[str, int] = {}  # how many messages there were after each record

    def describe(self, meta: Record) -> None:
        """A subagent's records do not name its model."""
        self.conversation.title = meta.get("description")
        self.conversation.metadata |= picked(meta, "agentType")
        self._model = (meta.get("persistedCliFlags") or {}).get("model")

    def record(self, record: Record) -> None:
        conversation, kind = self.conversation, record["type"]
        if conversation.project is None:
            self._begin(record)
        if kind == "assistant":
            self._assistant(record)
        elif kind == "user":
            self._user(record)
        elif kind == "tool_result":
            self._results(record)
        elif kind == "system":
            self._system(record, record.get("systemPayload") or {})
        else:
            raise UnknownRecord(kind)
        self._length_after[record.get("uuid", "")] = len(conversation.messages)

    def _begin(self, record: Record) -> None:
        conversation = self.conversation
        conversation.project = record.get("cwd")
        conversation.metadata |= picked(record, "version", "gitBranch")
        if record.get("isSidechain"):
            conversation.parent, conversation.relation = record.get("sessionId"), "subagent"
        elif origin := record.get("forkedFrom"):
            conversation.parent, conversation.relation = origin["sessionId"], "fork"

    def _user(self, record: Record) -> None:
        self._open = None
        scheduled = record.get("subtype") == "cron"
        if scheduled or record.get("provenance", "real_user") == "real_user":
            self.conversation.scheduled |= scheduled and not self.conversation.messages
            # What was typed during a turn is sent with a preface.
            shown = record.get("subtype") == "mid_turn_user_message" and record["systemPayload"].get("displayText")
            text = without(
                typed(shown or record["message"]["parts"]), "system-reminder", "qwen:user-prompt-submit-context"
            )
            images = images_in(record["message"]["parts"])
            self.prompt(text, id=record.get("uuid"), time=record.get("timestamp"), images=images)

    def _assistant(self, record: Record) -> None:
        usage = record.get("usageMetadata")
        if usage or self._open is None:  # a subagent puts its calls on a line of their own, without usage
            self._model = record.get("model") or self._model
            self._open = self.reply(id=record.get("uuid"), time=record.get("timestamp"), model=self._model)
            self._open.usage = usage_of(usage) if usage else None
        add_parts(self, self._open, record["message"]["parts"])

    def _results(self, record: Record) -> None:
        self._open = None
        details = record.get("toolCallResult") or {}
        for part in record["message"]["parts"]:
            if (response := part.get("functionResponse")) and (call := self.calls.get(response.get("id"))):
                call.failed = details.get("status") in ("error", "cancelled")
                answer(call, response["response"])
                call.result = with_images(call.result or "", response.get("parts"))
                add_diff(call, display := details.get("resultDisplay"))
                if isinstance(display, dict) and display.get("type") == "task_execution":
                    call.child = f"agent-{display['subagentName']}-{call.id}"

    def _system(self, record: Record, payload: Record) -> None:
        subtype = record.get("subtype")
        if subtype == "custom_title":
            self.conversation.title = payload["customTitle"]
        elif subtype == "chat_compression":
            history = payload.get("compressedHistory") or [{}]
            self.add("summary", text_of(history[0].get("parts")), id=record.get("uuid"), time=record.get("timestamp"))
        elif subtype == "rewind":  # its parent is the last record that stays
            messages, parent = self.conversation.messages, record["parentUuid"]
            for message in messages[self._length_after[parent] if parent else 0 :]:
                message.removed = True


READER = Reader(read, version=3, builds_on=gemini_cli.READER, texts=("plans/*.md", "tmp/*/checkpoint-*.json"))
