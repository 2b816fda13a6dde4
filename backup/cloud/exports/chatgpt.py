"""ChatGPT's export. It has no file of memories: what ChatGPT saved shows in the conversations, as calls of `bio`."""

from backup.cloud.exports.declaration import AccountExport, ConversationFacts, Record, seconds


def _conversation(record: Record) -> ConversationFacts | None:
    if not isinstance(nodes := record.get("mapping"), dict):
        return None
    messages = frozenset(id for id, node in nodes.items() if isinstance(node, dict) and node.get("message"))
    return ConversationFacts(
        record.get("conversation_id") or record.get("id"), seconds(record.get("update_time")), messages
    )


EXPORT = AccountExport(
    "https://chatgpt.com",
    lists=r"conversations(-\d+)?\.json",
    parts=r"(conversations|files)__",
    conversation=_conversation,
    attachment_id=r"file[-_][A-Za-z0-9]{16,64}",
)
