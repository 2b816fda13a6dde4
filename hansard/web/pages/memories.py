"""Memories and instructions, by scope."""

import hashlib
from itertools import groupby
from sqlite3 import Connection
from typing import NamedTuple

from starlette.responses import Response

from backup.context import Context
from backup.errors import UsageError
from backup.identity.known import KnownProjects
from backup.paths import joined
from backup.projects import folder_name
from backup.snapshots import Machine, machines, named_machine
from backup.store import DamagedStore, Store
from hansard.web.rendering import Refusal
from hansard.web.state import AppState
from hansard.web.visit import Visit
from memory import versions
from memory.index import memories as indexed
from memory.index.filters import Filter, storable
from memory.index.records import Snippet
from memory.index.search import Ranking

PAGE = 100
_OPENING = 120
STATES = {"": "All", "cut": "Cut", "deleted": "Deleted"}


class MemoryRow(NamedTuple):
    key: str
    source: str
    kind: str
    location: str
    scope: str
    project: str | None
    gone: bool
    updated: float | None
    text: str  # the latest, redacted
    stored: versions.StoredMemory | None  # None for one that an agent keeps in its database, which has no versions

    @property
    def is_cut(self) -> bool:
        return bool(self.stored and self.stored.item.shrunk)

    def is_in(self, state: str) -> bool:
        return {"cut": self.is_cut, "deleted": self.gone}.get(state, True)

    def is_named(self, words: str) -> bool:
        """Whether the words are part of its file's name or, if they have a slash, of its path."""
        typed, path = (text.replace("\\", "/").casefold() for text in (words.removeprefix("~"), self.location))
        return typed in (path if "/" in typed else folder_name(path))

    @property
    def opening(self) -> str:
        body = self.text[:2000].split("\n---\n", 1)[-1] if self.text.startswith("---\n") else self.text[:2000]
        lines = (line.lstrip("#-*> \t").replace("**", "").replace("`", "").strip() for line in body.split("\n"))
        text = " · ".join(filter(None, lines))
        return text if len(text) <= _OPENING else f"{text[:_OPENING].rstrip()}…"


class MemoryGroup(NamedTuple):
    machine: Machine | None
    machines: list[Machine]
    entries: dict[str, MemoryRow]  # global ones first, then each project's
    damage: list[DamagedStore]


def show(visit: Visit) -> Response:
    words, state = visit.words(), visit.text("state")
    if state not in STATES:
        raise UsageError(f"`state` must be cut or deleted, and is `{state[:40]}`")
    snippets: dict[tuple[str, str], Snippet] = {}
    with visit.index() as db:
        group = group_of(visit.app_state, visit.context, db, visit.text("machine") or None)
        entries = list(group.entries.values())
        if words and group.machine:
            for hit in Ranking(db, words, Filter(machine=group.machine.id), places=("memories",)).hits(0, PAGE):
                if hit.memory:
                    snippets[hit.memory.source, joined(hit.memory.root, hit.memory.path)] = hit.snippet
            entries = [
                one for one in entries if (one.source, storable(one.location)) in snippets or one.is_named(words)
            ]
    states = [(name, label, sum(entry.is_in(name) for entry in entries)) for name, label in STATES.items()]
    entries = [entry for entry in entries if entry.is_in(state)]
    paging = visit.paging(PAGE, len(entries))
    rows = [(one, snippets.get((one.source, storable(one.location)))) for one in entries[paging.start : paging.end]]
    scopes = [(*scope, list(members)) for scope, members in groupby(rows, lambda row: (row[0].scope, row[0].project))]
    return visit.page(
        "memories.html", listing=group, scopes=scopes, paging=paging, words=words, state=state, states=states
    )


def entry_of(visit: Visit) -> tuple[MemoryGroup, MemoryRow]:
    """The memory that the address names."""
    with visit.index() as db:
        group = group_of(visit.app_state, visit.context, db, visit.path["machine"])
    if entry := group.entries.get(visit.path["key"]):
        return group, entry
    raise Refusal(404, "The store has no such memory", "All that it has are listed under Memories.")


def group_of(app_state: AppState, context: Context, db: Connection, name: str | None) -> MemoryGroup:
    """One machine's memories: by default this one's, or else those of the one that was backed up last."""
    with Store.open(context.store_path) as store:
        damage: list[DamagedStore] = []
        if not (among := machines(context, store, damage.append)):
            return MemoryGroup(None, [], {}, damage)
        machine = named_machine(among, name) if name else among[0]
        entries, unread = app_state.of_index(
            db, f"memories {machine.id}", machine, lambda: _entries(context, db, store, machine)
        )
    return MemoryGroup(machine, among, entries, damage + unread)


def _entries(
    context: Context, db: Connection, store: Store, machine: Machine
) -> tuple[dict[str, MemoryRow], list[DamagedStore]]:
    projects = KnownProjects.load(context, store)
    texts = {
        (one.source, joined(one.root, one.path)): one for one in indexed.list_memories(db, Filter(machine=machine.id))
    }
    entries: list[MemoryRow] = []
    damage: list[DamagedStore] = []
    for memory in versions.list_memories(store, machine, on_damage=damage.append):
        item, key = memory.item, memory.stored.folder.rpartition("-")[2]
        latest = texts.pop((item.source, storable(item.location)), None)
        project = projects.folder_here(machine.id, item.project)
        about = item.source, item.kind, item.location, item.scope, project, item.gone is not None
        entries.append(MemoryRow(key, *about, item.mtime_ns / 1e9, latest.text if latest else "", memory))
    for (source, location), one in texts.items():
        key, scope = (
            hashlib.sha256(f"{source} {location}".encode()).hexdigest()[:16],
            "project" if one.project else "global",
        )
        entries.append(
            MemoryRow(key, source, one.kind, location, scope, one.project_here, one.gone, one.updated, one.text, None)
        )
    entries.sort(key=lambda entry: (entry.scope, entry.project or "", entry.location))
    return {entry.key: entry for entry in entries}, damage
