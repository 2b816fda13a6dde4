"""What every reader turns an agent's history into. Times are seconds since the epoch.

Readers fill these records in as they go. Redaction, size limits, and counting a repeated message once are the
index's work, not theirs.
"""

import zlib
from dataclasses import dataclass, field
from typing import Any, Literal

# prompt: typed by a person, or delegated by a parent, without injected context.
# reply: one answer of the model, with its reasoning and tool calls.
# summary: a compaction. Its text is the summary, where the agent kept one.
# note: worth showing but neither of these, such as an error or a shell command that the user ran.
Role = Literal["prompt", "reply", "summary", "note"]
Relation = Literal["subagent", "fork", "handoff"]
IMAGE = "[image]"  # stands where a tool's result had one, and for a prompt that is only an image


@dataclass(slots=True)
class Usage:
    """The tokens of one model call. The first four do not overlap, so they add up to the total."""

    input: int = 0
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0
    reasoning: int = 0  # a part of `output`
    cost: float | None = None  # in US dollars, only as the agent reported it


@dataclass(slots=True)
class Charge:
    """Usage that belongs to no message: a compaction call, a row of a usage table, a total for the conversation."""

    usage: Usage
    id: str | None = None  # with `time`, it tells a fork's copy from a new charge
    time: float | None = None
    model: str | None = None


@dataclass(slots=True)
class Edit:
    path: str
    diff: str  # in unified form


@dataclass(slots=True)
class ToolCall:
    """A call and its result. The index works out `command`, `files` and `edits` from the usual argument names."""

    name: str
    arguments: Any = None
    id: str | None = None
    held_result: str | bytes | None = None  # None while unanswered, and bytes once compressed. Use `result`.
    failed: bool = False
    child: str | None = None  # the id of the subagent's conversation
    command: str | None = None
    files: list[str] = field(default_factory=list)
    edits: list[Edit] = field(default_factory=list)

    @property
    def result(self) -> str | None:
        held = self.held_result
        return zlib.decompress(held).decode(errors="surrogatepass") if isinstance(held, bytes) else held

    @result.setter
    def result(self, text: str | None) -> None:
        self.held_result = text if text is None or isinstance(text, str) else ""  # A file may hold anything.

    def compress(self) -> None:
        """For a huge conversation, whose results would take two or three times their size as Python's strings."""
        if isinstance(self.held_result, str):
            self.held_result = zlib.compress(self.held_result.encode(errors="surrogatepass"), 1)


@dataclass(slots=True)
class Message:
    """Messages with the same id, time, role and text are copies of each other, whatever conversation they are in."""

    role: Role
    text: str = ""
    id: str | None = None
    time: float | None = None
    reasoning: str = ""
    model: str | None = None  # the one that really answered
    usage: Usage | None = None
    calls: list[ToolCall] = field(default_factory=list)
    removed: bool = False  # a rewind, rewrite or compaction took it out of the agent's own history
    key: str | None = None  # stands in for id and time, where a fork gives its copies new ones
    images: int = 0  # attached to a prompt
    sequence: int | None = None  # the agent's own number for its record, which a fork's `forked_at` refers to


@dataclass(slots=True)
class Conversation:
    id: str  # the agent's own
    path: str | None = None  # the stored file that holds it, None for database rows. It is gone when that is.
    project: str | None = None  # else what the store knows
    title: str | None = None  # else the first prompt
    parent: str | None = None
    relation: Relation | None = None
    scheduled: bool = False
    started: float | None = None  # else the first message's time
    updated: float | None = None  # else the last message's time, else the file's
    messages: list[Message] = field(default_factory=list)
    charges: list[Charge] = field(default_factory=list)
    metadata: dict[str, Any] = field(default_factory=dict)  # a few small JSON values, under the agent's own names
    fallback: bool = False  # used only while no source has another record with this id
    born: list[Any] = field(default_factory=list)  # the values of the columns that its restore fixes name as `born`
    # A fork that holds no copies continues those of its parent's messages whose `sequence` is below this.
    forked_at: int | None = None
    # Replay sets these two for a handoff: the parent's agent, and how many messages at the start came from there.
    parent_source: str | None = None
    carried: int = 0
    not_understood: bool = False  # Replay sets this where the messages are only the text of its files.


@dataclass(slots=True)
class Label:
    """What a list of all conversations says about one of them. It outranks the transcript's own values."""

    conversation: str
    title: str | None = None
    project: str | None = None
    started: float | None = None


@dataclass(slots=True)
class Memory:
    """A memory that is kept in database rows. Memory files need no reader."""

    name: str
    text: str
    project: str | None = None
    updated: float | None = None


Found = Conversation | Label | Memory
