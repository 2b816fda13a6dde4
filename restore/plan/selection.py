"""What a restore is about: the machines and snapshots that it reads, and the entries that it takes from them."""

import os
import posixpath
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress

from msgspec.structs import replace

from backup.agents.declaration import Files
from backup.errors import HansardError, Remedy, UsageError
from backup.identity.known import KnownProjects
from backup.offloaded import offloaded_conversations
from backup.projects import ProjectFilter
from backup.snapshots import Machine, machines, named_machine, snapshot_at
from backup.store import ROWS, SCHEMA, SHARED, DamagedStore, Store
from restore.entry import Entry, Origin, PlanContext, grouped
from restore.fixes import fixes_of, matches
from restore.paths.repositories import repository_places
from restore.records import Criterion, Failure, Reason, RestoreRequest, reason_for


def choose_origins(planning: PlanContext, store: Store, also: Collection[str]) -> tuple[list[Origin], list[Machine]]:
    """The origins to read, newest first, and the other machines. `also` names some to read beside this one."""
    request, problems = planning.request, planning.problems

    def note(error: DamagedStore) -> None:
        problems.append(Failure("", error.damage.where, reason_for(error)))

    everyone = machines(planning.context, store, note)
    unreadable = Reason.error("this branch of the store cannot be read")
    problems += (Failure("", name, unreadable) for name in store.unreadable_refs)
    if not everyone:
        causes = (f"the store is damaged at {problem.path}: {problem.reason.facts[0]}" for problem in problems)
        cause = next(causes, f"{store.path} has no snapshot yet")
        raise HansardError(cause, "Nothing was changed.", remedy=Remedy.RESTORE_FROM_OTHER)
    if request.machine is not None:
        chosen, also = [named_machine(everyone, request.machine)], ()
    elif request.all_machines or not everyone[0].is_this:
        chosen, also = everyone, ()
    else:
        chosen = [machine for machine in everyone if machine.is_this or machine.id in also]
    others = [machine for machine in everyone if machine not in chosen or machine.id in also]
    origins = []
    for machine in chosen if request.at is None else _as_of(store, chosen, request.at):
        items = list(store.items(machine.tip.commit, sources=request.sources, on_damage=note))
        origins.append(Origin(store, machine.id, machine.tip, machine.header, not machine.is_this, items))
        origins[-1].only_arrivals = machine.id in also and not machine.is_this
    return sorted(origins, key=lambda origin: origin.snapshot.time, reverse=True), others


def with_more_conversations(
    store: Store, others: Sequence[Machine], chosen: Sequence[Origin], sources: Collection[str]
) -> tuple[Machine, ...]:
    """The machines with a conversation that the chosen ones lack."""
    known = {(stored.item.source, stored.item.conversation) for origin in chosen for stored in origin.items}

    def holds_more(machine: Machine) -> bool:
        items = (stored.item for stored in store.items(machine.tip.commit, sources=sources, on_damage=lambda _: None))
        return any(item.conversation and (item.source, item.conversation) not in known for item in items)

    return tuple(filter(holds_more, others))


def _as_of(store: Store, among: Sequence[Machine], at: str) -> list[Machine]:
    """Those that have such a snapshot."""
    found, refusals = [], []
    for machine in among:
        try:
            snapshot = snapshot_at(store, machine.tip.commit, at)
            found.append(replace(machine, tip=snapshot, header=store.header(snapshot.commit)))
        except UsageError as refusal:
            refusals.append(refusal)
    if not found:
        raise refusals[0]
    return found


Key = tuple[str, str]  # a source and a conversation


def without_superseded(entries: Sequence[Entry]) -> list[Entry]:
    """Drop what is gone only because it moved: of one machine's copies, those that it had last remain."""

    def key_of(entry: Entry) -> object:
        # A conversation may also have moved to another of its agent's roots.
        source, root, *rest = identity_of(entry)
        return entry.origin, source, None if entry.item.conversation else root, entry.has_added_tables, *rest

    def last_had(entry: Entry) -> float:
        return entry.item.gone.last_snapshot if entry.item.gone else float("inf")

    if not any(entry.item.gone for entry in entries):
        return list(entries)
    latest: defaultdict[object, float] = defaultdict(float)
    places = list(map(key_of, entries))
    for entry, key in zip(entries, places, strict=True):
        latest[key] = max(latest[key], last_had(entry))
    return [entry for entry, key in zip(entries, places, strict=True) if last_had(entry) == latest[key]]


def identity_of(entry: Entry) -> tuple[str | None, ...]:
    """Equal for the copies of one thing, wherever its agent has put it."""
    fixes = fixes_of(entry)
    path = fixes.identity(entry.item.path) if entry.item.conversation and not fixes.named_by_disk else entry.path
    return entry.source.id, entry.root, entry.item.conversation, entry.item.part, path


class AmbiguousId(UsageError):
    """The ids of several stored conversations start with what was typed."""


class Selection:
    def __init__(self, request: RestoreRequest, entries: Sequence[Entry]) -> None:
        self._request, self._entries = request, entries
        self.unmatched: list[tuple[Criterion, str]] = []
        self.deleted: list[Entry] = []  # memories and instructions that are left out because they were deleted
        self.offloaded: set[Key] = set()  # conversations that are left out because this machine offloaded them
        self._conversations: defaultdict[Key, list[Entry]] = defaultdict(list)
        for entry in entries:
            if entry.item.conversation:
                self._conversations[entry.key].append(entry)

    def chosen(self) -> list[Entry]:
        request, entries = self._request, list(self._entries)
        if request.projects:
            entries = self._in_projects(entries)
        if request.conversations:
            entries = self._of_conversations(entries)
        wanted = set(filter(self._comes_back, entries))
        if offloaded := self._offloaded(wanted):
            wanted = {entry for entry in wanted if entry.item.part or entry.key not in offloaded}
        if request.projects or request.conversations or request.skip_gone or offloaded:
            self._add_needed_conversations(wanted)
        if offloaded:
            subagents = (child for parent, child in self._offloaded_subagents() if parent in offloaded)
            self.offloaded = offloaded - {*subagents, *(one.key for one in wanted if not one.item.part)}
        if len(wanted) < len(self._entries):
            self._add_supporting_entries(wanted)
        return [entry for entry in self._entries if entry in wanted]

    def _in_projects(self, entries: Sequence[Entry]) -> list[Entry]:
        stored = next((entry for entry in entries if entry.origin), None)
        known = repository_places(stored.planning, stored.origin.store).known if stored and stored.origin else None
        by_project = grouped(entries, lambda entry: (entry.origin, entry.item.project, entry.project))
        chosen: set[Entry] = set()
        for text in self._request.projects:
            wanted = known.filter(text) if known else ProjectFilter.parse(text)
            found = [entry for group in by_project if _is_in(group[0], wanted, known) for entry in group]
            self.unmatched += [] if found else [(Criterion.PROJECT, text)]
            chosen.update(found)
        keys = {entry.key for entry in chosen if entry.item.conversation}
        return [entry for entry in entries if entry in chosen or entry.key in keys]

    def _of_conversations(self, entries: Sequence[Entry]) -> list[Entry]:
        keys: set[Key] = set()
        held: set[Entry] = set()
        for name in self._request.conversations:
            if holding := self._holding(name, entries):
                held.update(holding)
            else:
                keys.update(self._named(name))
        # Another machine may have a different conversation under a holder's label, so that label chooses nothing.
        labels = {entry.key for entry in held if entry.item.conversation} - keys
        keys = self._with_subagents((keys & {entry.key for entry in entries}) | labels) - labels
        return [entry for entry in self._entries if entry.key in keys or entry in held]

    def _holding(self, name: str, entries: Sequence[Entry]) -> list[Entry]:
        places = {(held.machine, held.folder) for held in self._request.held_in if held.conversation == name}
        found = [
            one for one in entries if one.origin and one.stored and (one.origin.machine, one.stored.folder) in places
        ]
        return [entry for entry in found if name in (entry.stored_id, entry.item.conversation)] or found

    def _named(self, name: str) -> list[Key]:
        name = name.strip().lower()
        if name and (exact := {one.key for one in self._entries if (one.stored_id or "").lower() == name}):
            return sorted(exact)
        found = [key for key in self._conversations if key[1].lower() == name]
        found = found or [key for key in self._conversations if name and key[1].lower().startswith(name)]
        if len(ids := sorted({conversation for _, conversation in found})) > 1:
            hint = f"Give more of the id: {', '.join(ids[:5])}{', ...' * (len(ids) > 5)}"
            raise AmbiguousId(f"{len(ids)} conversations start with `{name}`", hint)
        self.unmatched += [] if found else [(Criterion.CONVERSATION, name)]
        return found

    def _comes_back(self, entry: Entry) -> bool:
        item = entry.item
        if not item.gone:
            return True
        if self._request.skip_gone:
            return False
        if item.kind.is_text and not item.gone.wipe and not self._request.deleted:
            self.deleted.append(entry)
            return False
        return True

    def _offloaded(self, wanted: set[Entry]) -> set[Key]:
        """These come back only when they are named. One that has a file here is back already, or never quite went."""
        if self._request.conversations or self._request.target:
            return set()
        own = (entry.item for entry in wanted if entry.origin and not entry.is_foreign)
        keys = offloaded_conversations(own)
        files = (entry for key in keys for entry in self._conversations[key] if not entry.item.part)
        return keys - {entry.key for entry in files if os.path.lexists(entry.location)}

    def _with_subagents(self, keys: set[Key]) -> set[Key]:
        """Subagents that have an id of their own are tied to their parent by a row, or by an offload's mark."""
        near = {(entry.source.id, entry.item.project) for key in keys for entry in self._conversations[key]}
        children: defaultdict[Key, list[Key]] = defaultdict(list)
        for entry in self._entries:
            if fixes_of(entry).parents and entry.item.part == ROWS and (entry.source.id, entry.item.project) in near:
                for parent in _parents(entry):
                    children[entry.source.id, parent].append(entry.key)
        for key, child in self._offloaded_subagents():
            children[key].append(child)
        family = list(keys)
        for key in family:
            family += children.pop(key, ())
        return set(family)

    def _offloaded_subagents(self) -> Iterator[tuple[Key, Key]]:
        """Each after the conversation with which it went."""
        for entry in self._entries:
            if entry.item.gone and (parent := entry.item.gone.offloaded_with):
                yield (entry.source.id, parent), entry.key

    def _add_needed_conversations(self, wanted: set[Entry]) -> None:
        queue = list(wanted)
        for entry in queue:
            try:
                needs = () if entry.item.part else fixes_of(entry).needs(entry.item.path, entry.raw())
            except (DamagedStore, OSError):
                continue  # reported when it is restored
            more = [one for name in needs for one in self._conversations[entry.source.id, name] if one not in wanted]
            wanted.update(more)
            queue += more

    def _add_supporting_entries(self, wanted: set[Entry]) -> None:
        folders = {(entry.item.root, folder) for entry in wanted for folder in _folders_above(entry.item.path)}
        databases = {(entry.origin, entry.item.location) for entry in wanted if entry.item.part}
        talk = [entry for entry in wanted if entry.item.conversation]
        listed = {(entry.origin, entry.source.id, project) for entry in talk for project in (None, entry.item.project)}
        for entry in self._entries:
            item = entry.item
            is_back = not (item.gone and self._request.skip_gone)
            if _holds_lists(entry) and is_back and (entry.origin, entry.source.id, item.project) in listed:
                goes = True
            elif item.part in (SCHEMA, SHARED):
                goes = (entry.origin, item.location) in databases
            elif matches(fixes_of(entry).markers, item.path):
                goes = (item.root, posixpath.dirname(item.path)) in folders
            else:  # what stays where it is may still refer to something that moves
                goes = not entry.origin and not entry.moved and not item.part
            if goes:
                wanted.add(entry)


def _holds_lists(entry: Entry) -> bool:
    if entry.item.conversation:
        return False
    if isinstance(entry.rule, Files):
        return entry.rule.listing is not None
    # A database of no project that is one window's own, such as a remote folder's, lists no other's conversations.
    is_for_all = entry.item.project is not None or entry.item.path.count("/") < 2
    return is_for_all and any(table.lists for table in entry.rule.tables)


def _parents(entry: Entry) -> Iterator[str]:
    with suppress(DamagedStore):  # reported when it is restored
        for row in entry.rows():
            if isinstance(parent := row.values.get(fixes_of(entry).parents.get(row.table, "")), str):
                yield parent


def _folders_above(path: str) -> Iterator[str]:
    while path:
        yield (path := posixpath.dirname(path))


def _is_in(entry: Entry, wanted: ProjectFilter, known: KnownProjects | None) -> bool:
    """By its path here or as recorded, or by any other that its project goes by."""
    if wanted.matches(entry.project) or wanted.matches(entry.item.project):
        return True
    return bool(
        known and known.matches(wanted, entry.origin.machine if entry.origin else known.this, entry.item.project)
    )
