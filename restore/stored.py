"""Turning an origin's items into entries: checked, and each with its root on this machine."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cache

from msgspec.structs import replace

from backup.agents.declaration import Root, Source
from backup.agents.roots import FoundRoot
from backup.cloud import CLOUD_SOURCES
from backup.errors import Problem
from backup.sources import all_sources
from backup.store import Item, StoredItem
from restore import destinations
from restore.entry import Entry, Origin, PlanContext
from restore.fixes import NO_FIXES, fixes_for
from restore.mapping import PathMap
from restore.projects import ProjectLocator
from restore.records import Refused, RestoreRequest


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
