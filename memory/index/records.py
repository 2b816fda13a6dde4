"""What queries return. Times are seconds since the epoch, and positions count a conversation's messages from 0."""

from enum import Enum, auto
from typing import NamedTuple

PLACES = ("messages", "tools", "titles", "memories")  # where a search can look


class Tokens(NamedTuple):
    input: int = 0  # without the cache
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0
    reasoning: int = 0  # a part of `output`

    @property
    def total(self) -> int:
        return self.input + self.output + self.cache_read + self.cache_write


class IndexedConversation(NamedTuple):
    """Its counts and tokens are of all that it holds, with what a fork copied from its parent."""

    number: int  # valid in this index only: links should use source and id
    source: str
    id: str
    project: str | None  # as its transcript has it, which may be the path on the machine where it began
    title: str
    parent: str | None
    relation: str | None  # to the parent: subagent, fork or handoff
    started: float | None
    updated: float | None
    gone: bool  # only the store still has it
    scheduled: bool
    machines: tuple[str, ...]
    model: str | None  # of the last reply
    prompts: int
    replies: int
    tool_calls: int
    messages: int
    tokens: Tokens
    cost: float | None  # in US dollars, where the agent reports one
    path: str | None  # of its transcript, below the source's root
    project_stored: str | None  # as recorded, by this machine if it has the conversation
    project_here: str | None  # the folder to show: this machine's, if it has the project
    parent_source: str  # another than its own only for a handoff
    forked_at: int | None  # see `memory.model.Conversation`
    not_understood: bool  # no reader got a message from it, so its messages are the text of its files


class ConversationCounts(NamedTuple):
    """A fork is a conversation of its own. A subagent's is counted apart."""

    conversations: int
    subagents: int
    gone: int  # of the conversations

    @property
    def total(self) -> int:
        return self.conversations + self.subagents


class IndexedEdit(NamedTuple):
    path: str
    diff: str


class IndexedCall(NamedTuple):
    name: str
    id: str | None
    failed: bool
    child: str | None  # the id of the subagent's conversation
    command: str | None  # for a shell
    arguments: str  # JSON, or free text such as a patch
    result: str | None
    edits: tuple[IndexedEdit, ...] = ()


class IndexedMessage(NamedTuple):
    position: int
    role: str  # prompt, reply, summary (a compaction) or note
    id: str | None
    time: float | None
    text: str
    reasoning: str
    model: str | None
    tokens: Tokens | None
    cost: float | None
    removed: bool  # the agent's own history no longer has it
    copied: bool  # from an older conversation
    calls: tuple[IndexedCall, ...]
    images: int = 0
    sequence: int | None = None


class TouchedFile(NamedTuple):
    path: str
    reads: int
    edits: int


class Touch(NamedTuple):
    conversation: IndexedConversation
    position: int
    time: float | None
    path: str
    action: str  # read or edit
    diff: str
    call: int  # its row's number


class Commit(NamedTuple):
    position: int
    hash: str  # abbreviated, as git printed it
    branch: str
    subject: str


class IndexedMemory(NamedTuple):
    number: int
    source: str
    kind: str  # memory or instructions
    root: str
    path: str
    project: str | None  # None for the global scope
    machine: str
    gone: bool
    updated: float | None
    text: str
    project_here: str | None = None


class Snippet(NamedTuple):
    text: str  # one line
    highlights: tuple[tuple[int, int], ...]  # slices of the text, in order


class Fallback(Enum):
    """How a search found its approximate hits."""

    FEWER_WORDS = auto()
    BEST_MATCH = auto()
    MEANING = auto()


class Hit(NamedTuple):
    """A match in either a conversation or a memory."""

    conversation: IndexedConversation | None
    memory: IndexedMemory | None
    position: int
    role: str  # a message's, or tool, title or memory
    time: float | None
    removed: bool
    snippet: Snippet
    matches: int  # how many messages of this conversation have the words, in their text or their calls
    has_more_matches: bool  # whether the counting may have stopped early
    approximate: bool  # it lacks some of the words


class Secret(NamedTuple):
    kind: str
    masked: str
    fingerprint: str
    source: str
    machines: tuple[str, ...]
    conversation: str | None  # None in a memory
    position: int | None
    path: str | None
    project: str | None
    time: float | None
    root: str | None  # which a memory's path is below
    version: int | None  # of a memory whose latest text no longer has it
    project_here: str | None


class Skipped(NamedTuple):
    source: str
    path: str
    reason: str
    serious: bool  # history is missing because of it
    times: int
