"""Copilot Chat in VS Code: a session is one JSON document, or a log of the changes to it."""

from collections.abc import Iterator
from typing import Any

from memory.model import Conversation, Message, Usage
from memory.readers._file_uris import path_of
from memory.readers.base import Bundle, File, Record, Transcript, UnknownRecord, count, moment, text_of

_INITIAL, _SET, _PUSH, _DELETE = range(4)


def read(bundle: Bundle) -> Iterator[Conversation]:
    # VS Code prefers the log, and leaves the document that it was made from.
    files = {file.stem: file for kind in ("json", "jsonl") for file in bundle.find(f"*[cC]hatSessions/*.{kind}")}
    for file in files.values():
        log = ChangeLog()
        if file.name.endswith(".jsonl"):
            bundle.feed(file, bundle.records(file), log.apply)
        else:
            log.state = bundle.document(file)
        if isinstance(log.state, dict) and (conversation := _session(bundle, file, log)).messages:
            yield conversation


class ChangeLog:
    def __init__(self) -> None:
        self.state: Any = None
        self.undone: list[Record] = []

    def apply(self, change: Record) -> None:
        kind = change["kind"]
        if kind == _INITIAL:
            self.state = change["v"]
            return
        *parents, key = change["k"]
        owner = self.state
        for parent in parents:
            owner = owner[parent]
        if kind in (_SET, _DELETE):
            owner[key] = change.get("v")
        elif kind == _PUSH:
            items = owner[key] = (owner.get(key) if isinstance(owner, dict) else owner[key]) or []
            kept = change.get("i", len(items))
            if change["k"] == ["requests"]:
                self.undone += items[kept:]
            items[kept:] = change.get("v") or ()
        else:
            raise UnknownRecord(kind)


def _session(bundle: Bundle, file: File, log: ChangeLog) -> Conversation:
    state = log.state
    session = CopilotChatSession(Conversation(text_of(state.get("sessionId")) or file.stem, file.path))
    conversation = session.conversation
    conversation.title, conversation.started = state.get("customTitle"), moment(state.get("creationDate"))
    workspace = bundle.document(bundle.neighbour(file, file.folder.rpartition("/")[0] + "/workspace.json"))
    folder = workspace.get("folder") if isinstance(workspace, dict) else None
    conversation.project = path_of(folder or state.get("workingDirectory"))
    bundle.feed(file, state.get("requests") or (), session.request)
    shown = len(conversation.messages)
    bundle.feed(file, reversed(log.undone), session.request)
    for message in conversation.messages[shown:]:
        message.removed = True
    if log.undone:
        conversation.messages.sort(key=lambda message: message.time or 0)
    return conversation


class CopilotChatSession(Transcript):
    def __init__(self, conversation: Conversation) -> None:
        super().__init__(conversation)
        self._requests: set[str] = set()

    def request(self, request: Record) -> None:
        id, time = request.get("requestId") or str(len(self._requests)), request.get("timestamp")
        if id in self._requests:
            return
        self._requests.add(id)
        self.prompt(text_of(request["message"]), id=id, time=time)
        result = request.get("result") or {}
        metadata = result.get("metadata") or {}
        model = metadata.get("resolvedModel") or text_of(request.get("modelId")).removeprefix("copilot/") or None
        reply = None
        # The rounds are what the model really said and called. They are written only when the request ends.
        for number, round in enumerate(metadata.get("toolCallRounds") or ()):
            reply = self.reply(id=f"{id}:{number}", time=time, model=model)
            self._round(reply, round, metadata.get("toolCallResults") or {})
        if reply is None and (shown := request.get("response")):
            reply = self.reply(id=f"{id}:0", time=time, model=model)
            self._shown(reply, shown if isinstance(shown, list) else [shown])
        if reply is not None and "promptTokens" in metadata:
            reply.usage = Usage(count(metadata["promptTokens"]), count(metadata.get("outputTokens")))
        if error := (result.get("errorDetails") or {}).get("message"):
            self.add("note", text_of(error), id=id, time=time)

    def _round(self, reply: Message, round: Record, results: Record) -> None:
        self.think(reply, text_of((round.get("thinking") or {}).get("text")))
        self.say(reply, text_of(round.get("response")))
        for made in round.get("toolCalls") or ():
            call = self.call(reply, made["name"], made.get("arguments"), id=made.get("id"))
            if result := results.get(made.get("id")):
                call.result = "\n".join("".join(_words(part.get("value"))) for part in result.get("content") or ())

    def _shown(self, reply: Message, parts: list[Any]) -> None:
        words = []
        for part in parts:
            match part:
                case str():
                    words.append(part)
                case {"kind": "thinking"}:
                    self.think(reply, text_of(part.get("value")))
                case {"kind": "inlineReference", "inlineReference": dict(target)}:
                    words.append(f"`{target.get('name') or path_of(target.get('uri', target)) or ''}`")
                case {"kind": "toolInvocationSerialized", "toolId": str(tool)}:
                    self.call(reply, tool, _shown_arguments(part), id=part.get("toolCallId"))
                case {"kind": "markdownContent", "content": {"value": str(text)}}:
                    words.append(text)
                case {"value": str(text)} if part.get("kind") in (None, "markdownContent"):
                    words.append(text)
        self.say(reply, "".join(words))


def _shown_arguments(invocation: Record) -> Record:
    details = invocation.get("toolSpecificData") or {}
    if command := (details.get("commandLine") or {}).get("original") or details.get("command"):
        return {"command": command}
    message = invocation.get("invocationMessage")
    return {"description": message.get("value") if isinstance(message, dict) else message}


def _words(value: Any) -> Iterator[str]:
    """A result is text, or the tree of a rendered prompt with text at its leaves."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict):
        if isinstance(text := value.get("text"), str):
            yield "\n" + text if value.get("lineBreakBefore") else text
        for child in (value.get("node"), *(value.get("children") or ())):
            yield from _words(child)
