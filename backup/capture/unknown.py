"""Looking at what the allowlists leave out, for signs that an agent keeps its history somewhere new.

The listing hands over the paths that it passed by. Most are settled by name. The others are walked within a budget,
and a file is opened only when it has changed since the last look. Nothing that is found here is stored.
"""

import os
import sqlite3
import stat
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from msgspec.structs import replace

from backup.agents.allowlist import Allowlist
from backup.agents.declaration import CUSTOM_SLOT
from backup.agents.history_signs import could_be_history, has_history_word, looks_like_history
from backup.agents.left_out import LeftOut, is_database_file
from backup.agents.roots import FoundRoot
from backup.capture.unknown_tables import history_tables_in
from backup.context import Context
from backup.status.findings import FindingKind
from backup.status.unknown import Look, UnknownNotes, UnknownThing, load_notes, save_notes
from backup.store.chunks import digest_of

# Folder entries: in one run, in one group, and in a group that is small enough for every run.
RUN_BUDGET, GROUP_BUDGET, SMALL_GROUP = 5000, 1000, 100
LARGE_GROUP_SECONDS = 6 * 3600
_MOST_OPENED = 20  # of a group's files, newest first
_LEFTOVER_SECONDS = 30 * 86_400
# A folder with one of these holds code or a cache, whatever its files look like.
_NOT_THE_AGENTS_DATA = frozenset(
    (".git", "package.json", "pyproject.toml", "pyvenv.cfg", "plugin.json", "SKILL.md", "CACHEDIR.TAG")
)


class Group(NamedTuple):
    """The paths of one root that the listing passed by and that fit one pattern. A folder's path ends in `/`."""

    found: FoundRoot
    allowlist: Allowlist
    pattern: str
    paths: list[str]

    @property
    def key(self) -> str:
        return f"{self.found.source.id} {self.found.path}/{self.pattern}"


class _FileSeen(NamedTuple):
    mtime_ns: int
    size: int
    path: str


class UnknownSearch:
    def __init__(self, context: Context, *, full: bool) -> None:
        self._context, self._full, self._now = context, full, int(time.time())
        self._was = load_notes(context)
        self._roots, self._paths, self._databases = set(self._was.roots), self._was.paths, dict(self._was.databases)
        self._budget = RUN_BUDGET
        self._listed: list[tuple[FoundRoot, Allowlist]] = []
        self._groups: dict[str, Group] = {}

    def note_root(self, found: FoundRoot, allowlist: Allowlist, unlisted: Iterable[str]) -> None:
        """Take down a root that was listed, and the paths that were passed by in it."""
        self._listed.append((found, allowlist))
        # Of a folder that the user declared, the user has chosen what to take.
        if found.root.slot == CUSTOM_SLOT or found.is_configured or self._context.home.is_relative_to(found.path):
            return
        for path in filter(_is_promising, unlisted):
            group = Group(found, allowlist, allowlist.pattern_for(path), [])
            if (group := self._groups.setdefault(group.key, group)).allowlist is allowlist:
                group.paths.append(path)

    def note_database(self, location: str, things: Sequence[UnknownThing]) -> None:
        """Take down what a declared database has, when a backup reads it."""
        was = self._databases.pop(location, None)
        if things:
            self._databases[location] = Look(things[0].source, things[0].root, self._with_news(things, was))

    def look_at_paths(self, is_excluded: Callable[[str, str], bool]) -> None:
        """Once every root has been noted. `is_excluded` is given a root and a path."""
        roots = self._listed
        listed = {(found.source.id, found.path) for found, _ in roots}
        # What is known about a root that this run left aside still holds.
        others = ((key, look) for key, look in self._was.paths.items() if (look.source, look.root) not in listed)
        self._paths = {key: look for key, look in others if os.path.isdir(look.root)}
        unknown = {key: group for key, group in self._groups.items() if _has_unknown(group)}
        # Those that have waited longest go first, so that a spent budget only delays the others.
        for key in sorted(unknown, key=lambda key: self._was.paths[key].time if key in self._was.paths else -1):
            group, was = unknown[key], self._was.paths.get(key)
            look = self._look(group, was, _Walk(group, roots, is_excluded)) if self._is_due(group, was) else was
            if look and look != Look(look.source, look.root):
                self._paths[key] = look
        self._roots.update(found.path for found, _ in roots)

    def save(self) -> None:
        """Raises OSError."""
        databases = {location: look for location, look in self._databases.items() if os.path.exists(location)}
        save_notes(self._context, UnknownNotes(tuple(sorted(self._roots)), self._paths, databases), self._was)

    def _is_due(self, group: Group, was: Look | None) -> bool:
        is_resting = was and was.members == len(group.paths) and abs(self._now - was.time) < LARGE_GROUP_SECONDS
        return self._full or (self._budget > 0 and not is_resting)

    def _look(self, group: Group, was: Look | None, walk: "_Walk") -> Look | None:
        files = sorted(walk.files(), reverse=True)
        self._budget -= walk.entries
        stamp = digest_of(ascii(files).encode()) if files else ""
        try:
            things = was.things if was and was.stamp == stamp else self._with_news(_things_in(group, files), was)
        except sqlite3.OperationalError:  # its agent holds the lock, so a later run has to look
            return was
        look = Look(group.found.source.id, group.found.path, things, stamp)
        return replace(look, members=len(group.paths), time=self._now) if walk.entries > SMALL_GROUP else look

    def _with_news(self, things: Iterable[UnknownThing], was: Look | None) -> tuple[UnknownThing, ...]:
        earlier = {(thing.kind, thing.pattern): thing for thing in (was.things if was else ())}

        def is_news(thing: UnknownThing) -> bool:
            if old := earlier.get((thing.kind, thing.pattern)):
                return old.is_news or thing.size > old.size or thing.tables != old.tables
            return thing.root in self._was.roots or self._now - thing.modified < _LEFTOVER_SECONDS

        return tuple(replace(thing, is_news=is_news(thing)) for thing in things)


def _is_promising(path: str) -> bool:
    return path.endswith("/") or could_be_history(path) or is_database_file(path)


def _has_unknown(group: Group) -> bool:
    """A group's paths are alike, so a few stand for thousands."""
    return any(_is_worth_a_look(group, path) for path in group.paths[-_MOST_OPENED:])


def _is_worth_a_look(group: Group, path: str) -> bool:
    return _is_promising(path) and group.allowlist.left_out_as(path) is LeftOut.UNKNOWN


class _Walk:
    """The files of a group that could be history, as far as its budget goes."""

    def __init__(
        self, group: Group, roots: Sequence[tuple[FoundRoot, Allowlist]], is_excluded: Callable[[str, str], bool]
    ) -> None:
        self._group, self._roots, self._is_excluded = group, roots, is_excluded
        self._root = os.path.join(group.found.path, "")
        self.entries = 0

    def files(self) -> Iterator[_FileSeen]:
        # Names often sort by age, so the last come first. Depth first, so that even a short walk reaches files.
        pending = self._group.paths[-GROUP_BUDGET:]
        while pending and self.entries < GROUP_BUDGET:
            path = pending.pop()
            self.entries += 1
            if not _is_worth_a_look(self._group, path) or self._is_of_another_root(path):
                continue
            with suppress(OSError):  # what cannot be read cannot be told to be history
                if path.endswith("/"):
                    pending += self._inside(path)
                elif not self._is_excluded(self._group.found.path, path):
                    yield from self._seen(path)

    def _inside(self, folder: str) -> list[str]:
        with os.scandir(self._root + folder) as listing:
            entries = [entry for entry, _ in zip(listing, range(RUN_BUDGET), strict=False)]
        markers = _NOT_THE_AGENTS_DATA.intersection(entry.name for entry in entries)
        # An agent may keep its memories in git.
        if markers - {".git"} or (markers and not has_history_word(folder.split("/")[-2])):
            return []
        return sorted(folder + entry.name + "/" * entry.is_dir(follow_symlinks=False) for entry in entries)

    def _seen(self, path: str) -> Iterator[_FileSeen]:
        status = os.lstat(self._root + path)
        if stat.S_ISREG(status.st_mode) and status.st_size:
            log = f"{self._root}{path}-wal"
            statuses = [status, *([os.stat(log)] if is_database_file(path) and os.path.exists(log) else [])]
            yield _FileSeen(max(one.st_mtime_ns for one in statuses), sum(one.st_size for one in statuses), path)

    def _is_of_another_root(self, path: str) -> bool:
        """Roots can share a folder or lie inside each other, and each looks after what it lists."""
        location = (self._root + path).replace(os.sep, "/")
        for found, allowlist in self._roots:
            start = found.path.replace(os.sep, "/") + "/"
            if allowlist is not self._group.allowlist and location.startswith(start):
                inside = location.removeprefix(start)
                if not inside or (
                    allowlist.could_hold(inside) if path.endswith("/") else allowlist.could_match(inside)
                ):
                    return True
        return False


def _things_in(group: Group, files: Sequence[_FileSeen]) -> Iterator[UnknownThing]:
    """`files` are newest first."""
    source, root = group.found.source.id, group.found.path
    plain = [file for file in files if not is_database_file(file.path)]
    if any(_is_history(root, file.path) for file in plain[:_MOST_OPENED]):
        size, modified = sum(file.size for file in plain), plain[0].mtime_ns // 10**9
        yield UnknownThing(FindingKind.UNKNOWN_PATH, source, root, group.pattern, (), size, modified)
    databases = [file for file in files if is_database_file(file.path)]
    for file in databases[:_MOST_OPENED]:
        if tables := _history_tables(os.path.join(root, file.path)):
            pattern, rows = group.allowlist.pattern_for(file.path, whole=True), sum(tables.values())
            yield UnknownThing(
                FindingKind.UNKNOWN_TABLES, source, root, pattern, tuple(tables), rows, file.mtime_ns // 10**9
            )


def _is_history(root: str, path: str) -> bool:
    try:
        return looks_like_history(os.path.join(root, path), path)
    except OSError:
        return has_history_word(path)


def _history_tables(location: str) -> dict[str, int]:
    try:
        return history_tables_in(location)
    except (OSError, sqlite3.Error) as error:
        if getattr(error, "sqlite_errorname", "").startswith(("SQLITE_BUSY", "SQLITE_LOCKED")):
            raise
        return {}
