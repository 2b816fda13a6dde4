"""Warp: only the prompts. The replies are in protobuf."""

from collections.abc import Iterator

from memory.readers.base import Bundle, Chat, Conversation, Reader, Record, loads, moment, text_of


def read(bundle: Bundle) -> Iterator[Conversation]:
    session = _WarpSession(Conversation(bundle.id or ""))
    rows = sorted(bundle.rows("ai_queries"), key=lambda row: text_of(row.get("start_ts")))
    bundle.feed("ai_queries", rows, session.exchange)
    if session.conversation.messages:
        yield session.conversation


class _WarpSession(Chat):
    def exchange(self, row: Record) -> None:
        self.conversation.project = self.conversation.project or row.get("working_directory")
        queries = [part.get("Query") for part in loads(row["input"])]
        self.prompt(text_of(queries), id=row.get("exchange_id"), time=moment(row.get("start_ts"), utc=True))


READER = Reader(read, ignored_rows=lambda files: (b'"agent_tasks"',))
