"""What the agents have lost and the store still has: wipes, and memories that were cut or deleted.

The store's marks say what a backup saw. The disk has the last word, so a wipe shows before the next backup, and stops
showing as soon as the files are back.
"""

import os
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cache, cached_property
from posixpath import basename

from backup.agents.declaration import Database, Source
from backup.agents.roots import is_present
from backup.capture.memories import MemoryRecorder
from backup.capture.wipes import WipeRule, holds_nothing, is_most, wiped_databases, wiped_in_project
from backup.context import Context
from backup.files import load_state, save_state
from backup.offloaded import offloaded_conversations
from backup.snapshots import Machine
from backup.sources import enabled_sources
from backup.status import evidence
from backup.status.findings import Finding, FindingKind
from backup.status.live_roots import LiveRoots
from backup.status.watched_file import watching
from backup.store import ROWS, SCHEMA, Item, Kind
from backup.store.layout import folder_of


def check_losses(
    context: Context, machine: Machine | None, items: Iterable[Item], only: Collection[str] | None = None
) -> list[Finding]:
    """Look at each source that is turned on, or at `only` some, and record what is found."""
    by_source: defaultdict[str, list[Item]] = defaultdict(list)
    for item in items:
        by_source[item.source].append(item)
    notes = context.state_dir / "moved.json"
    # A file that moved can be recognised only until it is next changed, so that is remembered.
    moved_before = set(load_state(notes, list[str]) or ())
    moved, findings = set(moved_before), []
    for id, source in enabled_sources(context).items():
        if only is not None and id not in only:
            continue
        offloaded = offloaded_conversations(by_source[id])
        held = [item for item in by_source[id] if (id, item.conversation) not in offloaded]
        losses = _SourceLosses(context, machine, source, held, moved).findings() if machine and held else ()
        findings += evidence.record(context, f"losses-{id}", losses)
    if moved != moved_before:
        with suppress(OSError):
            save_state(notes, sorted(moved))
    return findings


class _SourceLosses:
    def __init__(
        self, context: Context, machine: Machine, source: Source, items: Sequence[Item], moved: set[str]
    ) -> None:
        self._machine, self._source, self._items, self._moved = machine, source, items, moved
        self._rule, self._live = WipeRule(source), LiveRoots(context, source, items)
        self._memories = MemoryRecorder(context, None)
        # Projects are deleted all the time, and their instructions come and go with their branches.
        self._projects = {root.path for root in machine.header.roots if root.place == "project"}
        self._is_deleted_project = cache(holds_nothing)

    def findings(self) -> Iterator[Finding]:
        wiped = [item for item in self._wiped() if self._is_lost(item)]
        if mattering := list(filter(self._matters, wiped)):
            yield self._wipe(wiped, mattering)
        in_wipe = {item.location for item in wiped}
        for item in self._items:
            if item.kind.is_text and (item.shrunk or item.location not in in_wipe):
                yield from self._of_text(item)

    def _wipe(self, wiped: Sequence[Item], mattering: Sequence[Item]) -> Finding:
        marks = [item.gone for item in wiped if item.gone]
        last = max(marks, key=lambda gone: gone.last_snapshot) if len(marks) == len(wiped) else None
        snapshot = last.last_snapshot if last else self._machine.tip.number
        facts = {
            "noticed": last.since.isoformat() if last else None,
            "only_memories": all(item.kind.is_text for item in mattering),
            **watching(mattering[0].location),
        }
        return Finding(FindingKind.WIPED, self._source.id, facts=facts, extent=len(wiped), episode=snapshot)

    def _of_text(self, item: Item) -> Iterator[Finding]:
        is_there = self._live.has_file(item)
        if not is_there and item.root in self._projects and not is_present(item.root):
            return
        is_deleted = not is_there and self._is_lost(item)
        facts: dict[str, object] = {"machine": self._machine.id, "folder": folder_of(item), **watching(item.location)}
        if (shrunk := item.shrunk) and (is_deleted or (is_there and _size_of(item) * 2 < shrunk.size)):
            facts |= {"deleted": is_deleted, "size": item.size, "had": shrunk.size, "version": shrunk.version}
            yield Finding(FindingKind.SHRUNK, item.source, item.location, facts, int(is_deleted), shrunk.last_snapshot)
        elif is_deleted:
            snapshot = item.gone.last_snapshot if item.gone else self._machine.tip.number
            yield Finding(FindingKind.DELETED, item.source, item.location, facts, episode=snapshot)

    def _wiped(self) -> Iterator[Item]:
        """Those that a backup has marked so, and those that the next one would."""
        by_root: defaultdict[str, list[Item]] = defaultdict(list)
        for item in self._items:
            if item.root in self._projects and (item.kind.is_text or self._is_deleted_project(item.root)):
                continue
            if not item.gone and not self._was_taken_away(item):
                by_root[item.root].append(item)
            elif item.gone and item.gone.wipe:
                yield item
        for root, had in by_root.items():
            if not is_present(root):
                yield from (item for item in had if not self._live.has_file(item))
                continue
            lost = [item for item in had if not self._live.has_file(item)]
            if root in self._projects:
                yield from wiped_in_project(lost)
            elif lost:
                yield from self._rule.wiped_files(had, lost, self._live.arrived_in(root))
                yield from wiped_databases(had, lost)
            yield from self._wiped_rows(had)

    def _was_taken_away(self, item: Item) -> bool:
        """What a sync or an undo removed is no part of a wipe."""
        return item.kind.is_text and not self._live.has_file(item) and self._memories.was_removed(item.location)

    def _wiped_rows(self, had: Sequence[Item]) -> Iterator[Item]:
        """Those of databases that are there, and have been emptied or made anew."""
        by_database: defaultdict[str, list[Item]] = defaultdict(list)
        for item in had:
            if item.part == ROWS and self._live.has_file(item):
                by_database[item.location].append(item)
        for location, rows in by_database.items():
            if not self._live.has_changed(location, self._machine.tip.time):
                continue
            declared = self._rule.rule_for(rows[0].path)
            if isinstance(declared, Database) and not declared.conversation:
                lost = [item for item in rows if not self._live.has_rows(location, declared, item)]
                yield from lost if is_most(len(lost), len(rows), at_least=2) else ()

    def _is_lost(self, item: Item) -> bool:
        """Whether the agent has it neither in its place nor in another."""
        key = f"{item.label} {item.gone.last_snapshot}" if item.gone else None
        if key in self._moved:
            return False
        if item.kind == Kind.TABLE:
            return not self._is_in_some_database(item)
        if self._live.has_file(item):
            return False
        has_moved = self._has_moved(item)
        if has_moved and key:
            self._moved.add(key)
        return not has_moved

    def _has_moved(self, item: Item) -> bool:
        if item.kind.is_text:
            # A memory has no id, but a move keeps its name and its time. A restore may also rewrite paths in it.
            sizes = self._live.sizes_by_name_and_time.get((basename(item.path), item.mtime_ns), ())
            return item.size in sizes or bool(sizes and item.gone and item.gone.wipe)
        if item.root in self._projects:
            return False
        if not item.conversation:
            return basename(item.path) in self._live.arrived_names
        if item.conversation in self._conversations_with_transcripts:
            return True
        if item.conversation in item.path:
            return item.conversation in self._arrived_transcripts
        return basename(item.path) in self._live.arrived_names

    @cached_property
    def _conversations_with_transcripts(self) -> set[str | None]:
        files = (item for item in self._items if item.kind == Kind.HISTORY and self._live.has_file(item))
        return {item.conversation for item in files if item.conversation and self._rule.is_transcript(item.path)}

    @cached_property
    def _has_one_file(self) -> bool:
        return len({item.path for item in self._items}) == 1

    @cached_property
    def _arrived_transcripts(self) -> str:
        return "\n".join(filter(self._rule.is_transcript, (one.path for one in self._live.arrived)))

    def _is_in_some_database(self, item: Item) -> bool:
        """An agent may carry its rows over to a database with another name, such as that of the next version."""
        declared = self._rule.rule_for(item.path)
        if not isinstance(declared, Database):
            return self._live.has_file(item)
        if item.root in self._projects:  # another project's database is no substitute
            databases = [item.location] if self._live.has_file(item) else []
        else:
            databases = self._live.databases(declared)
        if declared.conversation:
            return self._live.has_file(item) or any((item.conversation or "\0") in path for path in databases)
        if item.part != ROWS:
            return bool(databases)
        return any(self._live.has_rows(path, declared, item) for path in databases)

    def _matters(self, item: Item) -> bool:
        """Side files are counted in a wipe. By themselves they are none, since a restore may rightly leave some out."""
        if item.kind == Kind.TABLE:
            declared = self._rule.rule_for(item.path)
            restorable = isinstance(declared, Database) and any(table.restored for table in declared.tables)
            return item.part != SCHEMA and (restorable or self._has_one_file)
        return item.kind.is_text or self._rule.is_transcript(item.path)


def _size_of(item: Item) -> int:
    try:
        return os.path.getsize(item.location)
    except OSError:
        return item.size
