"""The folders in which a change calls for a backup.

Each is watched by itself, never with all that is below it: a root may be the whole home, or hold an agent's
checkouts and packages.
"""

import os
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from backup import machine
from backup.agents.allowlist import Allowlist, PatternTails, could_end, descend
from backup.agents.declaration import Source
from backup.agents.roots import FoundRoot, find_roots
from backup.context import Context
from backup.errors import HansardError
from backup.paths import is_within
from backup.projects import repository_top
from backup.sources import PROJECT, enabled_sources
from backup.store import Store
from backup.system import is_link

# Linux may allow as few as 8,192 watches, and macOS 4,096 paths. The newest folders are taken.
MAX_FOLDERS = 4000
_LOGS = ("-wal", "-journal")


class _FolderInRoot(NamedTuple):
    """A folder as one root sees it."""

    allowlist: Allowlist
    path: str  # below the root: empty, or ending in `/`
    tails: PatternTails


def roots_now(context: Context) -> list[FoundRoot]:
    return [found for source in enabled_sources(context).values() for found in find_roots(context, source)]


class Watched:
    def __init__(self, context: Context) -> None:
        self.roots = roots_now(context)
        own = (context.store_path, context.machine_dir, context.cache_dir)
        self._own = [os.path.realpath(folder) for folder in own]
        self._views: dict[str, list[_FolderInRoot]] = {}
        self._files: set[str] = set()  # named by a variable, or the targets of links
        self._stamps: dict[str, tuple[int, ...] | None] = {}
        for found in self.roots:
            if found.only_file:
                self._add_file(os.path.join(found.path, found.only_file))
            else:
                self._add(found.path, Allowlist(found.root), deep=not is_within(str(context.home), found.path))
        self._add_projects(context, enabled_sources(context).values())
        self.left_out = max(len(self._views) - MAX_FOLDERS, 0)
        self.folders = frozenset(sorted(self._views, key=_age)[:MAX_FOLDERS] if self.left_out else self._views)

    def matters(self, path: str) -> bool:
        """Whether an event is news. Merely reading a database, as a backup does, touches its side files."""
        if path.endswith("-shm") or any(is_within(path, own) for own in self._own):
            return False
        folder, name = os.path.split(path)
        views = self._views.get(folder, ())
        if os.path.isdir(path):
            return path not in self._views and any(descend(view.tails, name) for view in views)
        name = next((name.removesuffix(log) for log in _LOGS if name.endswith(log)), name)
        is_allowed = any(could_end(view.tails, name) and view.allowlist.rule_for(view.path + name) for view in views)
        if not is_allowed and os.path.join(folder, name) not in self._files:
            return False
        before, self._stamps[path] = self._stamps.get(path, ()), _stamp(path)
        return before != self._stamps[path]

    def _add_projects(self, context: Context, sources: Iterable[Source]) -> None:
        known, instructions = _stored_projects(context)
        projects = {*known, *map(context.configured_path, context.config.projects)}
        projects |= {repository_top(project, str(context.home)) or project for project in projects}
        allowlists = [Allowlist(root) for source in sources for root in source.roots if root.in_projects]
        for project in projects:
            try:
                names = os.listdir(project)
            except (OSError, ValueError):
                continue
            for allowlist in allowlists:
                if allowlist.could_start_with(names):
                    self._add(project, allowlist, deep=False)
                else:
                    self._views.setdefault(os.path.realpath(project), []).append(_top(allowlist, deep=False))
        for path in instructions:  # nested ones, which only a backup's search finds
            self._add_file(path)

    def _add(self, root: str, allowlist: Allowlist, *, deep: bool) -> None:
        queue, seen = [(os.path.realpath(root), _top(allowlist, deep=deep))], set()
        for folder, view in queue:
            if folder in seen or any(is_within(folder, own) for own in self._own) or not os.path.isdir(folder):
                continue
            seen.add(folder)
            self._views.setdefault(folder, []).append(view)
            for entry, is_folder in _entries(folder):
                if is_folder:
                    if entry.name != ".git" and (tails := descend(view.tails, entry.name)):
                        real = os.path.realpath(entry.path) if is_link(entry) else entry.path
                        queue.append((real, _FolderInRoot(allowlist, f"{view.path}{entry.name}/", tails)))
                elif entry.name.endswith(_LOGS):
                    self._stamps[entry.path] = _stamp(entry.path)
                elif entry.is_symlink() and could_end(view.tails, entry.name):
                    self._add_file(entry.path)

    def _add_file(self, path: str) -> None:
        real = os.path.realpath(path)
        if os.path.isdir(folder := os.path.dirname(real)):
            self._files.add(real)
            self._views.setdefault(folder, [])
            self._stamps.update((real + log, _stamp(real + log)) for log in _LOGS)


def _top(allowlist: Allowlist, *, deep: bool) -> _FolderInRoot:
    """Unless `deep`, a pattern for any depth counts only at the top."""
    shallow = frozenset(parts[1:] if parts[0] == "**" and parts[1:] else parts for parts in allowlist.top)
    return _FolderInRoot(allowlist, "", allowlist.top if deep else shallow)


def _stored_projects(context: Context) -> tuple[list[str], list[str]]:
    """The projects of this machine's last snapshot, and their instruction files."""
    try:
        with Store.open(context.store_path) as store:
            if tip := store.tips().get(machine.known_id(context) or ""):
                items = (stored.item for stored in store.items(tip, sources=(PROJECT,)))
                return list(store.header(tip).projects), [item.location for item in items if not item.gone]
    except HansardError:  # the backup makes the store, or says what is wrong with it
        pass
    return [], []


def _entries(folder: str) -> Iterator[tuple[os.DirEntry[str], bool]]:
    try:
        with os.scandir(folder) as entries:
            for entry in entries:
                yield entry, os.path.isdir(entry.path) if entry.is_symlink() else entry.is_dir()
    except OSError:  # the backup reports it
        return


def _stamp(path: str) -> tuple[int, ...] | None:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_size, status.st_mtime_ns, status.st_ino


def _age(folder: str) -> int:
    return -(_stamp(folder) or (0, 0))[1]
