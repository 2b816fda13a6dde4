"""Posit Assistant: a log of the AI SDK's messages, and a document that says which of them are still in use."""

from collections.abc import Iterator

from memory.readers.base import Bundle, Chat, Conversation, Record, beside, feed_document, moment, tokens, without

_COUNTERS = "inputTokens outputTokens cacheReadTokens cacheWriteTokens"


def read(bundle: Bundle) -> Iterator[Conversation]:
    for file in bundle.find("*/lm-messages.jsonl"):
        session = _PositAssistantSession(Conversation(file.folder.rpartition("/")[2], file.path))
        session.descends_from(file.folder.rpartition("/subagents/")[0].rpartition("/")[2], "subagent")
        feed_document(bundle, beside(bundle, file, "conversation.json"), session.describe)
        bundle.feed(file, bundle.records(file), session.line)
        yield session.conversation


class _PositAssistantSession(Chat):
    abandoned: frozenset[int] = frozenset()

    def describe(self, tree: Record) -> None:
        self.conversation.title = tree["root"].get("title")
        self.conversation.started = moment(tree["root"].get("timestamp"))
        inactive = (node for node in tree["messages"] if node.get("isActive") is False)
        self.abandoned = frozenset(id for node in inactive for id in node["lmMessageIds"])

    def line(self, line: Record) -> None:
        message = line["message"]
        details = message.get("providerOptions", {}).get("providerMetadata", {}).get("positai", {})
        with self.marking(removed=line["id"] in self.abandoned):
            if reply := self.ai_sdk(message, time=details.get("timestamp")):
                reply.text = without(reply.text, "MESSAGESUMMARY").strip()
                reply.model, reply.usage = details.get("modelId"), tokens(details.get("usage"), _COUNTERS)
