"""What an agent has on disk now. A file that the store lacks may still belong to a conversation, or need one."""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from backup.agents.declaration import Database, Files, Source
from backup.agents.extractors import FileProbe
from backup.context import Context
from backup.errors import message_of
from backup.status.live_roots import LiveRoots
from backup.store import Item, Kind, StoredItem
from restore.files.content import of_file
from restore.fixes import fixes_for
from restore.offload.records import FileState, WhyLeft
from restore.records import Refused


class AgentFile(NamedTuple):
    root: str
    path: str
    rule: Files
    stored: StoredItem | None

    @property
    def location(self) -> str:
        return os.path.join(self.root, *self.path.split("/"))


class FileNames:
    """The ways in which the agents reach each file: by its own path, by links, or as a file of two agents."""

    def __init__(self, items: Iterable[Item]) -> None:
        self._names: defaultdict[str, set[tuple[str, str]]] = defaultdict(set)
        for item in items:
            if not item.gone and not item.part:
                self.add(item.source, item.location)

    def add(self, source: str, location: str) -> None:
        self._names[os.path.realpath(location)].add((source, location))

    def is_linked(self, file: AgentFile) -> bool:
        """A root may be a link, as it is the agent's wherever it lies."""
        real = os.path.realpath(file.location)
        return real != os.path.join(os.path.realpath(file.root), *file.path.split("/")) or len(self._names[real]) > 1


class AgentDisk:
    def __init__(self, context: Context, source: Source, stored: Sequence[StoredItem], names: FileNames) -> None:
        self._source, self._names = source, names
        self._live = LiveRoots(context, source, [one.item for one in stored])
        self.files: defaultdict[str, list[AgentFile]] = defaultdict(list)  # by conversation
        self.needed_by: defaultdict[str, set[str]] = defaultdict(set)  # by conversation
        self.doubt = ""  # why it is not known what some conversation needs
        known = {(one.item.root, one.item.path): one for one in stored if not one.item.gone and not one.item.part}
        for found in self._live.files:
            if not isinstance(rule := found.allowlist.rule_for(found.path), Files):
                continue
            file = AgentFile(found.root, found.path, rule, known.get((found.root, found.path)))
            names.add(source.id, file.location)
            # What the user has chosen not to back up, such as copies of edited files, is the agent's to clear out.
            is_left_out = not file.stored and rule.extra is not None and rule.extra not in context.config.include
            if rule.kind is Kind.HISTORY and not rule.shared and not is_left_out:
                self._add(file)

    def _add(self, file: AgentFile) -> None:
        label = file.stored.item.conversation if file.stored else None
        if conversation := label or FileProbe(file.root, file.path).ask(file.rule.conversation):
            self.files[conversation].append(file)
        try:
            with suppress(FileNotFoundError, Refused):  # it is gone, or its agent cannot open it either
                for needed in fixes_for(self._source.id).needs(file.path, of_file(file.location)):
                    self.needed_by[needed].add(conversation or file.location)
        except OSError as error:
            self.doubt = message_of(error)

    def has_rows(self, item: Item) -> bool:
        """Whether a database may have rows of this item's conversation, even one that is not backed up."""
        declared: Iterator[Database] = (database for root in self._source.roots for database in root.databases)
        return any(self._live.has_rows(path, one, item) for one in declared for path in self._live.databases(one))

    def obstacle(self, file: AgentFile) -> WhyLeft | None:
        """Raises OSError if the file cannot be looked at."""
        if file.rule.only_fields or file.rule.listing:
            return WhyLeft.LISTED_BY_APP
        if self._names.is_linked(file):
            return WhyLeft.LINKED
        status = os.lstat(file.location)
        if status.st_nlink > 1:
            return WhyLeft.HARD_LINKED
        return None if file.stored and file.stored.item.size == status.st_size else WhyLeft.NOT_STORED


def state_of(path: str) -> FileState:
    status = os.lstat(path)
    return FileState(status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino)
