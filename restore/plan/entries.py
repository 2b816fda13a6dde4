"""Making entries of the stored items and of what the agents have here, each with its root and path here."""

import dataclasses
import os
import sqlite3
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, suppress
from functools import cache

from msgspec.structs import replace

from backup.agents.added_tables import as_declared, is_added
from backup.agents.allowlist import could_end, descend, is_fixed
from backup.agents.declaration import Database, Files, Root, Source
from backup.agents.extractors import FileProbe
from backup.agents.roots import FoundRoot
from backup.cloud import CLOUD_SOURCES
from backup.paths import is_folder, joined
from backup.sources import all_sources
from backup.store import ROWS, SCHEMA, SHARED, Item, Kind, StoredItem
from restore.entry import Entry, Origin, PlanContext, grouped
from restore.fixes import NO_FIXES, fixes_for, fixes_of
from restore.paths import destinations
from restore.paths.destinations import allowlist_of
from restore.paths.mapping import PathMap
from restore.paths.projects import ProjectLocator
from restore.paths.repositories import repository_places
from restore.plan.additions import NOT_BACKED_UP, could_be_added, path_not_added, tables_not_added
from restore.records import Advice, Cause, Failure, Reason, Refused, Topic
from restore.rows.sql import conversations_in, open_to_read


class StoredEntries:
    """One origin's items, each checked against its agent's declaration and given its root here."""

    def __init__(self, planning: PlanContext, origin: Origin, locator: ProjectLocator) -> None:
        self._planning, self._request, self._origin, self._locator = planning, planning.request, origin, locator
        self._roots: dict[tuple[str, str, PathMap | None], FoundRoot | None] = {}

    def __iter__(self) -> Iterator[Entry]:
        sources = all_sources(self._planning.context)
        for items in grouped(self._origin.items, lambda stored: stored.item.source):
            name = items[0].item.source
            if name in sources:
                yield from self._of_source(sources[name], items)
            elif name not in CLOUD_SOURCES:
                text = "this Hansard does not know that agent; upgrade it, or declare the agent in the configuration"
                self._planning.problems.append(Failure(name, f"the items of {name}", Reason.error(text)))

    def _of_source(self, source: Source, items: list[StoredItem]) -> list[Entry]:
        planning = self._planning
        entries: list[Entry] = []
        self._roots = {}
        for stored in items:
            try:
                entries += self._entry(source, stored)
            except Refused as refusal:
                planning.problems.append(Failure(source.id, stored.item.label, refusal.reason))
        # Rows and headers name files by their whole path, so those follow their root.
        roots = [(old, one.path) for (_, old, _), one in self._roots.items() if one and one.root.files and one.place]
        roots = [pair for pair in roots if self._origin.mapping(pair[0]) != pair[1]]
        with_roots = cache(lambda mapping: PathMap() if self._request.target else mapping.plus(*roots))
        for entry in entries:
            entry.map = with_roots(entry.map)
        return entries

    def _entry(self, source: Source, stored: StoredItem) -> Iterator[Entry]:
        """Nothing where it has no root here, or waits for the user to add it. Raises Refused."""
        planning, origin, item = self._planning, self._origin, as_declared(stored.item)
        if (root := source.root(item.slot)) is None:
            raise Refused("this Hansard does not know that folder of the agent; upgrade it")
        rule = destinations.rule_for(root, item)
        if rule is None and not is_added(stored.item) and not could_be_added(root, item):
            raise Refused(NOT_BACKED_UP)
        mapping = self._locator.mapping_for(origin, item)
        if (found := self._root(source, root, stored.item, mapping)) is None:
            return
        if found.only_file and found.only_file != item.path:
            item = replace(item, path=found.only_file)
        if is_added(stored.item):
            location = joined(self._agents_folder(found, stored.item), item.path)
            self._name(tables_not_added(origin.store, stored, rule, location), item)
        elif rule is None:
            self._name([path_not_added(root, item, self._agents_folder(found, item))], item)
        if rule:
            yield Entry(planning, source, rule, item, found.path, item.path, mapping, origin, stored)

    def _agents_folder(self, found: FoundRoot, item: Item) -> str:
        """An addition names the agent's own folder, even where the restore goes to a target."""
        if self._request.target and not found.root.in_projects:
            with suppress(Refused):
                return destinations.root_here(self._planning.context, self._origin, found.source, item, ()).path
        return found.path

    def _name(self, failures: Iterable[Failure], item: Item) -> None:
        """Each once, and not where the user asked for other conversations."""
        wanted = tuple(name.strip().lower() for name in self._request.conversations)
        if not wanted or (item.conversation or "").lower().startswith(wanted):
            self._planning.problems += [one for one in failures if one not in self._planning.problems]

    def _root(self, source: Source, root: Root, item: Item, mapping: PathMap) -> FoundRoot | None:
        """None if the root has no place here, which is reported once for all of its items."""
        if (key := (root.slot, item.root, mapping if root.in_projects else None)) not in self._roots:
            try:
                self._roots[key] = self._find_root(source, root, item, mapping)
            except Refused as refusal:
                self._roots[key] = None
                self._planning.problems.append(Failure(source.id, item.root, refusal.reason))
        return self._roots[key]

    def _find_root(self, source: Source, root: Root, item: Item, mapping: PathMap) -> FoundRoot:
        if self._request.target:
            return FoundRoot(source, root, destinations.root_below(self._request.target, self._origin, item), "")
        if root.in_projects:
            places = repository_places(self._planning, self._origin.store)
            if not self._request.syncing and places.is_other_repository(self._origin, item.root, mapping(item.root)):
                raise Refused(mapping(item.root), cause=Cause.OTHER_REPOSITORY)
            return FoundRoot(source, root, mapping(item.root), "")
        found = destinations.root_here(self._planning.context, self._origin, source, item, self._request.maps)
        return replace(found, path=fixes_for(source.id).root(found.path))


class LocalEntries:
    """What one agent has here already: copies of its `stored` entries, and whatever belongs to a project that moved.

    With `maps_all`, the user's pairs apply to all that is here, and not only to what was stored.
    """

    def __init__(
        self, planning: PlanContext, source: Source, locator: ProjectLocator, stored: Sequence[Entry], maps_all: bool
    ):
        self._planning, self._source, self._locator, self._maps_all = planning, source, locator, maps_all
        self._fixes = fixes_for(source.id)
        self._may_move = bool(locator.local or locator.arrived) or any(entry.map for entry in stored)
        if planning.request.syncing:  # it moves nothing, and looks only for other copies of what it brings
            self._may_move = False
        self._paths = {(entry.root, entry.item.path) for entry in stored}
        self._identities = {self._fixes.identity(entry.item.path) for entry in stored if entry.item.conversation}
        self._in_project = {(entry.item.conversation, entry.project) for entry in stored if entry.item.conversation}
        self._conversations = {conversation for conversation, _ in self._in_project}
        self._own = {entry.item.location for entry in stored if entry.origin and not entry.is_foreign and entry.moved}

    def entries(self, root: Root, folder: str) -> Iterator[Entry]:
        allowlist, found = allowlist_of(root), []
        for path in _files_below(root, folder, destinations.follows_links(self._planning, root, folder)):
            elsewhere = (folder, path) not in self._paths and self._fixes.identity(path) in self._identities
            if (self._may_move or elsewhere) and (rule := allowlist.rule_for(path)):
                found += [(rule, item) for item in self._items(root, folder, path, rule)]
        projects = {item.conversation: item.project for _, item in found if item.conversation and item.project}
        for rule, item in found:
            if not item.project:
                by_name = self._fixes.folder and self._fixes.folder.project_of(item.path, self._planning)
                item = replace(item, project=projects.get(item.conversation or "") or by_name)
            if item.conversation or item.project or item.part:
                arrived = item.project in self._locator.arrived
                mapping = self._mapping(item)
                yield Entry(self._planning, self._source, rule, item, folder, item.path, mapping, arrived=arrived)
            elif self._may_move and isinstance(rule, Files) and rule.shared:
                # A log's lines keep naming a folder that is still here, since it may be another project.
                pairs = ((old, old if is_folder(old) else new) for old, new in self._locator.local.pairs)
                yield Entry(self._planning, self._source, rule, item, folder, item.path, PathMap(pairs))

    def _items(self, root: Root, folder: str, path: str, rule: Files | Database) -> Iterator[Item]:
        probe = FileProbe(folder, path, self._planning.projects)
        item = Item(Kind.TABLE, self._source.id, root.slot, folder, path, project=probe.ask(rule.project))
        location = os.path.join(folder, path)
        try:
            if isinstance(rule, Files):
                status, conversation = os.stat(location), probe.ask(rule.conversation)
                facts = {"size": status.st_size, "mtime_ns": status.st_mtime_ns, "mode": status.st_mode & 0o777}
                yield replace(item, kind=rule.kind, conversation=conversation, **facts)
            elif self._may_move and self._fixes.columns:
                with closing(open_to_read(location)) as db:
                    for conversation, project in conversations_in(db, rule):
                        yield replace(item, part=ROWS, conversation=conversation, project=project)
                yield replace(item, part=SHARED)
        except (OSError, sqlite3.Error):
            return  # the file stays as it is, and is reported if the restore has anything for it

    def _mapping(self, item: Item) -> PathMap:
        local, project = self._locator.local, item.project
        if not project or local(project) == project:
            return local if item.part else PathMap()
        if (item.conversation, project) in self._in_project:
            return PathMap()
        # A folder here may have the same path as another machine's project, and be unrelated to it.
        is_stored = item.conversation in self._conversations or item.location in self._own
        is_named = self._maps_all and self._locator.given.match(project)
        return local if is_named or is_stored or not is_folder(project) else PathMap()


def _files_below(root: Root, top: str, trusts_links: bool) -> Iterator[str]:
    """Regular files whose names might be allowed, and which may have to move.

    Only a link such as `sessions` is followed, since a move stays behind it. A move out of any other would take files
    from wherever the user keeps them.
    """
    folders = [("", allowlist_of(root).top, trusts_links)]
    for folder, tails, may_follow in folders:
        try:
            with os.scandir(os.path.join(top, folder)) as listing:
                entries = sorted(listing, key=lambda entry: entry.name)
        except OSError:
            continue
        for entry in entries:
            follows = may_follow and is_fixed(tails, entry.name)
            if os.path.isdir(entry.path) if follows else entry.is_dir(follow_symlinks=False):
                if inner := descend(tails, entry.name):
                    folders.append((f"{folder}{entry.name}/", inner, follows))
            elif entry.is_file(follow_symlinks=False) and could_end(tails, entry.name):
                yield folder + entry.name


def with_paths_here(entries: Sequence[Entry]) -> list[Entry]:
    """Decide each entry's project and path where the mapping alone does not, and drop those that have no place."""
    entries = list(_copied_to_each_project(list(map(_with_project_of_folder, entries))))
    _reconcile_projects(entries)
    placed = []
    for entry in entries:
        moves = entry.moved or (entry.arrived and fixes_of(entry).named_by_disk)
        stays = not entry.origin and (not moves or entry.item.part)
        if (path := entry.item.path if stays else fixes_of(entry).path(entry)) is not None:
            entry.path = path
            placed.append(entry)
        elif entry.item.part == SCHEMA and not entry.item.gone:
            entry.planning.advice.append(Advice(entry.source.id, Topic.OLD_DATABASE, (entry.item.location,)))
    return placed


def _with_project_of_folder(entry: Entry) -> Entry:
    """A folder's name may tell a project that was not known when the item was stored."""
    if not entry.item.project and (folder := fixes_of(entry).folder):
        entry.item = replace(entry.item, project=folder.project_of(entry.item.path, entry.planning))
    return entry


def _copied_to_each_project(entries: Sequence[Entry]) -> Iterator[Entry]:
    """Two projects can share one folder's name, and so its memories. Each project gets a copy of those."""
    owners: defaultdict[tuple[object, ...], set[str]] = defaultdict(set)
    for entry in {(one.origin, one.source.id, one.item.project): one for one in entries}.values():
        if entry.item.project and (folder := fixes_of(entry).folder):
            owners[entry.origin, entry.source.id, folder.name(entry.item.project)].add(entry.item.project)
    for entry in entries:
        yield entry
        if not entry.item.conversation and not entry.item.part and (folder := fixes_of(entry).folder):
            name = folder.find(entry.item.path)
            for project in sorted(owners[entry.origin, entry.source.id, name] - {entry.item.project or ""}):
                yield dataclasses.replace(entry, item=replace(entry.item, project=project))


def _reconcile_projects(entries: Sequence[Entry]) -> None:
    """Copies of a conversation may disagree on its project. One whose folder is here wins, the agent's own first."""
    known = (one for one in entries if one.item.conversation and one.item.project and fixes_of(one) is not NO_FIXES)
    for copies in grouped(known, lambda entry: entry.key):
        leads: dict[Origin | None, Entry] = {}
        for entry in sorted(copies, key=_standing):
            leads.setdefault(entry.origin, entry)
        if len(leads) > 1 and len(set(projects := [lead.project or "" for lead in leads.values()])) > 1:
            winner = next(filter(is_folder, projects), projects[0])
            for entry in copies:
                if entry.item.project == leads[entry.origin].item.project and entry.project != winner:
                    entry.map = entry.map.plus((entry.item.project or "", winner))
                    entry.planning.anything_moves = True


def _standing(entry: Entry) -> tuple[bool, ...]:
    return bool(entry.origin), entry.is_foreign, bool(entry.item.gone), bool(entry.item.part)
