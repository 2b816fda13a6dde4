"""Working out where each recorded project is on this machine."""

import copy
from collections.abc import Sequence

from backup.machine import known_id
from backup.paths import is_folder, is_within
from backup.store import SCHEMA, SHARED, Item, Project
from backup.system import real_path
from restore.entry import Entry, Origin, PlanContext
from restore.paths.mapping import Pair, PathMap, is_plain
from restore.paths.placements import Move, load_placements
from restore.paths.repositories import RepositoryPlaces, repository_places
from restore.records import Waiting


def projects_of(origin: Origin) -> list[str]:
    return sorted(filter(is_plain, {stored.item.project or "" for stored in origin.items}))


def waiting_for(origin: Origin, old: str, new: str) -> Waiting:
    """What has to be cloned, or made, for a project to be here."""
    recorded = origin.header.projects.get(old) or Project()
    top = recorded.repository if is_plain(recorded.repository or "") else None
    return Waiting(top or old, origin.mapping(top) if top else new, recorded.remote)


class ProjectLocator:
    """Gives each origin its mapping, and collects in `placements` what later restores should remember."""

    def __init__(self, planning: PlanContext) -> None:
        context, request = planning.context, planning.request
        self._planning, self._home, self._machine = planning, str(context.home), known_id(context) or ""
        self._before = load_placements(context)
        self.placements = copy.deepcopy(self._before)
        self.placements.search[:] = dict.fromkeys([*request.search, *self._before.search])
        self.given = PathMap(request.maps)
        self.local = self.given  # for what the agents have here already
        self.arrived: set[str] = set()  # folders that were waited for, and are here now
        self.waiting: list[Waiting] = []  # since an earlier restore, with files that are held back for them
        self._moves: list[Pair] = []  # from where an earlier restore put a project, to where it is now
        self._seen_paths: set[str] = set()
        self._followed: dict[tuple[str, int], PathMap] = {}

    def locate(self, origins: Sequence[Origin]) -> None:
        """This machine's origin comes last, because it has backed up what was restored here from the others."""
        for origin in sorted(origins, key=lambda origin: not origin.foreign):
            self._locate(origin, repository_places(self._planning, origin.store))
        pairs = [pair for origin in origins for pair in origin.mapping.pairs if pair[0] != pair[1]] + self._moves
        # The home maps to itself, so that a pair for a folder above it does not move it.
        self.local = PathMap([(self._home, self._home), *_repeatable(pairs)])

    def mapping_for(self, origin: Origin, item: Item) -> PathMap:
        """What was stored before its project moved follows it, even if another project has taken the old place."""
        mapping, old = origin.mapping, item.project
        if origin.foreign or not self._before.moves or not old or mapping(old) != old:
            return mapping
        last_seen = item.gone.last_snapshot if item.gone else origin.snapshot.number
        if (old, last_seen) not in self._followed:
            new = old
            for move in self._before.moves:
                new = PathMap(_repeatable(move.pairs))(new) if last_seen <= move.after else new
            new = mapping(new)
            self._followed[old, last_seen] = mapping.plus((old, new)) if new != old and is_folder(new) else mapping
        return self._followed[old, last_seen]

    def unused_maps(self, entries: Sequence[Entry]) -> list[Pair]:
        if not (maps := self._planning.request.maps):
            return []
        paths = self._seen_paths.union(*({entry.item.root, entry.item.project or "/"} for entry in entries))
        homes = {self._home, *(entry.origin.header.home for entry in entries if entry.origin)}
        used = set(map(PathMap([*((home, home) for home in homes), *maps]).match, paths))
        return [pair for pair in maps if pair not in used]

    def _locate(self, origin: Origin, places: RepositoryPlaces) -> None:
        self._recover_pairs(places)
        home, projects = (origin.header.home, self._home), projects_of(origin)
        awaited = set(self._before.waiting.get(origin.machine, ()))
        # Shared rows name every project, though a sync reads only the items of some.
        recorded = sorted({*projects, *filter(is_plain, origin.header.projects)})
        learned = [pair for pair in places.mapped(origin, recorded) if not self.given.match(pair[0])]
        # What an earlier restore left waiting is at its expected path, whatever has been learned since.
        followed = [pair for pair in learned if not any(is_within(old, pair[0]) for old in awaited)]
        previous = PathMap([home, *followed, *self._remembered_pairs(origin)])
        pairs = self._known_pairs(origin, projects, previous)
        expected = PathMap([home, *learned, *(pairs if origin.foreign else _repeatable(pairs))])
        chosen = PathMap(pair for pair in pairs if pair not in self._before.clones or pair in self.given.pairs)
        clones = places.find_clones(origin, projects, expected, chosen, awaited)
        origin.mapping = _with_real_paths(expected.plus(*clones), projects)
        self._note_moves(origin, projects, previous, awaited)
        self._remember(origin, [*pairs, *clones], projects, awaited)
        self.placements.clones[:] = sorted({*self.placements.clones, *clones} - set(chosen.pairs))
        if entered := places.entered_clone(origin, projects):  # for this once, so it is not remembered
            origin.mapping = origin.mapping.plus(*entered)
            self.placements.projects[:] = sorted({*self.placements.projects, *map(origin.mapping, dict(entered))})
        self._note_arrivals(origin, awaited)

    def _recover_pairs(self, places: RepositoryPlaces) -> None:
        """If the state folder was lost, this machine's header still has its mappings."""
        if not self._before.pairs:
            for placements in (self._before, self.placements):
                for one in places.known.own_mappings:
                    placements.pairs.setdefault(one.machine, []).append((one.theirs, one.own))
                    placements.clones.extend([(one.theirs, one.own)] * one.found)

    def _remembered_pairs(self, origin: Origin) -> list[Pair]:
        """On this machine, a pair lapses once a new project is in its old folder. See `mapping_for` for older items."""
        pairs = self._before.pairs.get(origin.machine, [])
        return pairs if origin.foreign else _vacated(pairs)

    def _known_pairs(self, origin: Origin, projects: list[str], previous: PathMap) -> list[Pair]:
        """What needs no search, weakest first: earlier restores, the moves since, and the user's own pairs."""
        given = self.given
        pairs = [(old, given(new)) for old, new in self._remembered_pairs(origin) if not given.match(old)]
        if origin.foreign:  # a project may have been moved on from where an earlier restore put it
            since = PathMap(_vacated(self._before.pairs.get(self._machine, [])))
            onward = ((old, given(since(previous(old)))) for old in projects if not given.match(old))
            pairs += [(old, new) for old, new in onward if new != previous(old)]
        else:
            pairs += _vacated(self._moves)
        return pairs + given.pairs

    def _note_moves(self, origin: Origin, projects: list[str], previous: PathMap, awaited: set[str]) -> None:
        mapping, placed = origin.mapping, projects
        if self._planning.request.syncing:  # which puts nothing at a path that is only expected
            remembered = PathMap([*self._remembered_pairs(origin), *self.given.pairs])
            placed = [
                old for old in projects if old in awaited or remembered.match(old) or self.given.match(previous(old))
            ]
        self._moves += [(previous(old), mapping(old)) for old in placed if previous(old) != mapping(old)]
        self._seen_paths.update(projects, origin.header.projects, map(previous, projects))

    def _remember(self, origin: Origin, pairs: list[Pair], projects: list[str], awaited: set[str]) -> None:
        placements, mapping = self.placements, origin.mapping
        missing = {old for old in projects if origin.foreign and not is_folder(mapping(old))}
        if self._planning.request.is_filtered:  # what the filter leaves out still has to be completed
            missing |= awaited
        moved = {mapping(old) for old in projects if mapping(old) != old}
        if self._planning.request.syncing:  # it sees only what changed, and keeps its own list of what waits
            missing, moved = awaited, set(filter(is_folder, moved))
        placements.projects[:] = sorted(set(placements.projects) - {was for was, _ in self._moves} | moved)
        if pairs or origin.machine in placements.pairs:
            placements.pairs[origin.machine] = PathMap(pairs).pairs
        moves = PathMap([*self.given.pairs, *self._moves]).pairs
        if moves and not origin.foreign and moves not in [move.pairs for move in placements.moves[-1:]]:
            tip = origin.store.snapshot(origin.store.tips()[origin.machine])
            placements.moves.append(Move(tip.number, moves))
        if missing or awaited:
            placements.waiting[origin.machine] = sorted(missing)

    def _note_arrivals(self, origin: Origin, awaited: set[str]) -> None:
        """An origin that is read only for the awaited projects keeps the items of those that are here now."""
        arrived = {old for old in awaited if is_folder(origin.mapping(old))}
        self.arrived.update(map(origin.mapping, arrived))
        if origin.only_arrivals:
            held_back = {stored.item.root for stored in origin.items if not stored.item.gone} & (awaited - arrived)
            missing = (waiting_for(origin, old, origin.mapping(old)) for old in held_back)
            self.waiting += (project for project in missing if not is_folder(project.path))
            items = [stored for stored in origin.items if stored.item.project in arrived]
            origin.items = items and items + [one for one in origin.items if one.item.part in (SCHEMA, SHARED)]


def _vacated(pairs: Sequence[Pair]) -> list[Pair]:
    """The pairs whose old folder is no longer here."""
    return [(old, new) for old, new in pairs if not is_folder(old)]


def _with_real_paths(mapping: PathMap, projects: list[str]) -> PathMap:
    """An agent records the real path of the folder that it starts in, so links are resolved."""
    moved = (old for old in projects if mapping(old) != old and is_folder(mapping(old)))
    return mapping.plus(*((old, real_path(mapping(old))) for old in moved))


def _repeatable(pairs: Sequence[Pair]) -> list[Pair]:
    """Adds `a/b=a/b` to `a=a/b`, or a repeat would move `a/b` on to `a/b/b`."""
    return [*((new, new) for old, new in pairs if is_within(new, old)), *pairs]
