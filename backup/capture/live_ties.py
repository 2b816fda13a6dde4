"""Applying the rule of `backup.exclusions.ties` to what an agent has on the disk."""

import os
import sqlite3
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from functools import cache, cached_property

from backup.agents.allowlist import Allowlist
from backup.agents.declaration import Files, Source
from backup.agents.extractors import FileProbe
from backup.capture.catalog import CatalogEntry
from backup.capture.draft import SnapshotDraft
from backup.capture.file_items import FileJob
from backup.capture.live_database import LiveDatabase
from backup.capture.live_table import UnknownSchema
from backup.capture.report import SkipReason
from backup.capture.scopes import Scopes
from backup.capture.selection import Exclusions
from backup.capture.table_items import DatabaseJob
from backup.exclusions.log_lines import LogLine
from backup.exclusions.ties import AgentFile, FirstRow, Ties, bytes_of
from backup.files import open_regular
from backup.store import DamagedStore, Item, Kind

_BLOCK = 1 << 20


class ProjectUnknown(Exception):
    """Only a database that cannot be read could tell whose something is."""


class LiveHistory:
    """One agent's databases, and those of its files that this run has to look at: the changed and the excluded."""

    def __init__(
        self,
        draft: SnapshotDraft,
        scopes: Scopes,
        exclusions: Exclusions,
        databases: list[DatabaseJob],
        files: list[FileJob],
    ) -> None:
        self._draft, self._scopes, self._exclusions = draft, scopes, exclusions
        self._databases, self._files = databases, files
        self._source: Source = (databases[0] if databases else files[0]).found.source
        self._remembered = cache(lambda conversation: exclusions.remembered.project_of(self._source.id, conversation))

    def files(self) -> list[AgentFile]:
        return [AgentFile(job.item, job.found.root, job.rule) for job in self._files]

    def label_of(self, conversation: str) -> str | None:
        alive = self._scopes.of_source(self._source.id)
        return alive.get(conversation) or self._remembered(conversation) or self._deleted.get(conversation)

    @cached_property
    def _deleted(self) -> dict[str, str]:
        entries = self._draft.entries[self._source.id].values()
        return {one.conversation: one.project for one in entries if one.gone and one.conversation and one.project}

    def recorded_projects(self) -> Collection[str]:
        return self._scopes.known

    def probe(self, file: AgentFile, projects: Collection[str]) -> FileProbe:
        return FileProbe(file.item.root, file.item.path, projects)

    def log_lines(self) -> Iterator[bytes]:
        for path in self._logs:
            with suppress(OSError), open_regular(path) as log:  # storing it reports the error
                yield from log

    @cached_property
    def _logs(self) -> list[str]:
        """The unchanged ones too, which are among the stored entries."""
        paths = {job.path for job in self._files if job.rule.shared}
        allowlists = [Allowlist(root) for root in self._source.roots if any(rule.shared for rule in root.files)]
        for entry in self._draft.entries[self._source.id].values() if allowlists else ():
            if entry.kind == Kind.HISTORY and not (entry.conversation or entry.gone):
                rules = (allowlist.rule_for(entry.path) for allowlist in allowlists)
                if any(isinstance(rule, Files) and rule.shared for rule in rules):
                    paths.add(os.path.join(entry.root, os.path.normpath(entry.path)))
        return sorted(paths)

    def first_rows(self, conversation: str) -> Iterator[FirstRow]:
        for job in (job for job in self._databases if job.found.root.owner):
            with _opened(job) as database:
                row = next(database.rows(conversation), None)
            if row:
                yield FirstRow(job.item, job.found.root, row.values)

    def contents(self, wanted: Callable[[str], bool], *, tied: bool) -> Iterator[tuple[str, bytes]]:
        """Of other projects' conversations, only a changed one can be the origin of something new."""
        for job in self._files:
            if (conversation := job.item.conversation) and wanted(conversation):
                with suppress(OSError), open_regular(job.path) as file:
                    while block := file.read(_BLOCK) + file.readline(_BLOCK):
                        yield conversation, block
        changed = self._scopes.examined[self._source.id]
        for database in self._databases:
            yield from _rows(database, lambda id: (tied or id in changed) and wanted(id))


@contextmanager
def _opened(job: DatabaseJob) -> Iterator[LiveDatabase]:
    try:
        database = LiveDatabase(job.path, job.declared)
        with closing(database), database.steady():
            database.inspect()
            yield database
    except (OSError, sqlite3.Error, UnknownSchema) as error:
        raise ProjectUnknown from error


def _rows(job: DatabaseJob, wanted: Callable[[str], bool]) -> Iterator[tuple[str, bytes]]:
    with _opened(job) as database:
        for label in database.labels(database.tables):
            if (conversation := label or job.item.conversation) and wanted(conversation):
                for table in database.tables:
                    table.prepare()
                # Read whole before any is searched, so that the agent is kept waiting no longer than by a backup.
                with database.reading():
                    blocks = [bytes_of(row.values.values()) for row in database.rows(label)]
                yield conversation, b"\n".join(blocks)


class LiveTies:
    """What stays out although no label says so. Each tie is remembered, and nothing is looked into until asked."""

    def __init__(
        self,
        draft: SnapshotDraft,
        scopes: Scopes,
        exclusions: Exclusions,
        databases: list[DatabaseJob],
        files: list[FileJob],
    ) -> None:
        self._draft, self._scopes, self._exclusions = draft, scopes, exclusions
        self._databases, self._files = databases, files
        self._unowned = {(job.item.source, job.item.location): job for job in files if not job.item.conversation}
        self._history_of = cache(self._make_history)
        self._ties_of = cache(lambda source: Ties(exclusions.projects, self._history_of(source)))

    def refuses(self, item: Item, entry: CatalogEntry | None) -> SkipReason | None:
        """For an item that has no project of its own, and inherits none."""
        try:
            return self._refuses(item, entry)
        except ProjectUnknown:
            self._scopes.in_doubt.add(item.source)  # so that the next run reads its database again
            return self._scopes.hold_back(item)

    def _refuses(self, item: Item, entry: CatalogEntry | None) -> SkipReason | None:
        if item.conversation:
            if project := self._ties_of(item.source).of_conversation(item.conversation):
                self._exclusions.note_conversation(item.source, item.conversation, project)
            return SkipReason.EXCLUDED_CONVERSATION if project else None
        if not (job := self._unowned.get((item.source, item.location))):  # a database's shared rows
            return None
        remembered = self._exclusions.remembered
        if self._exclusions.projects.covers(remembered.project_of(item.root, item.path)):
            return SkipReason.EXCLUDED_PROJECT
        # A memory of an unknown project comes up in every run, and an idle one must not search for it again.
        if item.kind.is_text and (stored := self._draft.stored(entry)) and stored.item.mtime_ns == item.mtime_ns:
            return None
        project = self._ties_of(item.source).of_file(AgentFile(item, job.found.root, job.rule))
        remembered.note(item.root, item.path, project)
        return SkipReason.EXCLUDED_PROJECT if project else None

    def refuses_line(self, source: str, line: LogLine) -> bool:
        """Raises ProjectUnknown."""
        if self._ties_of(source).of_line(line):
            return True
        in_doubt = source in self._scopes.in_doubt and line.conversations and not line.projects
        if in_doubt and not any(map(self._history_of(source).label_of, line.conversations)):
            raise ProjectUnknown
        return False

    def refused_prompts(self, job: FileJob, lines: Iterable[bytes]) -> set[bytes]:
        """Of lines that name no project or conversation. Only new ones need a search. Raises ProjectUnknown."""
        remembered, projects, source = self._exclusions.remembered, self._exclusions.projects, job.item.source
        names = {line: line.rstrip(b"\r\n").decode("latin-1") for line in lines}
        refused = {line for line, name in names.items() if projects.covers(remembered.project_of(source, name))}
        new = names.keys() - refused
        if self._draft.store and (stored := self._draft.stored(job.entry)):
            with suppress(DamagedStore):
                new.difference_update(self._draft.store.stream(stored))
        for line, project in self._ties_of(source).of_prompts(new).items():
            remembered.note(source, names[line], project)
            refused.add(line)
        return refused

    def _make_history(self, source: str) -> LiveHistory:
        databases = [job for job in self._databases if job.item.source == source]
        files = [job for job in self._files if job.item.source == source]
        return LiveHistory(self._draft, self._scopes, self._exclusions, databases, files)
