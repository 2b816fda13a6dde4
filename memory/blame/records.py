"""What blame is asked, and what it answers."""

from enum import StrEnum
from typing import NamedTuple

from memory.index.records import IndexedConversation


class FileTarget(NamedTuple):
    paths: tuple[str, ...]  # absolute. The end of a path can stand for several files.
    lines: range | None = None  # counted from 1
    ending: str | None = None  # also every recorded file whose path ends like this
    was_committed: bool = False  # it is no longer here, but git knows it


class CommitTarget(NamedTuple):
    hash: str  # whole, if a repository here has it
    top: str | None = None  # of that repository


class Evidence(StrEnum):
    EDIT = "edit"  # a call of an editing tool
    COMMAND = "command"  # a shell command that writes to the file
    COMMIT = "commit"  # a shell command that made a commit
    READ = "read"


class Link(NamedTuple):
    """One tool call that ties a conversation to what was asked about."""

    call: int  # its number in the index
    time: float | None
    evidence: Evidence
    is_recorded: bool  # the transcript itself says so, and otherwise it is inferred
    path: str | None = None  # as the conversation had it
    diff: str | None = None
    command: str | None = None
    commit: str | None = None
    subject: str | None = None


class Attribution(NamedTuple):
    """All that one prompt led to."""

    conversation: IndexedConversation
    prompt: str | None
    prompt_position: int | None
    links: tuple[Link, ...]  # newest first

    @property
    def strongest(self) -> Link:
        """The newest recorded link. Among inferred ones, writing the file says more than committing it."""
        return min(self.links, key=lambda link: (not link.is_recorded, link.evidence is Evidence.COMMIT))
