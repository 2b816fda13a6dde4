"""Where an item may be written. A store can come from anywhere, so nothing in it is taken on trust."""

import os
import re
from enum import Enum, auto
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path

from backup.agents.added_tables import as_declared
from backup.agents.allowlist import Allowlist, alternatives
from backup.agents.declaration import Database, Files, Root, Source
from backup.agents.links import LinkRules, is_agents_own
from backup.agents.roots import FoundRoot, candidate_roots, expand, selected_roots
from backup.context import Context
from backup.paths import comparable, is_within
from backup.store import Item, Kind
from backup.system import is_of_link
from restore.entry import Entry, Origin, PlanContext
from restore.paths.mapping import Pair, PathMap, is_plain
from restore.records import Cause, Refused

OUTSIDE_HOME = "outside-home"

_NOT_ON_WINDOWS = re.compile(r'.*[\\:*?"<>|\x00-\x1f].*|.*[. ]|(con|prn|aux|nul|com\d|lpt\d)(\..*)?', re.I | re.S)
_MAX_NAME = 255

allowlist_of = cache(Allowlist)


def rule_for(root: Root, item: Item) -> Files | Database | None:
    """The rule that allows an item, if any. Raises Refused if its path cannot be trusted."""
    check_path(item.path)
    if not is_plain(item.root) or (item.project is not None and "\0" in item.project):
        raise Refused("its recorded folder is not a plain absolute path")
    rule = root.databases[0] if root.names_file and root.databases else allowlist_of(root).rule_for(item.path)
    return rule if isinstance(rule, Database) == (item.kind == Kind.TABLE) else None


def check_path(path: str) -> None:
    names = path.split("/")
    if "\0" in path or {"", ".", ".."} & set(names):
        raise Refused("its path leads outside its folder")
    if os.name == "nt" and any(map(_NOT_ON_WINDOWS.fullmatch, names)):
        raise Refused("Windows does not allow its name")
    if os.name == "nt" and max(map(len, names)) > _MAX_NAME:
        raise Refused(f"a name in its path would be longer than {_MAX_NAME} characters")
    try:
        if os.name != "nt" and max(map(len, os.fsencode(path).split(b"/"))) > _MAX_NAME:
            raise Refused(f"a name in its path would be longer than {_MAX_NAME} bytes")
    except UnicodeError:
        raise Refused("this system cannot spell its name") from None


def place_to_write(entry: Entry) -> str:
    """The entry's location or, behind the user's own links, the real one. Raises Refused for any other link."""
    names, is_linked = entry.path.split("/"), False
    for depth in range(1, len(names) + 1):
        try:
            status = os.lstat(os.path.join(entry.root, *names[:depth]))
        except FileNotFoundError:
            break
        if is_of_link(status):
            _check_link(entry, "/".join(names[:depth]))
            is_linked = True
    return os.path.realpath(entry.location) if is_linked else entry.location


class Way(Enum):
    """What leads from a root to a file's folder."""

    PLAIN = auto()
    MISSING = auto()  # plain folders and then nothing, so the file is not there either
    LINKED = auto()


class Folders:
    """Looks at each folder once, however many files it has. It serves for one plan, or for one batch of files."""

    def __init__(self) -> None:
        self._ways: dict[tuple[str, str], Way] = {}

    def way_to(self, entry: Entry) -> Way:
        return self._way(entry.root, entry.path.rpartition("/")[0])

    def _way(self, root: str, folder: str) -> Way:
        if (way := self._ways.get((root, folder))) is None:
            way = self._way(root, folder.rpartition("/")[0]) if folder else Way.PLAIN  # the root may be a link
            try:
                if folder and way is Way.PLAIN and is_of_link(os.lstat(os.path.join(root, *folder.split("/")))):
                    way = Way.LINKED
            except FileNotFoundError:
                way = Way.MISSING
            self._ways[root, folder] = way
        return way


def follows_links(planning: PlanContext, root: Root, folder: str) -> bool:
    return not planning.request.target and is_agents_own(root, folder, planning.context.home, planning.projects)


def _check_link(entry: Entry, path: str) -> None:
    root, link = entry.source.root(entry.item.slot), os.path.join(entry.root, *path.split("/"))
    if root is None or not follows_links(entry.planning, root, entry.root):
        raise Refused(link, cause=Cause.LINK)
    links = LinkRules(entry.root, allowlist_of(root), trusted=True)
    target, is_file = links.target(path), path == entry.path
    # A missing folder may be a disk that is not mounted, and one made in its place would pass for it.
    if os.path.islink(target) or not os.path.isdir(os.path.dirname(target) if is_file else target):
        raise Refused(link, target, cause=Cause.LINK_BROKEN)
    is_named_by_user = is_file and root.names_file
    if not is_named_by_user and (links.file_fault(path, entry.rule) if is_file else links.folder_fault(path)):
        raise Refused(link, target, cause=Cause.LINK_NOT_ALLOWED)


def check_no_link(root: str, path: str) -> None:
    """Refuse a link below the root, since it could lead anywhere. The root itself may be one."""
    for name in path.split("/"):
        root = os.path.join(root, name)
        try:
            status = os.lstat(root)
        except FileNotFoundError:
            return
        if is_of_link(status):
            raise Refused(root, cause=Cause.LINK)


def root_here(context: Context, origin: Origin, source: Source, item: Item, maps: tuple[Pair, ...]) -> FoundRoot:
    """The folder here for an item's root. It comes from the user or the declaration, never from the store."""
    root = source.root(as_declared(item).slot)
    assert root and not root.in_projects
    wanted = source.id, item.slot, item.root
    place = next((one.place for one in origin.header.roots if (one.source, one.slot, one.path) == wanted), "")
    candidates = [found for found in candidate_roots(context, source) if found.root is root]
    if named := [new for old, new in maps if comparable(old) == comparable(item.root)]:
        return FoundRoot(source, root, named[-1], place, _database_name(root) if root.names_file else None)
    mapped = PathMap([(origin.header.home, str(context.home))])(item.root)
    if origin.foreign and (installed := _as_installed_here(context, root, place)) != place:
        place, mapped = installed, ""
    # The same path is not where the agent looks if its settings here name another.
    is_redirected = origin.foreign and any(found.is_configured and found.place == place for found in candidates)
    same_path = [found for found in candidates if found.path == mapped and (found.is_configured or not is_redirected)]
    same_place = [found for found in candidates if found.place == place]
    if profile := _profile(context, source, root, place):
        return FoundRoot(source, root, profile, place)
    # Another machine's default folder belongs in the one that the agent uses here.
    is_default = origin.foreign and root.places and place == alternatives(root.places[0])[0]
    if not is_default and (found := same_path or same_place):
        return found[0]
    if place.startswith("$") and not origin.foreign and not same_place:
        raise Refused(place.partition("/")[0], cause=Cause.UNSET_VARIABLE)
    if root.names_file and not candidates:
        usual = (found for found in candidate_roots(context, source) if found.root.databases == root.databases)
        candidates = [FoundRoot(source, root, found.path, found.place, _database_name(root)) for found in usual]
    if not candidates:
        raise Refused(place or "it", item.root, cause=Cause.NO_ROOT)
    return candidates[0]


def root_below(target: Path, origin: Origin, item: Item) -> str:
    """A root's place below a target folder: its path from the home, or else its whole path."""
    if is_within(item.root, origin.header.home):
        return PathMap([(origin.header.home, str(target))])(item.root)
    return os.path.join(target, OUTSIDE_HOME, *filter(None, re.split(r"[\\/:?]", item.root)))


def _as_installed_here(context: Context, root: Root, place: str) -> str:
    """The same place in another installation of its program, if only that one is here."""
    for starts in root.installations:
        if own := next((start for start in starts if f"{place}/".startswith(f"{start}/")), None):
            paths = {start: path for start in (own, *starts) if (path := expand(context, start))}
            present = [start for start, path in paths.items() if os.path.isdir(path)]
            return (present or list(paths))[0] + place.removeprefix(own)
    return place


def _profile(context: Context, source: Source, root: Root, place: str) -> str | None:
    """A place that the declaration gives with `*`, such as a named profile. It need not exist yet."""
    if selected_roots(context, source) or any(expand(context, moved) for moved in root.moved_by):
        return None
    names = place.split("/")
    for pattern in (one.split("/") for declared in root.places if "*" in declared for one in alternatives(declared)):
        if len(names) == len(pattern) and all(map(fnmatchcase, names, pattern)) and names[0] == pattern[0]:
            check_path("/".join(names[1:]))
            return expand(context, place)
    return None


def _database_name(root: Root) -> str:
    return root.databases[0].patterns[0]
