"""Working out where each recorded project is on this machine."""

from collections.abc import Sequence

import msgspec

from backup.context import Context
from backup.files import load_state, save_state
from backup.machine import known_id
from backup.paths import is_within
from backup.restored import PLACEMENTS_FILE
from backup.store import SCHEMA, SHARED, Item, Project
from backup.system import real_path
from restore.entry import Entry, Origin
from restore.paths.clones import Finder
from restore.paths.mapping import Pair, PathMap, is_folder, is_plain
from restore.records import Advice, RestoreRequest, Waiting


class Move(msgspec.Struct, frozen=True):
    after: int  # this machine's newest snapshot at the time
    pairs: list[Pair]


class Placements(msgspec.Struct, frozen=True):
    """What earlier restores settled, so that a repeat needs no options and moves nothing back."""

    pairs: dict[str, list[Pair]] = {}  # by machine
    waiting: dict[str, list[str]] = {}  # by machine, as recorded
    search: list[str] = []
    projects: list[str] = []  # the new folders, for `backup.restored`
    moves: list[Move] = []  # on this machine, oldest first


def load_placements(context: Context) -> Placements:
    return load_state(context.state_dir / PLACEMENTS_FILE, Placements) or Placements()


def save_placements(context: Context, placements: Placements) -> None:
    if placements != load_placements(context):
        save_state(context.state_dir / PLACEMENTS_FILE, placements, durable=True)


def projects_of(origin: Origin) -> list[str]:
    return sorted(filter(is_plain, {stored.item.project or "" for stored in origin.items}))


def waiting_for(origin: Origin, old: str, new: str) -> Waiting:
    """What has to be cloned, or made, for a project to be here."""
    recorded = origin.header.projects.get(old) or Project()
    top = recorded.repository if is_plain(recorded.repository or "") else None
    return Waiting(top or old, origin.mapping(top) if top else new, recorded.remote)


class ProjectLocator:
    def __init__(self, context: Context, request: RestoreRequest) -> None:
        self._home, self._request, self._before = str(context.home), request, load_placements(context)
        self._machine = known_id(context) or ""
        self.given = PathMap(request.maps)
        self.local = self.given  # for what the agents have here already
        self.arrived: set[str] = set()  # folders that were waited for, and are here now
        self.waiting: list[Waiting] = []  # since an earlier restore, with files that are held back for them
        self.advice: list[Advice] = []
        before, searched = self._before, list(dict.fromkeys([*request.search, *self._before.search]))
        self.placements = Placements(
            dict(before.pairs), dict(before.waiting), searched, list(before.projects), list(before.moves)
        )
        self._finder = Finder(request.search)
        # Nobody says where they will clone a project that waits, so it is looked for more widely.
        self._wide_finder = Finder([*searched, self._home])
        self._moves: list[Pair] = []  # from where an earlier restore put a project, to where it is now
        self._met: set[str] = set()
        self._followed: dict[tuple[str, int], PathMap] = {}

    def place(self, origins: Sequence[Origin]) -> None:
        """Give each origin its mapping. This machine's comes last: it has backed up what the others left here."""
        for origin in sorted(origins, key=lambda origin: not origin.foreign):
            self._place(origin)
        pairs = [pair for origin in origins for pair in origin.mapping.pairs if pair[0] != pair[1]] + self._moves
        # As for what is stored, the home is a longer match than a folder above it.
        self.local = PathMap([(self._home, self._home), *_settled(pairs), *pairs])

    def mapping_for(self, origin: Origin, item: Item) -> PathMap:
        """What was stored before its project moved follows it, even if another project has taken the old place."""
        mapping, old = origin.mapping, item.project
        if origin.foreign or not self._before.moves or not old or mapping(old) != old:
            return mapping
        key = old, item.gone.last_snapshot if item.gone else origin.snapshot.number
        if key not in self._followed:
            new = old
            for move in self._before.moves:
                new = PathMap([*_settled(move.pairs), *move.pairs])(new) if key[1] <= move.after else new
            new = mapping(new)
            self._followed[key] = mapping.plus((old, new)) if new != old and is_folder(new) else mapping
        return self._followed[key]

    def unused_maps(self, entries: Sequence[Entry]) -> list[Pair]:
        paths = self._met.union(*({entry.item.root, entry.item.project or "/"} for entry in entries))
        homes = {self._home, *(entry.origin.header.home for entry in entries if entry.origin)}
        used = set(map(PathMap([*((home, home) for home in homes), *self._request.maps]).match, paths))
        return [pair for pair in self._request.maps if pair not in used]

    def _place(self, origin: Origin) -> None:
        home, given, projects = (origin.header.home, self._home), self.given, projects_of(origin)
        waited = set(self._before.waiting.get(origin.machine, ()))
        # Once this machine has a new project in an old one's place, that move holds only for what is older.
        earlier = [
            pair for pair in self._before.pairs.get(origin.machine, ()) if origin.foreign or not is_folder(pair[0])
        ]
        previous = PathMap([home, *earlier])
        pairs = [(old, given(new)) for old, new in earlier if not given.match(old)]
        if origin.foreign:  # a project may have been moved on from where an earlier restore put it
            since = PathMap(pair for pair in self._before.pairs.get(self._machine, ()) if not is_folder(pair[0]))
            onward = ((old, given(since(previous(old)))) for old in projects if not given.match(old))
            pairs += [(old, new) for old, new in onward if new != previous(old)]
        else:
            pairs += [pair for pair in self._moves if not is_folder(pair[0])]
        pairs += given.pairs
        mapping = PathMap([home, *([] if origin.foreign else _settled(pairs)), *pairs])
        for project in projects:
            finder = self._wide_finder if project in waited else self._finder
            if found := self._search(finder, origin.header.projects.get(project) or Project(), mapping):
                pairs.append(found)
                mapping = mapping.plus(found)
        # An agent records the real path of the folder that it starts in.
        real = [(old, real_path(new)) for old in projects if (new := mapping(old)) != old and is_folder(new)]
        origin.mapping = mapping = mapping.plus(*real)
        self._moves += [(was, now) for old in projects if (was := previous(old)) != (now := mapping(old))]
        self._met.update(projects, map(previous, projects))
        arrived = {old for old in waited if is_folder(mapping(old))}
        self.arrived.update(map(mapping, arrived))
        self._remember(origin, pairs, projects, waited)
        if origin.only_arrivals:
            held_back = {stored.item.root for stored in origin.items if not stored.item.gone} & (waited - arrived)
            missing = (waiting_for(origin, old, mapping(old)) for old in held_back)
            self.waiting += (project for project in missing if not is_folder(project.path))
            items = [stored for stored in origin.items if stored.item.project in arrived]
            origin.items = items and items + [one for one in origin.items if one.item.part in (SCHEMA, SHARED)]

    def _remember(self, origin: Origin, pairs: list[Pair], projects: list[str], waited: set[str]) -> None:
        request, placements, mapping = self._request, self.placements, origin.mapping
        missing = {old for old in projects if origin.foreign and not is_folder(mapping(old))}
        if request.sources or request.projects or request.conversations:  # others may still have to be completed
            missing |= waited
        moved = {mapping(old) for old in projects if mapping(old) != old}
        placements.projects[:] = sorted(moved.union(placements.projects) - {was for was, _ in self._moves} | moved)
        if pairs or origin.machine in placements.pairs:
            placements.pairs[origin.machine] = PathMap(pairs).pairs
        moves = PathMap([*self.given.pairs, *self._moves]).pairs
        if moves and not origin.foreign and moves not in [move.pairs for move in placements.moves[-1:]]:
            tip = origin.store.snapshot(origin.store.tips()[origin.machine])
            placements.moves.append(Move(tip.number, moves))
        if missing or waited:
            placements.waiting[origin.machine] = sorted(missing)

    def _search(self, finder: Finder, recorded: Project, mapping: PathMap) -> Pair | None:
        """Where a repository is now, if it is not where the mapping expects it."""
        if not (top := recorded.repository) or not is_plain(top) or not finder.folders:
            return None
        # An empty folder of the right name, or another repository in it, does not end the search.
        if is_folder(expected := mapping(top)) and (self.given.match(top) or finder.is_clone(expected, recorded)):
            return None
        found = finder.clones(recorded)
        if len(found) > 1:
            text = f"{top} has several clones here: {', '.join(found)}. Choose one with --map."
            self.advice.append(Advice("", text))
        return (top, found[0]) if len(found) == 1 else None


def _settled(pairs: Sequence[Pair]) -> list[Pair]:
    """Without these, a repeat of `a=a/b` would move `a/b` on to `a/b/b`."""
    return [(new, new) for old, new in pairs if is_within(new, old)]
