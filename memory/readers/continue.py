"""Continue: a JSON file for each session, without times. Only the list of sessions says when each began."""

from collections.abc import Iterator
from functools import partial

from memory.model import Charge, Conversation, Found, Label, Usage
from memory.readers._file_uris import path_of
from memory.readers.base import Bundle, File, Reader, Record, Transcript, UnknownRecord, count, moment, text_of

_UNNAMED = ("Untitled Session", "New Session")


def read(bundle: Bundle) -> Iterator[Found]:
    for file in bundle.find("sessions/*.json"):
        document = bundle.document(file)
        if isinstance(document, list):
            yield from _labels(bundle, file, document)
        elif isinstance(document, dict):
            place, title = document.get("workspaceDirectory"), document.get("title")
            conversation = Conversation(file.stem, file.path, path_of(place) or place or None)
            conversation.title = None if title in _UNNAMED else title
            bundle.feed(file, document.get("history") or (), _ContinueSession(conversation).item)
            if document.get("usage") and not any(message.usage for message in conversation.messages):
                bundle.feed(file, [document["usage"]], partial(_add_total, conversation))
            yield conversation


def _add_total(conversation: Conversation, total: Record) -> None:
    """Some releases record usage only for the whole session."""
    usage = _usage(total)
    usage.cost = total.get("totalCost") or None
    conversation.charges.append(Charge(usage, f"{conversation.id}:total"))


def _labels(bundle: Bundle, file: File, entries: list[Record]) -> list[Label]:
    labels: list[Label] = []
    bundle.feed(file, entries, lambda one: labels.append(Label(one["sessionId"], started=moment(one["dateCreated"]))))
    return labels


class _ContinueSession(Transcript):
    _thought = ""  # a message of its own, before the reply

    def item(self, item: Record) -> None:
        message = item["message"]
        role, text = message["role"], text_of(message.get("content"))
        summary = text_of(item.get("conversationSummary"))
        if role == "user":
            self.prompt(text)
        elif role == "thinking":
            self._thought = text
        elif role == "assistant":
            if not summary or text != summary:
                self._answer(item, message, text)
        elif role == "tool":
            known = self.calls.get(message["toolCallId"])
            self.result(message["toolCallId"], text, failed=bool(known and known.failed))
        elif role != "system":
            raise UnknownRecord(role)
        if summary:
            self.add("summary", summary)

    def _answer(self, item: Record, message: Record, text: str) -> None:
        reply = self.reply()
        self.think(reply, self._thought or text_of(item.get("reasoning")))
        self.say(reply, text)
        self._thought = ""
        if usage := message.get("usage"):
            reply.model, reply.usage = usage.get("model"), _usage(usage)
        for call in message.get("toolCalls") or ():
            self.call(reply, call["function"]["name"], call["function"].get("arguments"), id=call["id"])
        for state in item.get("toolCallStates") or ():
            if state.get("output") is not None:
                output = [part.get("content") for part in state["output"]]
                self.result(state["toolCallId"], output, failed=state.get("status") == "errored")


def _usage(usage: Record) -> Usage:
    """The terminal program spells these as OpenAI does, and the editor extensions in camel case."""
    details = usage.get("prompt_tokens_details") or usage.get("promptTokensDetails") or {}
    cached = count(details.get("cached_tokens") or details.get("cachedTokens"))
    total = count(usage.get("prompt_tokens") or usage.get("promptTokens"))
    output = count(usage.get("completion_tokens") or usage.get("completionTokens"))
    written = count(details.get("cache_write_tokens") or details.get("cacheWriteTokens"))
    of_output = usage.get("completion_tokens_details") or usage.get("completionTokensDetails") or {}
    reasoning = count(of_output.get("reasoning_tokens") or of_output.get("reasoningTokens"))
    # Anthropic's count of the prompt leaves the cached tokens out, and the others' include them.
    return Usage(total - cached - written if total >= cached + written else total, output, cached, written, reasoning)


READER = Reader(read, version=2)
