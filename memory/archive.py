"""The archive, as the command line, the app and MCP all ask it.

`current_index` catches the index up and opens it, `FilterOptions` turns what was typed into a `Filter`, and the other
functions answer from the open index. Hooks may not wait for a catch-up, so they open the index as it is.
"""

import sqlite3
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from datetime import datetime
from sqlite3 import Connection
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, TypeVar

from backup.context import Context
from backup.errors import HansardError, Remedy, UsageError
from backup.projects import ProjectFilter
from memory.index import conversations
from memory.index.database import open_index
from memory.index.filters import EVERYTHING, Filter
from memory.index.omissions import skips_of
from memory.index.records import (
    PLACES,
    Commit,
    ConversationCounts,
    IndexedConversation,
    IndexedMessage,
    Skipped,
    TouchedFile,
)
from memory.replay import Progress, ReplayReport, index_folder, is_damage, replay

if TYPE_CHECKING:
    from backup.status.inventory import SourceInventory
    from memory.index.search import Ranking
    from memory.search.fusion import Meaning

T = TypeVar("T")
# Replays the store, afresh if the flag is set, and says whether the index is now current.
CatchUp = Callable[[Context, bool], bool]
_MAX_CHOICES = 10


class IndexNotReady(HansardError):
    """The index is being built, or has just been replaced, so the question is worth asking again."""


@contextmanager
def current_index(context: Context, catch_up: CatchUp) -> Iterator[tuple[Connection, bool]]:
    """The index, and whether it is current. One that turns out to be damaged is rebuilt."""
    is_current, folder = catch_up(context, False), index_folder(context)
    if (db := open_index(folder)) is None:
        if is_current:
            raise IndexNotReady(f"could not open the index in {folder}", remedy=Remedy.REBUILD_INDEX)
        raise IndexNotReady("the index is being built", "Try again in a minute.")
    try:
        with closing(db):
            yield db, is_current
    except sqlite3.DatabaseError as error:
        if not is_damage(error):
            raise HansardError(f"could not read the index: {error}", remedy=Remedy.REBUILD_INDEX) from None
        state = "It has been rebuilt. Try again." if catch_up(context, True) else "Try again in a minute."
        raise IndexNotReady(f"the index was damaged ({error})", state) from None


def has_index(context: Context) -> bool:
    if db := open_index(index_folder(context)):
        db.close()
    return db is not None


class BackgroundJob(Generic[T]):
    """Work in a thread that may be cut off at exit, which a backup and a replay both survive."""

    def __init__(self, work: Callable[[Progress], T], patience: float) -> None:
        self.done = self.total = 0
        self.error: Exception | None = None
        self._deadline = time.monotonic() + patience
        self._thread = threading.Thread(target=self._run, args=(work,), daemon=True)
        self._thread.start()

    @property
    def running(self) -> bool:
        return self._thread.is_alive()

    def finishes_soon(self) -> bool:
        """Wait until the work is done, or is `patience` seconds old."""
        self._thread.join(max(self._deadline - time.monotonic(), 0))
        return not self.running

    def result(self) -> T:
        self._thread.join()
        if self.error:
            raise self.error
        return self._result

    def _run(self, work: Callable[[Progress], T]) -> None:
        try:
            self._result = work(self._advance)
        except Exception as error:
            self.error = error

    def _advance(self, done: int, total: int) -> None:
        self.done, self.total = done, total


class BackgroundReplay:
    """How a server catches up: a replay that outlasts its patience goes on while the index answers as it is."""

    def __init__(self, patience: float) -> None:
        self.job: BackgroundJob[ReplayReport] | None = None
        self._patience, self._starting = patience, threading.Lock()
        self._previous_error: Exception | None = None

    def catch_up(self, context: Context, rebuild: bool) -> bool:
        if self.job:
            self.job.finishes_soon()  # It may have looked at the store before the latest backup.
        with self._starting:
            if not (self.job and self.job.running):
                self._previous_error = self.job.error if self.job else None
                self.job = BackgroundJob(lambda step: replay(context, rebuild=rebuild, progress=step), self._patience)
            job = self.job
        if is_current := job.finishes_soon():
            job.result()
        elif self._previous_error:  # Otherwise a replay that is slow to fail would seem to run for ever.
            raise self._previous_error
        return is_current


class FilterOptions(NamedTuple):
    """A filter as the user typed it. An empty text means no limit."""

    sources: Sequence[str] | None = None
    project: str | None = None
    machine: str | None = None
    since: str | None = None
    until: str | None = None

    def parse(self, context: Context, db: Connection) -> Filter:
        if not any(self):
            return EVERYTHING
        from backup.snapshots import machine_id, named_sources

        since, until = time_limit(self.since), time_limit(self.until, end=True)
        if since and until and until <= since:
            raise UsageError("the span of time is empty", remedy=Remedy.SWAP_TIMES)
        indexed = (source for (source,) in db.execute("SELECT source FROM readers").fetchall())
        return Filter(
            named_sources(context, self.sources or (), indexed),
            _project_filter(db, self.project) if self.project else None,
            machine_id(conversations.machine_labels(db), self.machine) if self.machine else None,
            since.timestamp() if since else None,
            until.timestamp() if until else None,
        )


def _project_filter(db: Connection, typed: str) -> ProjectFilter:
    from backup.identity.repositories import with_repository
    from backup.repositories import identified_clone
    from memory.index.projects import known_repositories

    return with_repository(ProjectFilter.parse(typed), known_repositories(db), identified_clone)


def time_limit(text: str | None, *, end: bool = False) -> datetime | None:
    from backup.times import parse_time

    return None if text is None or text.strip().lower() == "all" else parse_time(text, end=end)


def search(
    db: Connection,
    query: str,
    only: Filter = EVERYTHING,
    *,
    per_conversation: int | None = 1,
    places: tuple[str, ...] = PLACES,
    meaning: "Meaning | None" = None,
) -> "Ranking":
    """The conversation with that id, and what has all the words.

    Failing those, what has the stable part of a paste, and failing that, the exchanges that match best.
    With `meaning`, what is close in meaning follows in any case.
    """
    from memory.search.run import ranked

    return ranked(db, query, only, per_conversation, places, meaning)


def count_stored(
    db: Connection | None, machine: str, stored: "Iterable[SourceInventory]"
) -> dict[str, ConversationCounts]:
    """One machine's conversations by source, as lists count them.

    One stored item can hold several. So the store's own count stands in only where there is no index or no reader.
    """
    counts = {one.source: ConversationCounts(one.conversations, 0, one.gone_conversations) for one in stored}
    return counts | (conversations.count_by_source(db, Filter(machine=machine)) if db else {})


def is_last(id: str) -> bool:
    return id.strip().lower() == "last"


def one_conversation(db: Connection, id: str, only: Filter = EVERYTHING) -> IndexedConversation:
    """The conversation with this id, or the only one whose id starts with it. `last` is the newest one here."""
    found = conversations.find_conversations(db, id, only, limit=_MAX_CHOICES + 1)
    if is_last(id) and not any(one.id == id for one in found):  # Some agents let the user name a conversation.
        from memory.current_project import newest_conversation

        return newest_conversation(db, only)
    if not found:
        raise HansardError(f"no conversation has an id that starts with `{id}`", remedy=Remedy.LIST_CONVERSATIONS)
    if len(found) == 1:
        return found[0]
    message = f"`{id}` could be any of several conversations"
    choices = [f"{one.id}  {one.source}  {one.title[:50]}" for one in found]
    choices[_MAX_CHOICES:] = ["..."] * (len(found) > _MAX_CHOICES)
    if found[0].id == found[1].id:
        raise UsageError(message, choices=choices, remedy=Remedy.CHOOSE_SOURCE)
    raise UsageError(message, "Type more of it:", choices)


class LoadedConversation(NamedTuple):
    conversation: IndexedConversation
    machines: list[str]  # by name, if the store has several
    parent: IndexedConversation | None
    children: list[IndexedConversation]
    files: list[TouchedFile]
    commits: list[Commit]
    metadata: dict[str, Any]
    messages: list[IndexedMessage]
    skipped: list[Skipped]


def load_conversation(
    db: Connection, one: IndexedConversation, start: int = 0, limit: int | None = None
) -> LoadedConversation:
    """All that is known of a conversation, with its messages from position `start` on."""
    from memory.index.activity import commits_of, files_of

    labels = conversations.machine_labels(db)
    return LoadedConversation(
        one,
        [labels.get(id) or id for id in one.machines] if len(labels) > 1 else [],
        conversations.parent_of(db, one),
        conversations.children_of(db, one),
        files_of(db, one),
        commits_of(db, one),
        conversations.metadata_of(db, one),
        conversations.messages_of(db, one, start, limit),
        skips_of(db, one),
    )
