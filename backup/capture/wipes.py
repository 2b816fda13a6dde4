"""Telling a wipe from an ordinary deletion. A backup asks when it marks things gone, and `status` before one has."""

import os
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import cached_property
from posixpath import basename, dirname
from typing import Protocol, TypeVar

from backup.agents.added_tables import declared_path
from backup.agents.allowlist import Allowlist, alternatives
from backup.agents.declaration import Database, Files, Root, Source
from backup.agents.roots import is_present
from backup.store import SCHEMA, Kind
from backup.system import is_link


class Located(Protocol):
    """What an item and its entry in the catalog have in common."""

    @property
    def kind(self) -> str: ...
    @property
    def root(self) -> str: ...
    @property
    def path(self) -> str: ...
    @property
    def part(self) -> str | None: ...
    @property
    def conversation(self) -> str | None: ...


T = TypeVar("T", bound=Located)


def is_most(lost: int, had: int, at_least: int = 3) -> bool:
    return lost >= at_least and lost * 2 > had


def broken_link_to(missing: str) -> str | None:
    """The link that leads nowhere, if that is why a path is missing. Its disk may only be unplugged."""
    nearest = missing
    while not os.path.lexists(nearest) and nearest != os.path.dirname(nearest):
        nearest = os.path.dirname(nearest)
    return nearest if is_link(nearest) and not os.path.isdir(nearest) else None


def wiped_databases(had: Sequence[T], lost: Sequence[T]) -> list[T]:
    """Those of one root's `lost` items that went with their whole database, which counts as a wipe.

    Where each conversation has a database of its own, losing one is an ordinary deletion.
    """
    own = {one.path for one in had if one.part == SCHEMA and one.conversation}
    lost_own = own & {one.path for one in lost}
    deleted = set() if _is_wipe(len(lost_own), len(own)) else lost_own
    return [one for one in lost if one.kind == Kind.TABLE and one.path not in deleted]


def wiped_in_project(lost: Sequence[T]) -> list[T]:
    """Of what a project has lost while its folder stayed. Memories and instructions come and go with its branches,
    whereas one log or database there holds all of an agent's conversations, and `git clean` takes it."""
    return [one for one in lost if not Kind(one.kind).is_text]


def holds_nothing(root: str) -> bool:
    try:
        return not os.listdir(root)
    except (OSError, ValueError):
        return not is_present(root)


def lost_its_folder(one: Located) -> bool:
    return one.kind == Kind.MEMORY and not is_present(os.path.dirname(os.path.join(one.root, one.path)))


class WipeRule:
    """Transcripts and memories are counted apart, and nothing else is: what survives of one must not hide the loss
    of the other, and agents clear out their side files all the time."""

    def __init__(self, source: Source) -> None:
        self._source = source

    @cached_property
    def _allowlists(self) -> list[tuple[Root, Allowlist]]:
        return [(root, Allowlist(root)) for root in sorted(self._source.roots, key=lambda root: root.in_projects)]

    def rule_for(self, path: str) -> Files | Database | None:
        return next(filter(None, (allowlist.rule_for(declared_path(path)) for _, allowlist in self._allowlists)), None)

    def is_transcript(self, path: str) -> bool:
        return any(allowlist.rule_for(path) in _transcript_rules(root) for root, allowlist in self._allowlists)

    def wiped_files(self, had: Sequence[T], lost: Sequence[T], arrived: Collection[str]) -> list[T]:
        """Those of one root's `lost` files that went in a wipe. `arrived` has the paths that are new in that root."""
        had, lost = ([one for one in some if one.kind != Kind.TABLE] for some in (had, lost))
        moved = set(self._moved(lost, arrived))
        left = [one for one in lost if one.path not in moved]
        if not left:
            return []
        had = [one for one in had if one.path not in moved]
        if self._lost_transcripts(had, left):
            return list(lost)
        texts, lost_texts = ([one for one in some if Kind(one.kind).is_text] for some in (had, left))
        had_below, lost_below = (Counter(_folders_of(one.path for one in some)) for some in (texts, lost_texts))
        # An agent that reorganises its memories replaces them.
        had_below.update(_folders_of(path for path in arrived if lost_texts and self._is_text(path)))
        emptied = {folder for folder, count in lost_below.items() if _is_wipe(count, had_below[folder])}
        return [one for one in lost_texts if emptied.intersection(_folders_of([one.path])) or lost_its_folder(one)]

    def _moved(self, lost: Sequence[Located], arrived: Collection[str]) -> Iterator[str]:
        """The paths of those that have turned up in another folder, or in another form, such as compressed."""
        names = Counter(map(basename, arrived))
        transcripts = "\n".join(filter(self.is_transcript, arrived)) if lost else ""
        for one in lost:
            if one.conversation and one.conversation in one.path and self.is_transcript(one.path):
                if one.conversation in transcripts:
                    yield one.path
            elif names[basename(one.path)] > 0:
                names[basename(one.path)] -= 1
                yield one.path

    def _lost_transcripts(self, had: Sequence[Located], lost: Sequence[Located]) -> bool:
        if not (transcripts := [one for one in lost if self.is_transcript(one.path)]):
            return False
        if any(self._lost_fixed_folder(one) for one in transcripts):
            return True
        paths = {one.path for one in lost}
        kept = {one.conversation or one.path for one in had if one.path not in paths and self.is_transcript(one.path)}
        gone = {one.conversation or one.path for one in transcripts} - kept
        return _is_wipe(len(gone), len(gone) + len(kept))

    def _lost_fixed_folder(self, transcript: Located) -> bool:
        """Whether a folder such as `sessions` is gone, as opposed to that of one conversation or project."""
        top, slash, _ = transcript.path.partition("/")
        if not slash or is_present(os.path.join(transcript.root, top)):
            return False
        rule = self.rule_for(transcript.path)
        patterns = [one for pattern in rule.patterns for one in alternatives(pattern)] if rule else []
        return any(pattern.lower().startswith(f"{top.lower()}/") for pattern in patterns)

    def _is_text(self, path: str) -> bool:
        rule = self.rule_for(path)
        return isinstance(rule, Files) and rule.kind.is_text


def _transcript_rules(root: Root) -> list[Files]:
    """The files that make a conversation, as far as the declaration tells them from those that accompany one."""
    history = [rule for rule in root.files if rule.kind == Kind.HISTORY and not (rule.shared or rule.derived)]
    of_conversations = [rule for rule in history if rule.conversation]
    if naming_projects := [rule for rule in of_conversations if rule.names_projects]:
        return [of_conversations[0], *naming_projects]
    return of_conversations or history


def _is_wipe(lost: int, had: int) -> bool:
    return is_most(lost, had) or lost == had > 1


def _folders_of(paths: Iterable[str]) -> Iterator[str]:
    """Every folder above each path, down from the root, which is the empty one."""
    for path in paths:
        while path.strip("/"):
            yield (path := dirname(path))
