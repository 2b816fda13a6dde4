"""Shelley: a row for each message, whose blocks are Go structures with a number for their type."""

from collections.abc import Iterator

from memory.readers import claude_code
from memory.readers.base import Bundle, Chat, Conversation, Reader, Record, Usage, in_order, loads, moment
from memory.readers.claude_code import usage_of

_TYPES = {2: "text", 3: "thinking", 5: "tool_use", 6: "tool_result", 7: "tool_use", 8: "tool_result"}
_FIELDS = {"Text": "text", "Thinking": "thinking", "ID": "id", "ToolName": "name", "ToolInput": "input"}
_FIELDS |= {"ToolUseID": "tool_use_id", "ToolError": "is_error"}
_ROLES = {"user": "user", "tool": "user", "agent": "assistant"}  # the other types are its own notices


def read(bundle: Bundle) -> Iterator[Conversation]:
    for row in bundle.rows("conversations"):
        session = _ShelleySession(Conversation(bundle.id or "", project=row.get("cwd"), title=row.get("slug")))
        session.conversation.started = moment(row.get("created_at"), utc=True)
        session.descends_from(row.get("parent_conversation_id"), "subagent")
        bundle.feed("messages", in_order(bundle.rows("messages"), "sequence_id"), session.message)
        yield session.conversation


class _ShelleySession(Chat):
    def message(self, row: Record) -> None:
        time = moment(row.get("created_at"), utc=True)
        key = f"{row.get('sequence_id')}@{time}"  # A fork's copies keep these, and get new ids.
        # These are the calls on the side, such as those for a title or a summary.
        for number, usage in enumerate(loads(row.get("other_usage_data") or "[]") or ()):
            self.charge(_spent(usage), id=f"{key}/{number}", time=time, model=usage.get("model"))
        if row["type"] in _ROLES and row.get("llm_data"):
            before = len(self.conversation.messages)
            blocks = list(map(_as_anthropic, loads(row["llm_data"])["Content"] or ()))
            message = {"role": _ROLES[row["type"]], "content": blocks}
            reply = self.anthropic(message, id=row.get("message_id"), time=time)
            for added in self.conversation.messages[before:]:
                added.key = key
            if reply and row.get("usage_data"):
                usage = loads(row["usage_data"])
                reply.model, reply.usage = usage.get("model"), _spent(usage)


def _spent(record: Record) -> Usage | None:
    if usage := usage_of(record):
        usage.cost = record.get("cost_usd") or None
    return usage


def _as_anthropic(block: Record) -> Record:
    renamed = {ours: block.get(theirs) for theirs, ours in _FIELDS.items()}
    content = [part.get("Text") for part in block.get("ToolResult") or ()]
    return {**renamed, "type": _TYPES.get(block["Type"]), "content": content}


READER = Reader(read, version=2, builds_on=claude_code.READER)
