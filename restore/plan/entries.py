"""Making entries of the stored items and of what the agents have here, each with its root and path here."""

import dataclasses
import os
import sqlite3
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing
from functools import cache

from msgspec.structs import replace

from backup.agents.allowlist import could_end, descend
from backup.agents.declaration import Database, Files, Root, Source
from backup.agents.extractors import FileProbe
from backup.agents.roots import FoundRoot
from backup.cloud import CLOUD_SOURCES
from backup.errors import Problem
from backup.sources import all_sources
from backup.store import ROWS, SCHEMA, SHARED, Item, Kind, StoredItem
from restore.entry import Entry, Origin, PlanContext, grouped
from restore.fixes import NO_FIXES, fixes_for
from restore.paths import destinations
from restore.paths.destinations import allowlist_of
from restore.paths.mapping import PathMap, is_folder
from restore.paths.projects import ProjectLocator
from restore.records import Advice, Refused, RestoreRequest
from restore.rows.sql import conversations_in, open_to_read


class StoredEntries:
    def __init__(
        self,
        scene: PlanContext,
        origin: Origin,
        placing: ProjectLocator,
        request: RestoreRequest,
        problems: list[Problem],
    ) -> None:
        self._placing = placing
        self._scene, self._origin, self._request, self._problems = scene, origin, request, problems
        self._roots: dict[tuple[str, str, PathMap | None], FoundRoot | None] = {}

    def __iter__(self) -> Iterator[Entry]:
        sources = all_sources(self._scene.context)
        by_source: defaultdict[str, list[StoredItem]] = defaultdict(list)
        for stored in self._origin.items:
            by_source[stored.item.source].append(stored)
        for name, items in by_source.items():
            if name in sources:
                yield from self._of_source(sources[name], items)
            elif name not in CLOUD_SOURCES:
                reason = "this Hansard does not know that agent; upgrade it, or declare the agent in the configuration"
                self._problems.append(Problem(name, f"the items of {name}", reason))

    def _of_source(self, source: Source, items: list[StoredItem]) -> list[Entry]:
        fixes, entries = NO_FIXES if self._request.target else fixes_for(source.id), []
        self._roots = {}
        for stored in items:
            item = stored.item
            try:
                if (root := source.root(item.slot)) is None:
                    raise Refused("this Hansard does not know that folder of the agent; upgrade it")
                rule = destinations.rule_for(root, item)
            except Refused as refusal:
                self._problems.append(Problem(source.id, item.label, str(refusal)))
                continue
            mapping = self._placing.mapping_for(self._origin, item)
            if found := self._root(source, root, item, mapping):
                if found.only_file and found.only_file != item.path:
                    item = replace(item, path=found.only_file)
                entries.append(
                    Entry(self._scene, source, fixes, rule, item, found.path, item.path, mapping, self._origin, stored)
                )
        # Rows and headers name files by their whole path, so those follow their root.
        roots = [(old, one.path) for (_, old, _), one in self._roots.items() if one and one.root.files and one.place]
        roots = [pair for pair in roots if self._origin.mapping(pair[0]) != pair[1]]
        with_roots = cache(lambda mapping: PathMap() if self._request.target else mapping.plus(*roots))
        for entry in entries:
            entry.map = with_roots(entry.map)
        return entries

    def _root(self, source: Source, root: Root, item: Item, mapping: PathMap) -> FoundRoot | None:
        """None, said once for all its items, if a root has no place here."""
        if (key := (root.slot, item.root, mapping if root.in_projects else None)) not in self._roots:
            try:
                self._roots[key] = self._find_root(source, root, item, mapping)
            except Refused as refusal:
                self._roots[key] = None
                self._problems.append(Problem(source.id, item.root, str(refusal)))
        return self._roots[key]

    def _find_root(self, source: Source, root: Root, item: Item, mapping: PathMap) -> FoundRoot:
        if self._request.target:
            return FoundRoot(source, root, destinations.root_below(self._request.target, self._origin, item), "")
        if root.in_projects:
            return FoundRoot(source, root, mapping(item.root), "")
        found = destinations.root_here(self._scene.context, self._origin, source, item, self._request.maps)
        return replace(found, path=fixes_for(source.id).root(found.path))


class Present:
    """`stored` are the source's entries. With `everything`, a mapping is meant for all that is here."""

    def __init__(
        self, scene: PlanContext, source: Source, placing: ProjectLocator, stored: Sequence[Entry], everything: bool
    ):
        self._scene, self._source, self._placing, self._everything = scene, source, placing, everything
        self._fixes = fixes_for(source.id)
        self._may_move = bool(placing.local or placing.arrived) or any(entry.map for entry in stored)
        self._paths = {(entry.root, entry.item.path) for entry in stored}
        self._identities = {self._fixes.identity(entry.item.path) for entry in stored if entry.item.conversation}
        self._belongs = {(entry.item.conversation, entry.project) for entry in stored if entry.item.conversation}
        self._conversations = {conversation for conversation, _ in self._belongs}
        self._own = {entry.item.location for entry in stored if entry.origin and not entry.origin.foreign}

    def entries(self, root: Root, folder: str) -> Iterator[Entry]:
        allowlist, found = allowlist_of(root), []
        for path in _files_below(root, folder):
            elsewhere = (folder, path) not in self._paths and self._fixes.identity(path) in self._identities
            if (self._may_move or elsewhere) and (rule := allowlist.rule_for(path)):
                found += [(rule, item) for item in self._items(root, folder, path, rule)]
        projects = {item.conversation: item.project for _, item in found if item.conversation and item.project}
        for rule, item in found:
            if not item.project:
                by_name = self._fixes.folder and self._fixes.folder.project_of(item.path, self._scene)
                item = replace(item, project=projects.get(item.conversation or "") or by_name)
            if item.conversation or item.project or item.part:
                mapping, arrived = self._mapping(item), item.project in self._placing.arrived
                entry = Entry(self._scene, self._source, self._fixes, rule, item, folder, item.path, mapping)
                entry.arrived = arrived
                yield entry

    def _items(self, root: Root, folder: str, path: str, rule: Files | Database) -> Iterator[Item]:
        glimpse = FileProbe(folder, path, self._scene.projects)
        item = Item(Kind.TABLE, self._source.id, root.slot, folder, path, project=glimpse.ask(rule.project))
        location = os.path.join(folder, path)
        try:
            if isinstance(rule, Files):
                status, conversation = os.stat(location), glimpse.ask(rule.conversation)
                facts = {"size": status.st_size, "mtime_ns": status.st_mtime_ns, "mode": status.st_mode & 0o777}
                yield replace(item, kind=rule.kind, conversation=conversation, **facts)
            elif self._may_move and self._fixes.columns:
                with closing(open_to_read(location)) as db:
                    for conversation, project in conversations_in(db, rule):
                        yield replace(item, part=ROWS, conversation=conversation, project=project)
                yield replace(item, part=SHARED)
        except (OSError, sqlite3.Error):
            return  # it is left as it is, and named if the restore has anything for it

    def _mapping(self, item: Item) -> PathMap:
        local, project = self._placing.local, item.project
        if not project or local(project) == project:
            return local if item.part else PathMap()
        if (item.conversation, project) in self._belongs:
            return PathMap()
        # Another machine's path may be in honest use here.
        is_stored = item.conversation in self._conversations or item.location in self._own
        is_named = self._everything and self._placing.given.match(project)
        return local if is_named or is_stored or not is_folder(project) else PathMap()


def _files_below(root: Root, top: str) -> Iterator[str]:
    """Regular files whose names might be allowed. No link is followed, as nothing is written through one."""
    folders = [("", allowlist_of(root).top)]
    for folder, trail in folders:
        try:
            with os.scandir(os.path.join(top, folder)) as listing:
                entries = sorted(listing, key=lambda entry: entry.name)
        except OSError:
            continue
        for entry in entries:
            if entry.is_dir(follow_symlinks=False):
                if inner := descend(trail, entry.name):
                    folders.append((f"{folder}{entry.name}/", inner))
            elif entry.is_file(follow_symlinks=False) and could_end(trail, entry.name):
                yield folder + entry.name


def arrange(entries: Sequence[Entry], advice: list[Advice]) -> list[Entry]:
    entries = list(_for_each_owner(list(map(_by_its_folder, entries))))
    _reconcile_projects(entries)
    placed = []
    for entry in entries:
        stays = not entry.origin and (not entry.moved or entry.item.part)
        if (path := entry.item.path if stays else entry.fixes.path(entry)) is not None:
            entry.path = path
            placed.append(entry)
        elif entry.item.part == SCHEMA and not entry.item.gone:
            text = f"{entry.item.location} is of an older version, and only --target restores it."
            advice.append(Advice(entry.source.id, text))
    return placed


def _by_its_folder(entry: Entry) -> Entry:
    """A folder's name may tell a project that was not known when the item was stored."""
    if not entry.item.project and entry.fixes.folder:
        entry.item = replace(entry.item, project=entry.fixes.folder.project_of(entry.item.path, entry.scene))
    return entry


def _for_each_owner(entries: Sequence[Entry]) -> Iterator[Entry]:
    """Two projects can share one folder's name, and so its memories. Each takes those along."""
    owners: defaultdict[tuple[object, ...], set[str]] = defaultdict(set)
    for entry in {(one.origin, one.source.id, one.item.project): one for one in entries}.values():
        if entry.fixes.folder and (project := entry.item.project):
            owners[entry.origin, entry.source.id, entry.fixes.folder.name(project)].add(project)
    for entry in entries:
        yield entry
        if entry.fixes.folder and not entry.item.conversation and not entry.item.part:
            name = entry.fixes.folder.find(entry.item.path)
            for project in sorted(owners[entry.origin, entry.source.id, name] - {entry.item.project or ""}):
                yield dataclasses.replace(entry, item=replace(entry.item, project=project))


def _reconcile_projects(entries: Sequence[Entry]) -> None:
    """Copies of a conversation may disagree on its project. One whose folder is here wins, the agent's own first."""
    known = (one for one in entries if one.item.conversation and one.item.project and one.fixes is not NO_FIXES)
    for copies in grouped(known, lambda entry: (entry.source.id, entry.item.conversation)):
        leads: dict[Origin | None, Entry] = {}
        for entry in sorted(copies, key=lambda one: (bool(one.origin), bool(one.item.gone), bool(one.item.part))):
            leads.setdefault(entry.origin, entry)
        if len(leads) > 1 and len(set(projects := [lead.project or "" for lead in leads.values()])) > 1:
            winner = next(filter(is_folder, projects), projects[0])
            for entry in copies:
                if entry.item.project == leads[entry.origin].item.project and entry.project != winner:
                    entry.map = entry.map.plus((entry.item.project or "", winner))
                    entry.scene.anything_moves = True
