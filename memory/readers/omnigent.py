"""Omnigent: a row for each item of OpenAI's Responses API, whose type is a number."""

from collections.abc import Iterator

from memory.readers.base import Bundle, Chat, Conversation, Record, in_order, loads, moment, text_of

_KINDS = {1: "message", 2: "function_call", 3: "function_call_output"}
_COMPACTION, _SUBAGENT = 6, 2


def read(bundle: Bundle) -> Iterator[Conversation]:
    if items := in_order(bundle.rows("conversation_items"), "position"):
        row, more = (next(iter(bundle.rows(name)), {}) for name in ("conversations", "omnigent_conversation_metadata"))
        session = _OmnigentSession(Conversation(bundle.id or "", project=more.get("workspace"), title=row.get("title")))
        session.conversation.started = moment(row.get("created_at"))
        if isinstance(parent := row.get("parent_conversation_id"), bytes):
            session.descends_from(parent.hex(), "subagent" if more.get("kind") == _SUBAGENT else "fork")
        bundle.feed("conversation_items", items, session.item)
        yield session.conversation


class _OmnigentSession(Chat):
    def item(self, row: Record) -> None:
        item, time = loads(row["data"]), row.get("created_at")
        if row["type"] == _COMPACTION:
            self.add("summary", text_of(item.get("summary")), time=time)
        elif not item.get("is_meta"):
            self.response_item(_KINDS.get(row["type"], f"item_{row['type']}"), item, time=time)
