"""Holding back what belongs to a project that is not on this machine, and noticing when it arrives."""

import os
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING

import msgspec

from backup.context import Context
from backup.exclusions import excluded_projects
from backup.identity.known import KnownProjects
from backup.identity.repositories import address_of, read_clone
from backup.paths import is_folder
from backup.projects import folder_name
from backup.store import Store
from backup.store.chunks import digest_of
from restore.paths.clones import cached_clones
from restore.paths.placements import search_folders
from restore.records import Waiting

if TYPE_CHECKING:
    from restore.entry import Entry, Origin, PlanContext


class WaitingProject(msgspec.Struct, frozen=True):
    machine: str
    recorded: str
    project: Waiting
    is_excluded: bool = False  # the user chose that, so it is nothing to report
    folder: str = ""  # where it would be here
    seen: str = ""  # a digest of all that could end the wait, as it was when the wait began


def sift(planning: "PlanContext", entries: Sequence["Entry"]) -> tuple[list["Entry"], list[WaitingProject]]:
    """The entries that have a place here, and the projects of the others. A conversation stays or goes as a whole."""
    from restore.entry import grouped

    sieve, held = _Sieve(planning), set()
    for group in grouped(entries, lambda entry: entry.key if entry.item.conversation else entry):
        if sieve.holds_back(group):
            held.update(group)
    kept = [entry for entry in entries if entry not in held]
    if not sieve.waiting:
        return kept, []
    store = next(entry.origin.store for entry in entries if entry.origin)
    outlook = _Outlook(planning.context, store, planning.request.search)
    return kept, [msgspec.structs.replace(one, seen=outlook.of(one)) for one in sieve.waiting.values()]


def arrived(context: Context, waiting: Sequence[WaitingProject]) -> list[WaitingProject]:
    """Those that are worth planning again."""
    if not waiting:
        return []
    with Store.open(context.store_path) as store:
        outlook = _Outlook(context, store)
        return [one for one in waiting if outlook.of(one) != one.seen]


class _Sieve:
    def __init__(self, planning: "PlanContext") -> None:
        self._planning, self._excluded = planning, excluded_projects(planning.context)
        self.waiting: dict[tuple[str, str], WaitingProject] = {}

    def holds_back(self, copies: list["Entry"]) -> bool:
        """`copies` are all of one conversation, or else a single entry."""
        in_projects = [entry for entry in copies if entry.item.project]
        if not in_projects:
            return any(map(_would_plant_a_folder, copies))
        foreign = [(entry, entry.origin) for entry in in_projects if entry.origin and entry.is_foreign]
        is_excluded = any(map(self._is_excluded, in_projects))
        is_here_already = any(not entry.is_foreign and is_folder(entry.project) for entry in in_projects)
        if not is_excluded and (not foreign or is_here_already or any(self._has_place(*one) for one in foreign)):
            return False
        for entry, origin in foreign:
            self._note(entry, origin, is_excluded)
        return True

    def _is_excluded(self, entry: "Entry") -> bool:
        here = msgspec.structs.replace(entry.item, root=entry.root, path=entry.path, project=entry.project)
        return self._excluded.covers_item(here)

    def _has_place(self, entry: "Entry", origin: "Origin") -> bool:
        return entry.has_scratch_project or (is_folder(entry.project) and self._unplaced(entry, origin) is None)

    def _unplaced(self, entry: "Entry", origin: "Origin") -> list[str] | None:
        from restore.paths.repositories import repository_places

        return repository_places(self._planning, origin.store).unplaced(origin, entry.item.project or "")

    def _note(self, entry: "Entry", origin: "Origin", is_excluded: bool) -> None:
        from restore.paths.projects import waiting_for

        old, new = entry.item.project or "", entry.project or ""
        if (origin.machine, old) not in self.waiting:
            clones, project = self._unplaced(entry, origin), waiting_for(origin, old, new)
            if clones is None:  # its repository, if it has one, is here, and only this folder is not
                project = Waiting(old, new, None)
            elif clones:
                project = Waiting(project.recorded, project.path, None, tuple(clones))
            self.waiting[origin.machine, old] = WaitingProject(origin.machine, old, project, is_excluded, new)


def _would_plant_a_folder(entry: "Entry") -> bool:
    """Whether it lies in a folder that is named after a project which even its own machine does not know."""
    from restore.fixes import fixes_of

    folder = fixes_of(entry).folder
    name = folder.find(entry.path) if folder and entry.is_foreign else None
    if not name:
        return False
    return not os.path.isdir(os.path.join(entry.root, entry.path[: entry.path.index(name) + len(name)]))


class _Outlook:
    """What could end a wait: a folder, a clone, or any machine's mapping. Every sync asks, so git is never started."""

    def __init__(self, context: Context, store: Store, search: Sequence[str] = ()) -> None:
        self._context, self._search, self._known = context, search, KnownProjects.load(context, store)

    def of(self, waiting: WaitingProject) -> str:
        known = self._known
        mapped = [twin for twin in known.mapped_here(waiting.machine, waiting.recorded) if is_folder(twin.path)]
        clones = []
        if recorded := known.clone_around(waiting.machine, waiting.recorded):
            name = _name_of(recorded.remote)
            clones = [(top, remote) for top, remote in self._clones if not name or _name_of(remote) in (None, name)]
        return digest_of(ascii((is_folder(waiting.folder), mapped, clones)).encode())

    @cached_property
    def _clones(self) -> list[tuple[str, str | None]]:
        starts = search_folders(self._context, self._search)
        tops = sorted({*cached_clones(self._context, starts), *self._known.recorded_clones()})
        return [(top, read_clone(top).remote) for top in tops]


def _name_of(remote: str | None) -> str | None:
    return remote and folder_name(address_of(remote))
