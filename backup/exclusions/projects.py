"""A set of projects, named by folders or by patterns such as `~/clients/*`."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase

from backup import system
from backup.paths import comparable, is_windows, is_within
from backup.store import Item

_WILDCARD = re.compile(r"[*?[]")
_ANY_DEPTH = "**"


class ProjectSet:
    """Some folders and all below them. A name is a pattern only if no folder here really has that name."""

    def __init__(self, entries: Iterable[str]) -> None:
        self.folders: set[str] = set()  # those that are spelt out, and those that a pattern finds on this disk
        self._patterns: set[tuple[str, tuple[str, ...]]] = set()  # a fixed folder, and the names below it
        self._answers: dict[str, str | None] = {}
        for entry in entries:
            start, names = _split(entry)
            self.folders.update(_spellings(entry))
            if names:
                self._patterns.update((spelling, names) for spelling in _spellings(start))
                self.folders.update(spelling for found in _on_disk(start, names) for spelling in _spellings(found))

    def __bool__(self) -> bool:
        return bool(self.folders)

    def covers(self, project: str | None) -> bool:
        return self.top_of(project) is not None

    def covers_item(self, item: Item) -> bool:
        """Whether an item's labels put it in one of these projects."""
        if self.covers(item.project) or item.root != item.project:
            return self.covers(item.project)
        # A repository's own file may lie in an excluded folder of it. But `clients/*` does not mean `clients/.claude`.
        folder = comparable(item.location).rpartition("/")[0]
        return any(is_within(item.location, one) for one in self.folders) or bool(self._matched(folder, hidden=False))

    def top_of(self, project: str | None) -> str | None:
        """The folder of this set in which a project lies."""
        if not (project and self.folders):
            return None
        if project not in self._answers:
            spelt_out = min((folder for folder in self.folders if is_within(project, folder)), default=None)
            self._answers[project] = spelt_out or self._matched(project, hidden=True)
        return self._answers[project]

    def _matched(self, path: str, *, hidden: bool) -> str | None:
        for start, patterns in sorted(self._patterns):
            if is_within(path, start):
                names = comparable(path).removeprefix(comparable(start)).split("/")[1:]
                if (count := _names_matched(names, patterns, _ignores_case(start), hidden)) is not None:
                    return "/".join([comparable(start), *names[:count]])
        return None


def _spellings(folder: str) -> tuple[str, ...]:
    """Agents record real paths. Another system's path has no other spelling here."""
    return (folder, system.real_path(folder)) if os.path.isabs(folder) else (folder,)


def _split(entry: str) -> tuple[str, tuple[str, ...]]:
    """The folder before the first name that is a pattern, and the names from there on."""
    for name in re.finditer(r"[^\\/]+" if is_windows(entry) else r"[^/]+", entry):
        # `mkdir clients/*` in an empty folder makes one that is called `*`, which must not switch the pattern off.
        is_bare = not name[0].strip("*")
        if _WILDCARD.search(name[0]) and (is_bare or not os.path.lexists(entry[: name.end()])):
            rest = re.split(r"[\\/]+" if is_windows(entry) else "/+", entry[name.start() :])
            return entry[: name.start()], tuple(filter(None, rest))
    return entry, ()


def _ignores_case(start: str) -> bool:
    return is_windows(start) or system.SYSTEM == "darwin"


def _fits(name: str, pattern: str, any_case: bool, hidden: bool) -> bool:
    if any_case:
        name, pattern = name.lower(), pattern.lower()
    if name.startswith(".") and not (hidden or pattern.startswith(".")):
        return False
    return name == pattern or fnmatchcase(name, pattern)


def _names_matched(names: Sequence[str], patterns: Sequence[str], any_case: bool, hidden: bool) -> int | None:
    """The fewest names, from the start, that the patterns match. At the end, `**` needs one, as `*` does."""
    counts = {0}
    for number, pattern in enumerate(patterns, 1):
        if pattern == _ANY_DEPTH and number < len(patterns) and counts:
            counts = set(range(min(counts), len(names)))
        else:
            counts = {at + 1 for at in counts if at < len(names) and _fits(names[at], pattern, any_case, hidden)}
    return min(counts, default=None)


def _on_disk(start: str, patterns: Sequence[str]) -> Iterator[str]:
    """The folders that match now, which may be links. Every backup asks, so `**` looks only one folder down."""
    if not patterns:
        yield start
        return
    if patterns[0] == _ANY_DEPTH and len(patterns) > 1:
        yield from _on_disk(start, patterns[1:])
    with suppress(OSError, ValueError):
        for name in os.listdir(start):
            path = os.path.join(start, name)
            if _fits(name, patterns[0], _ignores_case(start), hidden=False) and os.path.isdir(path):
                yield from _on_disk(path, patterns[1:])
