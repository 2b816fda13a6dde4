"""Deciding which folder here is another machine's repository."""

import os
from collections.abc import Collection, Sequence
from contextlib import suppress
from functools import cache, cached_property

from backup.identity.known import KnownProjects
from backup.identity.repositories import Clone, is_worktree, may_be_alias, read_clone, same_repository
from backup.paths import is_folder, rebased
from backup.projects import folder_name, repository_top
from backup.repositories import Repository
from backup.store import Store
from backup.system import real_path
from restore.entry import Origin, PlanContext
from restore.paths.clones import cached_clones, search_clones
from restore.paths.mapping import Pair, PathMap, is_plain
from restore.paths.placements import search_folders
from restore.records import Advice, Topic


def repository_places(planning: PlanContext, store: Store) -> "RepositoryPlaces":
    """The one that all of a plan shares."""
    return planning.once(RepositoryPlaces, lambda: RepositoryPlaces(planning, store))


class RepositoryPlaces:
    def __init__(self, planning: PlanContext, store: Store) -> None:
        self._planning, self._request, self._home = planning, planning.request, str(planning.context.home)
        self.known = KnownProjects.load(planning.context, store)
        # By machine and recorded project.
        self._unplaced: dict[tuple[str, str], list[str]] = {}
        self._read = cache(read_clone)
        self._root_commit = cache(lambda top: Repository(top).root_commit())

    def recorded_clone(self, origin: Origin, project: str) -> Clone | None:
        """The repository that a project lay in, as of the origin's snapshot."""
        recorded = origin.header.projects.get(project)
        if recorded and recorded.repository and (recorded.remote or recorded.root_commit):
            clone: Clone | None = Clone(recorded.repository, recorded.remote, recorded.root_commit)
        else:
            clone = self.known.clone_around(origin.machine, project)
        return clone if clone and is_plain(clone.top) else None

    def mapped(self, origin: Origin, projects: Sequence[str]) -> list[Pair]:
        """What the mappings of all machines say, in whichever direction they were made."""
        pairs = {}
        for project in projects if origin.foreign else ():
            clone = self.recorded_clone(origin, project)
            for old in dict.fromkeys((clone.top if clone else project, project)):
                twins = self.known.mapped_here(origin.machine, old)
                # A folder in a repository goes where the repository does, unless it has a mapping of its own.
                ends = [twin.path for twin in twins if twin.is_named or not clone or old == clone.top]
                ends = _likeliest(list(filter(is_folder, ends)) or ends, old, by_name=True)
                if len(ends) == 1 and is_plain(ends[0]):
                    pairs[old] = ends[0]
        return list(pairs.items())

    def find_clones(
        self, origin: Origin, projects: Sequence[str], mapping: PathMap, chosen: PathMap, awaited: Collection[str]
    ) -> list[Pair]:
        """A pair for each repository that is not where the mapping expects it, and has one clone elsewhere.

        `chosen` has the pairs that the user gave, now or earlier.
        """
        found: list[Pair] = []
        for project in projects:
            recorded = self.recorded_clone(origin, project)
            # This machine's own conversations keep their folders, even if another clone is all that is left.
            is_searched = origin.foreign or (self._request.search and not self._request.syncing)
            if not recorded or not is_searched or self._is_placed(origin, recorded, mapping.plus(*found), chosen):
                continue
            clones = self._clones_of(recorded, self._candidates(origin, is_awaited=project in awaited))
            if len(clones) == 1:
                found.append((recorded.top, clones[0]))
                continue
            if not self._is_named(origin, project, chosen):
                self._unplaced[origin.machine, project] = clones
            if clones and not self._request.syncing:
                self._planning.advice.append(Advice("", Topic.SEVERAL_CLONES, (recorded.top, ", ".join(clones))))
        return found

    def unplaced(self, origin: Origin, project: str) -> list[str] | None:
        """If `find_clones` found no place for a project's repository, its clones: none, or several."""
        return self._unplaced.get((origin.machine, project))

    def entered_clone(self, origin: Origin, projects: Sequence[str]) -> list[Pair]:
        """Pairs that lead projects into the clone in which the user is. This machine's own stay where they exist."""
        top, pairs = None, []
        with suppress(OSError):  # the current folder may have been deleted
            top = self._request.inside and repository_top(real_path(self._request.inside), self._home)
        for project in projects if top else ():
            recorded = self.recorded_clone(origin, project)
            stays = not origin.foreign and is_folder(origin.mapping(project))
            if top and recorded and not stays and self._is_clone(top, recorded):
                pairs += [(recorded.top, top), (project, rebased(project, recorded.top, top))]
        return pairs

    def is_other_repository(self, origin: Origin, project: str, folder: str) -> bool:
        """Whether the folder that was expected to be a project is certainly not."""
        recorded = self.recorded_clone(origin, project)
        if not recorded or self.unplaced(origin, project) is None or not is_folder(folder):
            return False
        top = repository_top(folder, self._home)
        return bool(top and recorded.remote and self._read(top).remote and not self._is_clone(top, recorded))

    def _is_placed(self, origin: Origin, recorded: Clone, mapping: PathMap, chosen: PathMap) -> bool:
        """A folder of the right name is not enough, unless the user said so."""
        if not is_folder(folder := mapping(recorded.top)):
            return False
        if self._is_named(origin, recorded.top, chosen):
            return True
        return self._is_clone(folder, recorded) if _has_git(folder) else bool(chosen.match(recorded.top))

    def _is_named(self, origin: Origin, path: str, chosen: PathMap) -> bool:
        """Whether the user mapped this very folder to one that is here, on this machine or from it."""
        if (pair := chosen.match(path)) and chosen(path) == pair[1]:
            return is_folder(pair[1])
        twins = self.known.mapped_here(origin.machine, path) if origin.foreign else []
        return any(twin.is_named and is_folder(twin.path) for twin in twins)

    def _is_clone(self, top: str, recorded: Clone) -> bool:
        clone = self._read(top)
        if same_repository(clone, recorded):
            return True
        # Finding a root commit takes a walk through the whole history, so it is done only where it could decide.
        could_decide = not (clone.remote and recorded.remote) or may_be_alias(clone.remote, recorded.remote)
        return could_decide and same_repository(clone._replace(root_commit=self._root_commit(top)), recorded)

    def _clones_of(self, recorded: Clone, candidates: Sequence[str]) -> list[str]:
        """The likeliest. Forks share a root commit, so a remote counts for more."""
        found = [top for top in candidates if same_repository(self._read(top), recorded)]
        found = found or [top for top in candidates if self._is_clone(top, recorded)]
        # Nobody sees a sync's plan before it is carried out, so there a name does not settle it.
        return _likeliest(found, recorded.top, by_name=not self._request.syncing)

    def _candidates(self, origin: Origin, *, is_awaited: bool) -> list[str]:
        # Nobody says where they will clone a project that waits, and a sync or a resume is given no folders.
        is_wide = is_awaited or self._request.syncing or self._request.inside
        searched = self._in_home if is_wide else self._in_given_folders
        return sorted({*searched, *(self.known.recorded_clones() if origin.foreign else ())})

    @cached_property
    def _in_given_folders(self) -> list[str]:
        return search_clones(self._request.search).clones

    @cached_property
    def _in_home(self) -> list[str]:
        context = self._planning.context
        starts = search_folders(context, self._request.search)
        return cached_clones(context, starts) if self._request.syncing else search_clones(starts).clones


def _has_git(folder: str) -> bool:
    return os.path.lexists(os.path.join(folder, ".git"))


def _likeliest(folders: list[str], recorded: str, *, by_name: bool) -> list[str]:
    """A linked work tree counts only where there is no clone."""
    if by_name:
        folders = [one for one in folders if folder_name(one) == folder_name(recorded)] or folders
    return [one for one in folders if not is_worktree(one)] or folders
