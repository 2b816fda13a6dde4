"""Shelley: a row for each message, whose blocks are Go structures with a number for their type."""

from collections.abc import Iterator

from memory.readers import claude_code
from memory.readers.base import Bundle, Chat, Conversation, Reader, Record, in_order, loads, moment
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
        if row["type"] in _ROLES and row.get("llm_data"):
            blocks = list(map(_as_anthropic, loads(row["llm_data"])["Content"] or ()))
            message = {"role": _ROLES[row["type"]], "content": blocks}
            reply = self.anthropic(message, id=row.get("message_id"), time=moment(row.get("created_at"), utc=True))
            if reply and row.get("usage_data"):
                usage = loads(row["usage_data"])
                reply.model, reply.usage = usage.get("model"), usage_of(usage)


def _as_anthropic(block: Record) -> Record:
    renamed = {ours: block.get(theirs) for theirs, ours in _FIELDS.items()}
    content = [part.get("Text") for part in block.get("ToolResult") or ()]
    return {**renamed, "type": _TYPES.get(block["Type"]), "content": content}


READER = Reader(read, builds_on=claude_code.READER)
