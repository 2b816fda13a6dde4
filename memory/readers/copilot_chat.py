"""Copilot Chat in VS Code: a session is one JSON document, or a log of the changes to it."""

from collections.abc import Iterator
from itertools import takewhile
from typing import Any

from memory.model import Charge, Conversation, Message, Usage
from memory.readers import copilot_cli
from memory.readers._file_uris import path_of
from memory.readers.base import Bundle, File, Reader, Record, Transcript, UnknownRecord, count, moment, text_of

_INITIAL, _SET, _PUSH, _DELETE = range(4)


def read(bundle: Bundle) -> Iterator[Conversation]:
    # VS Code copies its chats when a folder becomes a workspace, so each copy is read, and replay merges them.
    # Within one folder it prefers the log, and leaves the document that it was made from.
    found = (file for kind in ("json", "jsonl") for file in bundle.find(f"*[cC]hatSessions/*.{kind}"))
    for file in {(file.root, file.folder, file.stem): file for file in found}.values():
        log = ChangeLog()
        if file.name.endswith(".jsonl"):
            bundle.feed(file, bundle.records(file), log.apply)
        else:
            log.state = bundle.document(file)
        if isinstance(log.state, dict) and (conversation := _session(bundle, file, log)).messages:
            yield conversation
    # The extension writes these for hooks, on a server too, where the editor's own record is with the client.
    for file in bundle.find("*/transcripts/*.jsonl"):
        events = copilot_cli.CopilotEvents(Conversation(file.stem, file.path, fallback=True))
        bundle.feed(file, bundle.records(file), events.event)
        yield from (conversation for conversation in events.finish() if conversation.messages)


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
        shown = request.get("response") or []
        shown = shown if isinstance(shown, list) else [shown]
        replies = []
        # The rounds are what the model really said and called. They are written only when the request ends.
        for number, round in enumerate(metadata.get("toolCallRounds") or ()):
            replies.append(self.reply(id=f"{id}:{number}", time=time, model=model))
            self._round(replies[-1], round, metadata.get("toolCallResults") or {})
        if shown and not replies:
            replies.append(self.reply(id=f"{id}:0", time=time, model=model))
            self._shown(replies[-1], shown)
        elif replies and (replies[-1].calls or not replies[-1].text) and (words := _cut_short(shown, replies)):
            if replies[-1].calls:
                replies.append(self.reply(id=f"{id}:{len(replies)}", time=time, model=model))
            self.say(replies[-1], words)
        if totals := request.get("modelTotals"):
            self.conversation.charges += [_charge(total, id, time) for total in totals]
        elif (usage := _usage(request, result, metadata)) and replies:
            replies[-1].usage = usage
        elif usage:
            self.conversation.charges.append(Charge(usage, id, moment(time), model))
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
        for part in parts:
            match part:
                case {"kind": "thinking"}:
                    self.think(reply, text_of(part.get("value")))
                case {"kind": "toolInvocationSerialized", "toolId": str(tool)}:
                    self.call(reply, tool, _shown_arguments(part), id=part.get("toolCallId"))
        self.say(reply, "".join(map(_shown_words, parts)))


def _shown_words(part: Any) -> str:
    match part:
        case str():
            return part
        case {"kind": "inlineReference", "inlineReference": dict(target)}:
            return f"`{target.get('name') or path_of(target.get('uri', target)) or ''}`"
        case {"kind": "markdownContent", "content": {"value": str(text)}}:
            return text
        case {"value": str(text)} if part.get("kind") in (None, "markdownContent"):
            return text
    return ""


def _cut_short(shown: list[Any], rounds: list[Message]) -> str:
    """What was shown after all that the rounds hold. A round that failed or was cancelled is empty, or missing."""
    last_words = takewhile(
        lambda part: not (isinstance(part, dict) and part.get("kind") == "toolInvocationSerialized"), reversed(shown)
    )
    words = "".join(map(_shown_words, reversed(list(last_words))))
    if said := next((reply.text.strip() for reply in reversed(rounds) if reply.text.strip()), ""):
        words = words.rpartition(said)[2]  # not every call is shown
    return words.strip() if words.strip("` \r\n") else ""  # an edit is shown between empty fences


def _usage(request: Record, result: Record, metadata: Record) -> Usage | None:
    """Each release has had its own place for these. The prompt's tokens are those of the last round alone."""
    places = (request, result.get("usage") or {}, metadata)
    sent = next(filter(None, (count(place.get("promptTokens")) for place in places)), 0)
    written = (count(place.get("completionTokens") or place.get("outputTokens")) for place in places)
    usage = Usage(sent, next(filter(None, written), 0))
    return usage if usage.input or usage.output else None


def _charge(total: Record, request: str, time: Any) -> Charge:
    """What one model used in all of a request's rounds."""
    sent, output, cached = (count(total.get(f"{name}Tokens")) for name in ("input", "output", "cached"))
    usage = Usage(sent - cached if sent >= cached else sent, output, cached)
    return Charge(usage, f"{request}:{total['model']}", moment(time), total["model"])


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


READER = Reader(read, version=2, builds_on=copilot_cli.READER)
