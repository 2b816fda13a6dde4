"""What the shared steps give to a writer. Times are milliseconds since the epoch."""

import uuid
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

from backup.context import Context
from restore.new_conversation import NewConversation


@dataclass(slots=True)
class CarriedCall:
    """Its id, name and arguments are valid for every provider, and its result is never empty."""

    id: str
    name: str
    arguments: dict[str, Any]
    result: str
    failed: bool


@dataclass(slots=True)
class Utterance:
    """A prompt, or a reply with at most one call."""

    position: int  # of its message in the original
    is_prompt: bool
    text: str
    call: CarriedCall | None = None


class CarriedReply(NamedTuple):
    time: int  # The call's result has the next millisecond.
    text: str  # may be empty beside a call
    call: CarriedCall | None


class CarriedTurn(NamedTuple):
    time: int
    prompt: str
    shown: str  # the prompt without what only the model needs, for an agent that keeps its screen apart
    replies: list[CarriedReply]  # All but the last have a call.


class HandoffDraft(NamedTuple):
    id: str
    project: str
    title: str
    turns: list[CarriedTurn]

    @property
    def started(self) -> int:
        return self.turns[0].time

    @property
    def ended(self) -> int:
        return self.turns[-1].replies[-1].time


def new_uuid() -> str:
    return str(uuid.uuid4())


class HandoffWriter(NamedTuple):
    """Each module of `hansard.handoff.agents` has one, named WRITER. `spell` changes nothing on disk."""

    spell: Callable[[Context, HandoffDraft], NewConversation]
    new_id: Callable[[], str] = new_uuid


@dataclass(slots=True)
class Omissions:
    """Counts of what the target does not get as it was."""

    removed: int = 0  # messages that the source's model no longer saw
    reasoning: int = 0
    notes: int = 0
    subagents: int = 0
    images: int = 0
    credentials: int = 0
    shortened: int = 0
    briefed: int = 0  # prompts and replies for which the briefing stands
