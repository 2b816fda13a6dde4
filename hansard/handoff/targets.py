"""The agents in which a conversation can be continued."""

from collections.abc import Iterable
from typing import NamedTuple

from backup.agents.declaration import Source
from backup.agents.loader import load
from backup.errors import UsageError
from backup.sources import built_in_sources, source_ids
from backup.system import find_program


class HandoffTarget(NamedTuple):
    source: Source

    @property
    def id(self) -> str:
        return self.source.id

    @property
    def name(self) -> str:
        return self.source.name

    @property
    def is_native(self) -> bool:
        """Whether it gets a conversation in its own format. The others are started with a briefing to read."""
        return not self.source.start_with_prompt

    @property
    def program(self) -> str:
        return (self.source.start_with_prompt or self.source.resume)[0]

    @property
    def is_installed(self) -> bool:
        return find_program(self.program) is not None


def handoff_targets() -> list[HandoffTarget]:
    """The native ones first."""
    sources = built_in_sources().values()
    native = [source for source in sources if source.resume and load("hansard.handoff.agents", source.id, "WRITER")]
    return [HandoffTarget(source) for source in (*native, *(one for one in sources if one.start_with_prompt))]


def handoff_target(typed: str) -> HandoffTarget:
    """An agent by its id, its name or its program's name."""
    targets, word = handoff_targets(), typed.strip().casefold()
    for names in ([one.id for one in targets], [one.name.casefold() for one in targets], [t.program for t in targets]):
        if word in names:
            return targets[names.index(word)]
    known = built_in_sources()
    (id,) = source_ids([typed], known)
    choices = [_listed("In their own format", (one for one in targets if one.is_native))]
    choices += [_listed("With a briefing", (one for one in targets if not one.is_native))]
    raise UsageError(f"no way is known to start {known[id].name} on a conversation", "These can take one:", choices)


def _listed(heading: str, targets: Iterable[HandoffTarget]) -> str:
    return f"{heading}: {', '.join(target.id for target in targets)}"
