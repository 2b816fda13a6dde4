"""Mistral Vibe: a published generation of entries and a journal of later changes, or else a log of chat messages."""

from collections.abc import Callable, Iterator
from typing import Any

from memory.model import Charge, Conversation, Message
from memory.readers.base import Bundle, File, Reader, Record, Transcript, UnknownRecord, moment, text_of
from memory.readers.base.chats import Chat, feed_document, tokens


def read(bundle: Bundle) -> Iterator[Conversation]:
    for file in bundle.find("*/CURRENT"):
        yield _unified(bundle, file)
    for file in bundle.find("*/messages.jsonl"):
        yield _legacy(bundle, file)


def _conversation(file: File, meta: Record) -> Conversation:
    conversation = Conversation(meta.get("session_id") or file.folder.rpartition("/")[2], file.path)
    conversation.project = (meta.get("environment") or {}).get("working_directory")
    conversation.title, conversation.started = meta.get("title"), moment(meta.get("start_time"))
    if parent := meta.get("parent_session_id"):
        conversation.parent, conversation.relation = parent, "fork"
    return conversation


def _legacy(bundle: Bundle, file: File) -> Conversation:
    meta = bundle.document(bundle.neighbour(file, f"{file.folder}/meta.json")) or {}
    chat = Chat(_conversation(file, meta))
    bundle.feed(file, (record for record in bundle.records(file) if not record.get("injected")), chat.openai)
    if stats := meta.get("stats"):
        counters = "session_prompt_tokens session_completion_tokens session_cached_tokens"
        chat.charge(tokens(stats, counters, input_includes_cache=True), model=_model(meta))
    return chat.conversation


def _unified(bundle: Bundle, current: File) -> Conversation:
    meta = bundle.document(bundle.neighbour(current, f"{current.folder}/meta.json")) or {}
    state = _MistralVibeState(bundle, current)
    session = _MistralVibeSession(_conversation(current, meta), _model(meta))
    bundle.feed(current, state.entries.values(), session.entry)
    counters = "inputTokens outputTokens cachedInputTokens"
    if usage := tokens(state.session.get("tokenUsage"), counters, input_includes_cache=True):
        session.conversation.charges = [Charge(usage, model=_model(meta))]
    return session.conversation


def _model(meta: Record) -> str | None:
    config = meta.get("config") or {}
    return text_of(config.get("model_name") or config.get("active_model")) or None


class _MistralVibeState:
    """What the user sees of a session. Unlike the model's context, it loses nothing in a compaction."""

    def __init__(self, bundle: Bundle, current: File) -> None:
        self._bundle, self._current = bundle, current
        self.entries: dict[str, Record] = {}
        self.session: Record = {}
        bundle.feed(current, filter(None, [bundle.document(current)]), self._generation)

    def _generation(self, pointer: Record) -> None:
        folder = f"generations/{pointer['generation']}"
        self._take(f"{folder}/projection-state.json", self._published)
        self._take(f"{folder}/manifest.json", self._manifest)

    def _published(self, state: Record) -> None:
        self.session = dict(state["snapshot"]["session"])
        self._run(state["snapshot"]["history"]["entries"])

    def _manifest(self, manifest: Record) -> None:
        bundle, current = self._bundle, self._current
        for digest in manifest["projection_state"].get("chunks") or ():
            self._take(f"chunks/{digest}.json", self._run)
        if journal := bundle.neighbour(current, f"{current.folder}/{manifest['recovery_journal_segment']['path']}"):
            bundle.feed(journal, bundle.records(journal, ignore=lambda line: b'"delta"' not in line), self._change)

    def _take(self, path: str, handle: Callable[[Any], None]) -> None:
        file = self._bundle.neighbour(self._current, f"{self._current.folder}/{path}")
        if file is None:
            self._bundle.skip(self._current, "a file that it names is missing", serious=True)
        feed_document(self._bundle, file, handle)

    def _run(self, entries: list[Record]) -> None:
        self._bundle.feed(self._current, entries, self._put)

    def _put(self, entry: Record) -> None:
        self.entries[entry["id"]] = entry

    def _change(self, record: Record) -> None:
        for change in record["payload"].get("delta") or ():
            match change["op"]:
                case "append_entry" | "replace_entry":
                    self._put(change["entry"])
                case "remove_entry":
                    self.entries.pop(change["id"], None)
                case "set_history_entries":
                    self.entries = {entry["id"]: entry for entry in change["entries"]}
                case "set_envelope":
                    self.session = dict(change["state"]["session"])


class _MistralVibeSession(Transcript):
    def __init__(self, conversation: Conversation, model: str | None) -> None:
        super().__init__(conversation)
        self._model = model

    def entry(self, entry: Record) -> None:
        kind, id, time = entry["type"], entry["id"], entry.get("createdAt")
        if kind == "message" and entry["role"] == "user":
            if entry.get("source") != "harness":
                self.prompt(text_of(entry["content"]), id=id, time=time)
        elif kind == "message" and entry["role"] == "assistant":
            self.say(self._reply(id, time), text_of(entry["content"]))
        elif kind == "reasoning":
            self.think(self._reply(id, time), entry["text"])
        elif kind == "effect":
            self._effect(self._reply(id, time), entry)
        elif kind == "checkpoint":
            if entry["kind"] == "compaction":
                self.add("summary", text_of((entry.get("details") or {}).get("summary")), id=id, time=time)
        elif kind not in ("message", "notice", "callback"):
            raise UnknownRecord(kind)

    def _reply(self, id: str, time: Any) -> Message:
        """An answer is a run of entries that ends with a tool call."""
        messages = self.conversation.messages
        if messages and messages[-1].role == "reply" and not messages[-1].calls:
            return messages[-1]
        return self.reply(id=id, time=time, model=self._model)

    def _effect(self, reply: Message, entry: Record) -> None:
        detail, state = entry["detail"], entry["state"]
        self.call(reply, detail["toolName"].removeprefix("file_system."), detail.get("input"), id=entry["id"])
        if state["status"] not in ("pending", "running"):
            output = state.get("output") or {}
            fields = output.get("structured_content") or {}
            texts = [output.get("content"), *(fields.get(name) for name in ("content", "stdout", "stderr"))]
            text = state.get("outputText") or text_of([*texts, (state.get("error") or {}).get("message")])
            self.result(entry["id"], text, failed=state["status"] == "failed" or bool(fields.get("returncode")))


READER = Reader(read, version=3)
