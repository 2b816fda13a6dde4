"""A conversation without what should not be shared, and a count of what was taken out."""

import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from sqlite3 import Connection
from typing import NamedTuple

from backup.context import Context
from backup.snapshots import machines
from backup.store import Store
from hansard.export.scrubbing import TextScrubber
from hansard.wording.text import counted
from memory.archive import LoadedConversation, load_conversation
from memory.index.omissions import count_credentials
from memory.index.records import IndexedConversation, IndexedMessage

_USUAL_HOME = re.compile(r"(?:/home|/Users|[A-Za-z]:[\\/]Users)[\\/][^\\/]+")


class ExportOptions(NamedTuple):
    keep_secrets: bool = False
    keep_home: bool = False
    keep_reasoning: bool = False
    keep_tools: bool = True
    patterns: tuple[re.Pattern[str], ...] = ()


@dataclass
class Removals:
    credentials: int = 0
    reasoning: int = 0  # replies that had some
    tool_calls: int = 0
    homes: int = 0
    matches: int = 0  # of the user's patterns, which a document never names

    def add(self, other: "Removals") -> None:
        for name, count in vars(other).items():
            setattr(self, name, getattr(self, name) + count)

    def in_words(self) -> str:
        parts = (
            (self.credentials, counted(self.credentials, "credential")),
            (self.reasoning, f"the reasoning of {counted(self.reasoning, 'reply', 'replies')}"),
            (self.tool_calls, counted(self.tool_calls, "tool call")),
            (self.homes, f"the home folder in {counted(self.homes, 'path')}"),
            (self.matches, counted(self.matches, "redacted passage")),
        )
        named = [words for count, words in parts if count]
        return f"Removed {', '.join(named)}." if named else "Nothing was removed."


class ExportedConversation(NamedTuple):
    shown: LoadedConversation
    removed: Removals


@dataclass
class Exporter:
    """Prepares conversations one at a time, so that only one is in memory, and adds up what it removes."""

    context: Context
    db: Connection
    options: ExportOptions
    removed: Removals = field(default_factory=Removals)
    matches: Counter[str] = field(default_factory=Counter)  # by pattern

    def prepared(self, conversations: Iterable[IndexedConversation]) -> Iterator[ExportedConversation]:
        known = _homes(self.context)
        for one in conversations:
            homes = () if self.options.keep_home else known | _recorded_home(one)
            removed, scrubber = Removals(), TextScrubber(self.options.patterns, homes)
            shown = scrubber.record(self._loaded(one, removed))
            removed.homes, removed.matches = scrubber.homes, scrubber.matches.total()
            self.removed.add(removed)
            self.matches += scrubber.matches
            yield ExportedConversation(shown, removed)

    def _loaded(self, one: IndexedConversation, removed: Removals) -> LoadedConversation:
        shown = load_conversation(self.db, one)
        messages: Iterable[IndexedMessage] = shown.messages
        if self.options.keep_secrets:
            from memory.unredacted import with_credentials

            messages = with_credentials(self.context, self.db, one, messages)
        else:
            removed.credentials = count_credentials(self.db, one)
        shown = shown._replace(messages=list(self._trimmed(messages, removed)))
        # The files and commits are known only from the tool calls.
        return shown if self.options.keep_tools else shown._replace(files=[], commits=[])

    def _trimmed(self, messages: Iterable[IndexedMessage], removed: Removals) -> Iterator[IndexedMessage]:
        for whole in messages:
            message = whole
            if message.reasoning and not self.options.keep_reasoning:
                removed.reasoning += 1
                message = message._replace(reasoning="")
            if not self.options.keep_tools:
                removed.tool_calls += len(message.calls)
                message = message._replace(calls=())
            if message.text or message.reasoning or message.calls or message == whole:
                yield message


def _recorded_home(one: IndexedConversation) -> set[str]:
    """An agent's folder may have been copied from a machine that the store has never seen."""
    found = _USUAL_HOME.match(one.project or "")
    return {found[0]} if found else set()


def _homes(context: Context) -> set[str]:
    """Of every machine in the store, since a conversation has the paths of those that it was on."""
    home = os.path.expanduser("~")
    with Store.open(context.store_path) as store:
        return {home, os.path.realpath(home), *(machine.header.home for machine in machines(context, store))}
