"""Every machine's projects, and which of them are one and the same."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from backup.context import Context
from backup.errors import HansardError
from backup.identity.links import FolderMapping, mappings_in
from backup.identity.repositories import (
    REPOSITORY,
    Clone,
    address_of,
    is_worktree,
    read_clone,
    repository_name,
    with_repository,
)
from backup.identity.twins import Twin, TwinFinder
from backup.machine import known_id
from backup.paths import comparable, folders_above, is_absolute, is_folder, rebased
from backup.projects import ProjectFilter, folder_name, project_name, repository_top
from backup.restored import remembered_mappings
from backup.store import DamagedStore, Header, Store

Place = tuple[str, str]  # a machine and a path on it


class ProjectIdentity(NamedTuple):
    key: str  # the same for every clone, work tree and machine
    folder: str  # the one that was asked about, as it is here. As recorded, if the project is not here.
    main: str  # one folder for all of them: the one in the main clone
    paths: tuple[str, ...]  # all that it goes by, except those at which this machine has another project
    names: tuple[str, ...]  # as `project_name` gives them

    def matches(self, wanted: ProjectFilter) -> bool:
        return wanted.name in self.names or any(map(ProjectFilter(wanted.folders).matches, self.paths))


class KnownProjects:
    def __init__(self, headers: Mapping[str, Header], this: str, home: str, own: Sequence[FolderMapping] | None):
        """`own` are this machine's mappings, where they are newer than its header."""
        self.this, self._home, self._headers = this, home, dict(sorted(headers.items()))
        mappings: dict[str, Sequence[FolderMapping]] = {id: mappings_in(one, headers) for id, one in headers.items()}
        self.own_mappings = mappings[this] = mappings.get(this, ()) if own is None else own
        self._finder = TwinFinder(headers, this, home, dict(sorted(mappings.items())))
        self.repositories: dict[str, Clone] = {}  # one clone of each, by its name
        self._by_mark: dict[str, list[str]] = {}  # their names, by address and by root commit
        self._tops: dict[str, list[Place]] = {}  # each repository's clones
        self._names: dict[Place, tuple[str, str]] = {}  # the other way round, with the top as recorded
        self._identities: dict[Place, ProjectIdentity] = {}
        self._in_clones: dict[str, list[Place]] = {}  # by key
        self._aliases: dict[str, tuple[tuple[str, ...], tuple[str, ...]]] = {}  # the paths and names, by key
        self._clones_here: dict[str, list[str]] = {}
        for machine, clone in sorted(self._clones(), key=lambda one: (not one[1].remote, not one[1].root_commit)):
            self._add(machine, clone)

    @classmethod
    def load(cls, context: Context, store: Store) -> "KnownProjects":
        """From this machine's own store too, if `store` is another."""
        headers = _headers(store)
        if store.path != context.store_path:
            with suppress(HansardError), Store.open(context.store_path) as own:
                this = known_id(context)
                stored = _headers(own)
                headers = stored | headers | {machine: one for machine, one in stored.items() if machine == this}
        return cls(headers, known_id(context) or "", str(context.home), remembered_mappings(context))

    def identify(self, machine: str, path: str) -> ProjectIdentity:
        """The project that a machine has recorded at a path."""
        if (machine, path) not in self._identities:
            self._identities[machine, path] = self._identify(machine, path)
        return self._identities[machine, path]

    def folder_here(self, machine: str, path: str | None) -> str | None:
        return path and self.identify(machine, path).folder

    def filter(self, typed: str) -> ProjectFilter:
        """What a user means by a project, for `matches`."""
        from backup.repositories import identified_clone

        return with_repository(ProjectFilter.parse(typed), self.repositories, identified_clone)

    def matches(self, wanted: ProjectFilter, machine: str, path: str | None) -> bool:
        return bool(path and self.identify(machine, path).matches(wanted))

    def clone_around(self, machine: str, path: str) -> Clone | None:
        """The repository in which a recorded path lies."""
        if not (found := self._repository_around(machine, path)):
            return None
        name, top = found
        return self.repositories[name]._replace(top=top)

    def recorded_clones(self) -> list[str]:
        """The clones that this machine has backed up, and still has."""
        return [top for name in self._tops for top in self._here(name)]

    def mapped_here(self, machine: str, path: str) -> list[Twin]:
        """Where the recorded mappings lead, in either direction and by way of other machines. It may not exist."""
        return [twin for twin in self._finder.twins(machine, path) if twin.machine == self.this]

    def _clones(self) -> Iterator[tuple[str, Clone]]:
        recorded = {
            (machine, project.repository): Clone(project.repository, project.remote, project.root_commit)
            for machine, header in self._headers.items()
            # The entry of the top itself is the one that is kept up to date, so it comes last.
            for path, project in sorted(header.projects.items(), key=lambda one: one[0] == one[1].repository)
            if project.repository and is_absolute(project.repository) and (project.remote or project.root_commit)
        }
        yield from ((machine, clone) for (machine, _), clone in sorted(recorded.items()))
        # A clone in which no agent has worked yet is seen if it is where another machine has its own.
        expected = {self._finder.same_place(machine, top, self.this) for machine, top in recorded}
        for top in sorted(expected):
            is_new = (self.this, top) not in recorded and os.path.isabs(top) and repository_top(top, self._home) == top
            if is_new and (remote := read_clone(top).remote):
                yield self.this, Clone(top, remote)

    def _add(self, machine: str, clone: Clone) -> None:
        address = clone.remote and (address_of(clone.remote) or clone.remote)
        marks = [mark for mark in (address, clone.root_commit) if mark]
        related = {name: self.repositories[name] for mark in marks for name in self._by_mark.get(mark, ())}
        if not (name := repository_name(clone, related)):
            # Without slashes, or a repository `team/app` would hold the folders of `team/app/docs`.
            name = REPOSITORY + marks[0].replace("/", " ")
            self.repositories[name] = clone
            for mark in marks:
                self._by_mark.setdefault(mark, []).append(name)
        self._tops.setdefault(name, []).append((machine, clone.top))
        self._names[machine, comparable(clone.top)] = name, clone.top

    def _repository_around(self, machine: str, path: str) -> tuple[str, str] | None:
        found = (self._names.get((machine, comparable(folder))) for folder in folders_above(path))
        return next(filter(None, found), None)

    def _identify(self, machine: str, path: str) -> ProjectIdentity:
        key, folder, main, places = self._located(machine, path)
        if key not in self._aliases or not key.startswith(REPOSITORY):
            paths = dict.fromkeys(place for owner, place in places if not self._is_taken(owner, place, key))
            self._aliases[key] = (key, *paths), tuple(dict.fromkeys(project_name(place) for _, place in places))
        paths_known, names = self._aliases[key]
        if folder not in paths_known and not self._is_taken(machine, folder, key):
            paths_known, names = (*paths_known, folder), (*names, project_name(folder))
        return ProjectIdentity(key, folder, main, paths_known, names)

    def _is_taken(self, machine: str, path: str, key: str) -> bool:
        """Whether another machine's path is that of a different project here."""
        could_be_ours = machine != self.this and self._finder.same_place(machine, path, self.this) == path
        return could_be_ours and is_folder(path) and self._located(self.this, path)[0] != key

    def _located(self, machine: str, path: str) -> tuple[str, str, str, list[Place]]:
        """Its key, its folder here, its main folder, and each machine's paths for it."""
        twins = self._finder.twins(machine, path) if is_absolute(path) else [Twin(machine, path)]
        own = [twin for twin in twins if twin.machine == self.this and (machine == self.this or is_folder(twin.path))]
        for twin in twins:
            if repository := self._repository_around(twin.machine, twin.path):
                name, top = repository
                here = [rebased(twin.path, top, other) for other in self._here(name)]
                mapped = [one.path for one in own if machine == self.this or one.is_named or one.path in here]
                key = comparable(rebased(twin.path, top, name))
                if key not in self._in_clones:
                    places = [(owner, rebased(twin.path, top, other)) for owner, other in self._tops[name]]
                    self._in_clones[key] = sorted(places, key=lambda one: (one[0] != self.this, len(one[1]), one[1]))
                places = self._in_clones[key]
                return key, [*mapped, *here, path][0], here[0] if here else places[0][1], places
        places = [(twin.machine, twin.path) for twin in twins]
        owner, main = (self.this, own[0].path) if own else min(places)
        # A folder that is not here may still lie below one that is.
        expected = [(machine, self._finder.same_place(machine, path, self.this))] * (not own)
        key = f"folder:{owner}:{comparable(main).replace('/', ' ')}"
        return key, main if own else path, main, places + expected

    def _here(self, name: str) -> list[str]:
        """The main clone first: a work tree only if there is no other, and one that is named like the remote."""
        if name not in self._clones_here:
            usual = folder_name(address_of(self.repositories[name].remote or ""))
            tops = (top for machine, top in self._tops[name] if machine == self.this)
            self._clones_here[name] = sorted(
                (top for top in tops if os.path.lexists(os.path.join(top, ".git"))),
                key=lambda top: (is_worktree(top), project_name(top) != usual, len(top), top),
            )
        return self._clones_here[name]


def _headers(store: Store) -> dict[str, Header]:
    headers = {}
    for machine, tip in store.tips().items():
        with suppress(DamagedStore):  # whoever reads that machine's items reports it
            headers[machine] = store.header(tip)
    return headers
