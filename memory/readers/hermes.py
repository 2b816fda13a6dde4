"""Hermes Agent: OpenAI's messages as rows, and in the files that it wrote before it had a database."""

from collections.abc import Iterator
from typing import Any

from memory.model import Conversation, ToolCall
from memory.readers.base import Bundle, File, Reader, Record, loads, maybe_json, moment, picked, text_of
from memory.readers.base.chats import Chat, feed_document, in_order, tokens

_COUNTERS = "input_tokens output_tokens cache_read_tokens cache_write_tokens reasoning_tokens"
_SUMMARY = ("[CONTEXT COMPACTION", "[CONTEXT SUMMARY]")
_PARTS = "\0json:"


def read(bundle: Bundle) -> Iterator[Conversation]:
    if bundle.rows("messages") or bundle.rows("sessions"):
        session = _HermesSession(Conversation(bundle.id or ""))
        bundle.feed("sessions", bundle.rows("sessions"), session.describe)
        bundle.feed("messages", in_order(bundle.rows("messages"), "id"), session.message)
        # The newer table also has the calls on the side, such as those for a title.
        table = "session_model_usage" if bundle.rows("session_model_usage") else "sessions"
        bundle.feed(table, bundle.rows(table), session.spent)
        yield session.conversation
    for file in bundle.find("*.jsonl") or bundle.find("*.json"):
        yield _from_file(bundle, file)


def _from_file(bundle: Bundle, file: File) -> Conversation:
    session = _HermesSession(Conversation(file.stem.removeprefix("session_"), file.path, fallback=True))
    if file.name.endswith(".jsonl"):
        bundle.feed(file, bundle.records(file), session.message)
    else:
        feed_document(bundle, file, lambda log: bundle.feed(file, session.logged(log), session.message))
    return session.conversation


class _HermesSession(Chat):
    def __init__(self, conversation: Conversation) -> None:
        super().__init__(conversation)
        self._model: str | None = None
        self._archived: set[tuple[Any, ...]] = set()
        self._compacted_at: set[Any] = set()

    def describe(self, row: Record) -> None:
        conversation, self._model = self.conversation, row.get("model")
        conversation.id, conversation.title, conversation.project = row["id"], row.get("title"), row.get("cwd")
        conversation.started, conversation.scheduled = moment(row.get("started_at")), row.get("source") == "cron"
        conversation.metadata |= picked(row, "source", "git_branch", "profile_name")
        delegated = row.get("source") == "subagent" or '"_delegate_from"' in text_of(row.get("model_config"))
        self.descends_from(row.get("parent_session_id"), "subagent" if delegated else "fork")

    def logged(self, log: Record) -> list[Record]:
        """The messages of a whole log, which have no time or model of their own."""
        self.conversation.started, self._model = moment(log.get("session_start")), log.get("model")
        self.conversation.updated = moment(log.get("last_updated"))
        return list(log["messages"])

    def spent(self, row: Record) -> None:
        if usage := tokens(row, _COUNTERS):
            usage.cost = row.get("actual_cost_usd") or row.get("estimated_cost_usd") or None
            self.charge(usage, time=row.get("last_seen") or row.get("started_at"), model=row.get("model"))

    def message(self, row: Record) -> None:
        if row["role"] == "session_meta":
            self._model = self._model or row.get("model")
        elif not self._is_copy(row):
            with self.marking(removed=row.get("active") == 0 and not row.get("compacted")):
                self._add(row, row.get("content"), row.get("timestamp"))

    def _add(self, row: Record, content: Any, time: Any) -> None:
        if isinstance(content, str) and content.startswith(_PARTS):
            content = loads(content.removeprefix(_PARTS))
        if text_of(content).startswith(_SUMMARY):
            self.add("summary", text_of(content), time=time)
            self._compacted_at.add(time)
        elif reply := self.openai(
            {**row, "content": content, "tool_calls": maybe_json(row.get("tool_calls"))}, time=time
        ):
            reply.model = self._model

    def result(self, call_id: str | None, content: Any, *, failed: bool = False) -> ToolCall | None:
        if isinstance(outcome := maybe_json(content), dict):
            content, failed = outcome.get("output") or content, bool(outcome.get("exit_code") or outcome.get("error"))
        return super().result(call_id, content, failed=failed)

    def _is_copy(self, row: Record) -> bool:
        """A compaction archives every row, and adds those that it keeps again, with their old time or its own."""
        calls = str(row.get("tool_calls") or row.get("tool_call_id") or "")
        said, time = (row["role"], calls or str(row.get("content"))), row.get("timestamp")
        if (*said, time) in self._archived or (said in self._archived and (calls or time in self._compacted_at)):
            return True
        if row.get("compacted"):
            self._archived |= {said, (*said, time)}
        return False


READER = Reader(read, version=4, texts=("*pastes/*.txt",))
