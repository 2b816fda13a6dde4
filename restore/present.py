"""What the agents have here already: copies of stored conversations, and whatever belongs to a project that moved."""

import os
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing

from msgspec.structs import replace

from backup.agents.allowlist import could_end, descend
from backup.agents.declaration import Database, Files, Root, Source
from backup.agents.extractors import FileProbe
from backup.store import ROWS, SHARED, Item, Kind
from restore.database import conversations_in, open_to_read
from restore.destinations import allowlist_of
from restore.entry import Entry, PlanContext
from restore.fixes import fixes_for
from restore.mapping import PathMap, is_folder
from restore.projects import ProjectLocator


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
