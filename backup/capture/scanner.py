"""The first half of a backup: listing the roots, and labelling whatever has changed."""

import sys
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import cache, partial
from itertools import islice

from msgspec.structs import replace

from backup.agents.added_tables import as_added, split_database
from backup.agents.allowlist import Allowlist
from backup.agents.declaration import Database, Files, Root
from backup.agents.extractors import FileProbe
from backup.agents.links import is_agents_own
from backup.agents.roots import FoundRoot
from backup.capture.catalog import CatalogEntry
from backup.capture.draft import SnapshotDraft
from backup.capture.file_items import FileJob
from backup.capture.listing import Listed, Lister, why_not_allowed
from backup.capture.report import BackupOptions, SkipReason
from backup.capture.scopes import Scopes
from backup.capture.selection import Exclusions
from backup.capture.table_items import DatabaseJob
from backup.capture.unknown import UnknownSearch
from backup.capture.unknown_tables import is_sqlite
from backup.context import Context
from backup.store import Item, Kind

_AT_ONCE = 256


class Scanner:
    def __init__(
        self,
        context: Context,
        draft: SnapshotDraft,
        exclusions: Exclusions,
        scopes: Scopes,
        options: BackupOptions,
        take_file: Callable[[FileJob], None],
    ) -> None:
        self._home, self.unknown = context.home, UnknownSearch(context, full=options.full)
        self._draft, self._exclusions, self._scopes, self._options = draft, exclusions, scopes, options
        self._take_file = take_file
        self._databases: list[DatabaseJob] = []
        # By source: the roots listed, each file found as its root and path, and the recently active conversations.
        self.listed: defaultdict[str, set[str]] = defaultdict(set)
        self.seen: defaultdict[str, set[tuple[str, str]]] = defaultdict(set)
        self.active: defaultdict[str, set[str]] = defaultdict(set)
        self._allowlists: dict[int, Allowlist] = {}
        self._table_entries = cache(self._find_table_entries)

    def allowlist(self, root: Root) -> Allowlist:
        if id(root) not in self._allowlists:
            self._allowlists[id(root)] = Allowlist(root)
        return self._allowlists[id(root)]

    def lister(self, found: FoundRoot) -> Lister:
        trusts_links = is_agents_own(found.root, found.path, self._home, self._scopes.known)
        return Lister(found, self.allowlist(found.root), self._draft.report, trusts_links=trusts_links)

    def add_root(self, found: FoundRoot, listing: Iterable[Listed] | None = None) -> None:
        source, lister = found.source.id, self.lister(found)
        if listing is None:
            listing = lister.look_up(found.only_file) if found.only_file else lister.walk()
        self.listed[source].add(found.path)
        changed = self._changed(found, listing)
        # Each step is done for many files before the next, which suits the processor's caches.
        while batch := list(islice(changed, _AT_ONCE)):
            allowed = [(one, rule, entry) for one, entry in batch if (rule := self._rule(found, lister, one, entry))]
            items = [self._label(found, rule, one, entry) for one, rule, entry in allowed]
            for (one, rule, entry), item in zip(allowed, items, strict=True):
                self._add_job(found, lister, one, rule, item, entry)
        if not found.root.in_projects and not found.only_file:
            self.unknown.note_root(found, self.allowlist(found.root), lister.unlisted)

    def _changed(self, found: FoundRoot, listing: Iterable[Listed]) -> Iterator[tuple[Listed, CatalogEntry | None]]:
        entries, seen = self._draft.entries[found.source.id], self.seen[found.source.id]
        shortcut = not (self._options.full or self._options.explain or self._options.since)
        for listed in listing:
            if (found.path, listed.path) in seen:
                continue
            entry = entries.get((found.path, listed.path, None, None))
            if shortcut and entry and listed.signature and entry.signature == listed.signature:
                seen.add((found.path, listed.path))
                if self._exclusions.wants(entry.kind):
                    self._draft.unchanged(entry, entry.signature)
            elif entry or not (shortcut and self._exclusions.refused_file(found.path, listed.path, listed.signature)):
                yield listed, entry

    def take_databases(self) -> list[DatabaseJob]:
        jobs, self._databases = self._databases, []
        return jobs

    def with_project(self, job: FileJob) -> tuple[FileJob, SkipReason | None]:
        """The job with what the rest of the run has revealed, and the reason, if any, to leave it undone."""
        item, extractor = job.item, job.rule.project
        if extractor and not item.project:
            project = FileProbe(item.root, item.path, self._scopes.known).ask(extractor) if item.kind.is_text else None
            item = replace(item, scope="project", project=project)
        item, reason = self._scopes.resolve_project(item, job.entry)
        if self._options.since and item.conversation and item.conversation not in self.active[item.source]:
            reason = reason or SkipReason.INACTIVE
        # Until a memory's project is known, every run asks again.
        project_unknown = extractor and not item.project and item.kind.is_text
        return replace(job, item=item, signature="" if project_unknown else job.signature), reason

    def _rule(
        self, found: FoundRoot, lister: Lister, listed: Listed, entry: CatalogEntry | None
    ) -> Files | Database | None:
        """The rule by which a file is to be looked into. Where there is none, the report says why."""
        source, report, allowlist = found.source.id, self._draft.report, self.allowlist(found.root)
        rule = allowlist.first_rule if found.only_file else allowlist.rule_for(listed.path)
        is_added = isinstance(rule, Files) and rule.added
        if rule is None or (is_added and not listed.fault and _is_database(lister.full_path(listed.path))):
            report.skip(source, lister.full_path(listed.path), why_not_allowed(allowlist, listed.path))
            lister.unlisted.append(listed.path)
            return None
        self.seen[source].add((found.path, listed.path))
        if reason := self._exclusions.refuses_file(found.path, listed.path, rule):
            extra = rule.extra if isinstance(rule, Files) else None
            report.skip(source, lister.full_path(listed.path), reason, extra or "")
            # Stored or not, a database may be all that knows which files belong to an excluded project.
            if not (isinstance(rule, Database) and rule.names_projects and self._exclusions.limits_projects):
                return None
        if fault := listed.fault or (listed.linked and not found.only_file and lister.link_fault(listed.path, rule)):
            is_history = not (isinstance(rule, Files) and rule.kind is Kind.INSTRUCTIONS)
            lister.refuse(fault, is_history=is_history, was_stored=bool(entry and not entry.gone))
            return None
        return rule

    def _add_job(
        self,
        found: FoundRoot,
        lister: Lister,
        listed: Listed,
        rule: Files | Database,
        item: Item,
        entry: CatalogEntry | None,
    ) -> None:
        target = lister.real_path(listed.path) if listed.linked else None
        if isinstance(rule, Files):
            self._take_file(FileJob(found, rule, item, entry, target, listed.signature))
            return
        path, note = target or lister.full_path(listed.path), partial(self.unknown.note_database, item.location)
        is_wanted = not self._exclusions.refuses_file(found.path, listed.path, rule)
        self._add_database(DatabaseJob(found, rule, item, [], path, listed.size, is_wanted, rule, note))

    def _add_database(self, job: DatabaseJob) -> None:
        """A job for its declared tables, and one for its added ones. The first looks at the others too."""
        for part, item in zip(split_database(job.whole), (job.item, as_added(job.item)), strict=True):
            if part.tables:
                self.seen[item.source].add((item.root, item.path))
                entries = self._table_entries(item.source).get((item.root, item.path), [])
                self._databases.append(job._replace(declared=part, item=item, entries=entries))
                job = job._replace(note_unknown=None)

    def _label(self, found: FoundRoot, rule: Files | Database, listed: Listed, entry: CatalogEntry | None) -> Item:
        source, since = found.source.id, self._options.since
        # An item's kind is part of its folder's name, so it stays even if the declaration changes.
        kind = Kind.TABLE if isinstance(rule, Database) else Kind(entry.kind) if entry else rule.kind
        probe = FileProbe(found.path, listed.path, self._scopes.known)
        conversation = probe.ask(rule.conversation) or (entry.conversation if entry else None)
        # A memory's folder may be named after a project that only a later transcript reveals, so it is asked later.
        project = found.path if found.root.in_projects else None if kind.is_text else probe.ask(rule.project)
        project = project and sys.intern(project)  # thousands of waiting jobs name the same few
        self._scopes.learn(source, conversation, project, entry)
        if conversation and since and listed.mtime_ns >= since.timestamp() * 1e9:
            self.active[source].add(conversation)
        return Item(
            kind,
            source,
            found.root.slot,
            found.path,
            listed.path,
            conversation=conversation,
            scope="project" if project else "global",
            project=project,
            size=listed.size,
            mtime_ns=listed.mtime_ns,
        )

    def _find_table_entries(self, source: str) -> dict[tuple[str, str], list[CatalogEntry]]:
        by_database: defaultdict[tuple[str, str], list[CatalogEntry]] = defaultdict(list)
        for entry in self._draft.entries[source].values():
            if entry.part:
                by_database[entry.root, entry.path].append(entry)
        return by_database


def _is_database(path: str) -> bool:
    """Under whatever name, it would bring every table along."""
    try:
        return is_sqlite(path)
    except OSError:  # reported when it is read
        return False
