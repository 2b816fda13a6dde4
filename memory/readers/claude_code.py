"""Claude Code, and the agents that write its records: one line for each content block, among much bookkeeping."""

import re
from collections.abc import Iterator
from typing import Any

from memory.model import IMAGE, Conversation, Edit, ToolCall, Usage
from memory.readers.base import (
    Bundle,
    File,
    Reader,
    Record,
    Transcript,
    UnknownRecord,
    count,
    images_in,
    moment,
    picked,
    text_of,
    without,
)

# These repeat whole requests, and are most of a transcript's bytes.
_BULK = (b'{"type":"api-request', b'{"type":"file-history-')
_SILENT = {
    *("agent-color", "agent-name", "agent-setting", "api-request", "api-request-blob", "api-request-route"),
    *("api-request-shape", "atis-latch", "call-started", "file-history-delta", "file-history-snapshot"),
    *("last-prompt", "mode", "permission-mode", "pr-link", "progress", "queue-operation", "tag", "tools-used"),
    *("bridge-session", "frame-link", "relocated", "worktree-state"),
    *("started", "result"),  # a workflow's journal, whose agents have transcripts of their own
}
_INJECTED = ("system-reminder", "ide_opened_file", "ide_selection", "user-prompt-submit-hook")
_NOT_TYPED = ("<command-", "<local-command-", "<task-notification>", "<bash-", "[Request interrupted by user")
_COMMAND = re.compile(
    r"(?s)<command-message>[^<]*</command-message>\s*<command-name>([^<]*)</command-name>\s*"
    r"<command-args>(.+)</command-args>"
)
_TITLES = ("customTitle", "aiTitle", "description", "summary")  # best first


def read(bundle: Bundle) -> Iterator[Conversation]:
    for file in bundle.files:
        if file.name.endswith(".jsonl") and "/" in file.path:  # the root's own history.jsonl only repeats prompts
            session = ClaudeCodeSession(bundle, file)
            bundle.feed(file, bundle.records(file, ignore=_is_bulk), session.record)
            yield session.finish()


def usage_of(usage: Any) -> Usage | None:
    """Anthropic's counters, where input leaves out the cache."""
    if not isinstance(usage, dict):
        return None
    details = usage.get("output_tokens_details")
    return Usage(
        count(usage.get("input_tokens")),
        count(usage.get("output_tokens")),
        count(usage.get("cache_read_input_tokens")),
        count(usage.get("cache_creation_input_tokens")),
        count(details.get("thinking_tokens")) if isinstance(details, dict) else 0,
    )


class ClaudeCodeSession(Transcript):
    def __init__(self, bundle: Bundle, file: File) -> None:
        super().__init__(Conversation(file.stem, file.path))
        self.bundle, self.file = bundle, file
        self._titles: dict[str, Any] = {}
        self._prompt_after: dict[str, int] = {}
        self._rewound: dict[int, int] = {}
        self._has_chain = False

    def record(self, record: Record) -> None:
        conversation, kind = self.conversation, record.get("type")
        if conversation.project is None:
            self._begin(record)
        if kind in _SILENT:
            return
        if kind == "assistant":
            self.assistant(record)
        elif kind == "user":
            self.user(record)
        elif kind == "attachment":
            attachment = record["attachment"]
            if attachment.get("type") == "queued_command" and attachment.get("commandMode") == "prompt":
                self._typed(text_of(attachment["prompt"]), record)  # typed while the agent was at work
        elif kind in ("custom-title", "ai-title", "summary"):
            self._titles |= picked(record, *_TITLES)
        elif kind == "cost-state":
            conversation.metadata |= picked(record, "totalCostUSD")  # includes subagents, so it is not summed
        elif kind != "system":
            raise UnknownRecord(kind)

    def assistant(self, record: Record) -> None:
        message, time = record["message"], record.get("timestamp")
        self._has_chain = bool(record.get("parentUuid"))
        if message.get("model") == "<synthetic>":
            self.add("note", text_of(message["content"]), id=record.get("uuid"), time=time)
            return
        reply = self.reply(id=message.get("id") or record.get("uuid"), time=time, model=message.get("model"))
        reply.key = reply.id
        reply.usage = usage_of(message.get("usage")) or reply.usage
        self.blocks(reply, message["content"])

    def user(self, record: Record) -> None:
        content = record["message"]["content"]
        for call in self.results(content):
            if isinstance(details := record.get("toolUseResult"), dict):
                self._complete(call, details)
        text = text_of(content)
        if record.get("isCompactSummary"):
            self.add("summary", without(text, *_INJECTED), id=record.get("uuid"), time=record.get("timestamp"))
        elif (text or images_in(content)) and not record.get("isMeta"):
            self._typed(text or IMAGE, record, images_in(content))

    def finish(self) -> Conversation:
        conversation, file = self.conversation, self.file
        # After a move, only the folder's name tells the new project.
        conversation.project = file.project or conversation.project
        base = file.path.removesuffix(".jsonl")
        described_in = f"{base}.meta.json", f"{base}/custom-title.json"
        for side in self.bundle.files:
            if side.path in described_in:
                self.bundle.feed(side, filter(None, [self.bundle.document(side)]), self._describe)
        conversation.title = next((self._titles[name] for name in _TITLES if name in self._titles), None)
        until = 0
        for position, message in enumerate(conversation.messages if self._rewound else ()):
            until = max(until, self._rewound.get(position, 0))
            message.removed = position < until
        return conversation

    def _begin(self, record: Record) -> None:
        conversation = self.conversation
        # Messages that a fork copied keep their old times, so only its bookkeeping says when it began.
        conversation.started = conversation.started or moment(record.get("timestamp"))
        if "cwd" not in record:
            return
        conversation.project = record["cwd"]
        conversation.metadata |= picked(record, "version", "gitBranch", "entrypoint")
        if record.get("isSidechain") and record.get("sessionId") != conversation.id:
            conversation.parent, conversation.relation = record.get("sessionId"), "subagent"
        elif origin := record.get("forkedFrom"):
            conversation.parent, conversation.relation = origin["sessionId"], "fork"

    def _describe(self, meta: Record) -> None:
        self._titles = picked(meta, *_TITLES) | self._titles
        self.conversation.metadata |= picked(meta, "agentType")

    def _typed(self, text: str, record: Record, images: int = 0) -> None:
        text = without(text, *_INJECTED).strip()
        if command := _COMMAND.match(text):  # not a prompt, but often the only record of what was asked for
            note = self.add("note", f"{command[1]} {command[2]}", id=record.get("uuid"), time=record.get("timestamp"))
            note.key = note.id
        if not text or text.startswith(_NOT_TYPED):
            return
        position = len(self.conversation.messages)
        prompt = self.add("prompt", text, id=record.get("uuid"), time=record.get("timestamp"))
        prompt.key, prompt.images = prompt.id, images
        if parent := self._follows(record):
            # A second prompt after the same record means that the user went back to it.
            if parent in self._prompt_after:
                self._rewound[self._prompt_after[parent]] = position
            self._prompt_after[parent] = position

    def _follows(self, record: Record) -> str | None:
        """A prompt without a parent follows the start, unless its writer keeps no chain or it is a subagent's."""
        is_chained = self._has_chain or not self._prompt_after
        is_first = is_chained and record.get("parentUuid", "") is None and not record.get("isSidechain")
        return record.get("parentUuid") or ("start" if is_first else None)

    def _complete(self, call: ToolCall, details: Record) -> None:
        if agent := details.get("agentId"):
            call.child = f"agent-{agent}"
        if hunks := details.get("structuredPatch"):
            call.edits = [Edit(details["filePath"], "\n".join(map(_hunk, hunks)))]
        if saved := details.get("persistedOutputPath"):
            name = saved.replace("\\", "/").rpartition("/")[2]
            for file in self.bundle.files:
                if file.path.endswith(f"/tool-results/{name}"):
                    call.result = self.bundle.text(file) or call.result


def _is_bulk(line: bytes) -> bool:
    return line.startswith(_BULK) and line.endswith(b"}\n")


def _hunk(hunk: Record) -> str:
    head = f"@@ -{hunk['oldStart']},{hunk['oldLines']} +{hunk['newStart']},{hunk['newLines']} @@"
    return "\n".join([head, *hunk["lines"]])


READER = Reader(read, version=2)
