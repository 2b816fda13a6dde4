"""What becomes of each memory or instruction file of which another machine has a copy."""

import os
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import NamedTuple

from backup.arrivals import Arrival, Arrivals
from backup.paths import is_folder
from backup.projects import repository_top
from backup.repositories import Repository
from backup.store import Store, tombstones
from backup.store.git import GitError
from restore.entry import Entry, PlanContext, grouped
from restore.files.content import of_bytes
from restore.files.decide import FileTask, signature
from restore.fixes import fixes_of
from restore.memories.ancestry import EditGraph, StoredCopy, TextVersion
from restore.memories.own import OwnMemories, OwnSide, Presence
from restore.memories.reconcile import Reconciler
from restore.paths.destinations import check_path, place_to_write
from restore.records import ITEM_ERRORS, Action, Cause, Reason, reason_for


class TheirVersion(NamedTuple):
    entry: Entry
    version: TextVersion

    @property
    def machine(self) -> str:
        return self.entry.origin.header.label if self.entry.origin else ""


@dataclass(slots=True, eq=False)
class MemoryTask(FileTask):
    copies: Sequence[Entry] = ()  # more than one machine's, and more than one file's where links share a target
    own: OwnSide | None = None
    reconciler: Reconciler | None = None
    result: TextVersion | None = None
    conflicts: list[TheirVersion] = field(default_factory=list)
    losses: list[Reason] = field(default_factory=list)  # wipes and stumps, here or elsewhere, which do not spread
    is_news: bool = False  # its text stays, but no snapshot says yet that it stands for the others' edits too

    def replace_with(self, version: TextVersion, *, is_same: bool) -> None:
        """Have the file hold a text that the user chose, whatever was planned."""
        self.result, self.content, self.mtime_ns = version, of_bytes(version.read()), time.time_ns()
        self.action, self.reason = Action.SAME if is_same else Action.REPLACE, None
        self.conflicts, self.is_news = [], True
        try:
            self.place = "" if is_same else place_to_write(self.entry)
        except ITEM_ERRORS as error:
            self.action, self.reason = Action.FAIL, reason_for(error)

    def note_arrival(self) -> None:
        """Tell the next backup which version the file now is."""
        known = self.own.version if self.own and self.own.has_file else None
        if self.result and (self.action.changes or (known and known.lineage != self.result.lineage)):
            arrivals = Arrivals(self.entry.planning.context)
            for location in {self.entry.location, *filter(os.path.exists, (one.location for one in self.copies))}:
                arrivals.note(location, Arrival(self.result.lineage), urgent=self.is_news)


def with_mapped_paths(entries: Sequence[Entry]) -> Iterator[Entry]:
    """The copies of texts in which a path is mapped. A merge of lines would carry one machine's path to the others."""
    for copies in grouped((entry for entry in entries if entry.item.kind.is_text), lambda entry: entry.location):
        yield from copies if _has_paths(copies) else ()


def _has_paths(copies: Sequence[Entry]) -> bool:
    contents = ((entry, entry.raw()) for entry in copies)
    return any(fixes_of(entry).content(entry, raw) is not raw for entry, raw in contents)


class MemoryPlanner:
    """`store` is this machine's own, if it has one."""

    def __init__(self, planning: PlanContext, store: Store | None) -> None:
        self._planning, self._syncing = planning, planning.request.syncing
        self._own = OwnMemories(planning.context, store)
        forgotten = tombstones.of_store(store, store.tips().values()) if store else tombstones.Tombstones()
        self._forgotten = forgotten.contents()
        self._repository = cache(Repository)

    def groups(self, entries: Sequence[Entry]) -> Iterator[list[Entry]]:
        """The copies of each file that these rules can decide on. Links with one target count as one file."""
        texts = (entry for entry in entries if entry.item.kind.is_text and "\0" not in entry.location)
        for copies in grouped(texts, lambda entry: os.path.realpath(entry.location)):
            is_plain_text = all(entry.stored.text if entry.stored else not entry.moved for entry in copies)
            has_place = all(is_folder(entry.root) for entry in copies if _is_in_project(entry))
            if is_plain_text and has_place and any(entry.is_foreign for entry in copies) and not _has_paths(copies):
                yield copies

    def is_left_to_git(self, copies: Sequence[Entry]) -> bool:
        """A file that is planted where git is about to put one would stop the next pull."""
        first = next(filter(_is_in_project, copies), None)
        if not first or not (top := repository_top(first.root, str(self._planning.context.home))):
            return False
        theirs = [entry.item for entry in copies if entry.is_foreign and not entry.item.gone]
        if any(item.tracked for item in theirs) or self._repository(top).tracks(first.location):
            return True
        # An earlier release did not record what git tracks.
        is_unknown = not all(item.lineage for item in theirs) and not os.path.lexists(first.location)
        return is_unknown and self._repository(top).ever_tracked(first.location)

    def task(self, copies: Sequence[Entry]) -> MemoryTask:
        stored = [entry for entry in copies if entry.origin]
        first = min(stored, key=lambda one: (os.path.islink(one.location), not one.is_foreign, -one.item.mtime_ns))
        task = MemoryTask(first, of_bytes(b""), Action.SAME, None, copies=stored)
        try:
            check_path(first.path)
            task.seen = signature(first.location)
            # A link that leads nowhere may be a disk that is unplugged.
            if self._syncing and not task.seen and (link := _dangling_link_above(first.location)):
                task.action, task.reason = Action.WAIT, Reason(Cause.LINK_BROKEN, (link, os.path.realpath(link)))
            else:
                self._decide(task)
            if task.action.changes:
                task.place = place_to_write(task.entry)
        except ITEM_ERRORS as error:
            task.action, task.reason = Action.FAIL, reason_for(error)
        except GitError as error:  # such as on damage in the history of this one file
            task.action, task.reason = Action.FAIL, Reason.error(error.message)
        return task

    def _decide(self, task: MemoryTask) -> None:
        own = task.own = self._own.side(task.entry.location)
        if own.presence is Presence.UNSAVED_LOSS and self._syncing:
            return
        histories = [_copy_of(entry) for entry in task.copies if self._is_another_copy(entry, own)]
        graph = EditGraph([*histories, *filter(None, [own.copy])])
        reconciler = task.reconciler = Reconciler(_copy_of(task.entry).store.git, graph)
        theirs = list(self._their_versions(task, own))
        # A restore brings back what was lost here. A sync cannot know that the user wants that.
        counts = own.has_file or own.presence is Presence.DELETED or (own.presence is Presence.WIPED and self._syncing)
        mine = own.version if counts else None
        versions = [one.version for one in theirs]
        if own.presence is Presence.CUT:
            newest = reconciler.newest(versions)
            task.conflicts = [one for one in theirs if one.version in newest and not one.version.is_deletion]
            if own.version and any(one.version.content == own.version.content for one in task.conflicts):
                task.conflicts = []  # another machine's user has chosen the same text
            if task.conflicts:
                task.action, task.reason = Action.KEEP, Reason(Cause.CUT_HERE)
            return
        if not (start := mine or next(iter(reconciler.newest(versions)), None)):
            return
        if mine and own.has_file:
            start = reconciler.after_former(mine, [one.version for one in theirs if _is_former_self(one.entry)])
        result, conflicts = reconciler.reconcile(start, versions)
        if conflicts and mine and not own.has_file:  # a text that was lost here is not worth a conflict
            mine, (result, conflicts) = None, reconciler.reconcile(conflicts[0], versions)
        task.conflicts = [one for one in theirs if one.version in conflicts]
        task.result, task.is_news = result, result is not mine and result not in versions
        self._choose_action(task, own, mine, next((one.entry for one in theirs if one.version is result), None))

    def _choose_action(self, task: MemoryTask, own: OwnSide, mine: TextVersion | None, source: Entry | None) -> None:
        result = task.result
        assert result
        if task.conflicts:
            task.action, task.reason = Action.KEEP, Reason(Cause.CONFLICT, (machines_of(task.conflicts),))
        if result.is_deletion:
            if own.has_file and task.seen and any(os.path.islink(entry.location) for entry in task.copies):
                task.action, task.reason, task.result = Action.KEEP, Reason(Cause.LINK_NOT_DELETED), None
            elif own.has_file and task.seen:
                task.action, task.only_removes = Action.DELETE, True
                task.leftovers = [(task.entry.location, task.seen)]
        elif not mine or result.content != mine.content:
            task.content = of_bytes(result.read())
            task.action = Action.WRITE if not own.has_file else Action.REPLACE if source else Action.MERGE
            task.mtime_ns, task.reason = source.item.mtime_ns if source else time.time_ns(), None
            task.entry = source if source and source.location == task.entry.location else task.entry
        elif own.presence is Presence.WIPED:
            task.losses.append(Reason(Cause.WIPED_HERE))

    def _their_versions(self, task: MemoryTask, own: OwnSide) -> Iterator[TheirVersion]:
        """Newest first, which decides between texts that conflict where this machine has none."""
        # A machine that replaces the only one to have the file gets it as that one left it, cut or not.
        homes = {(entry.origin.header.label, entry.origin.header.home) for entry in task.copies if entry.origin}
        is_replacement = not self._syncing and not own.has_file and len(homes) == 1
        for entry in sorted(task.copies, key=lambda entry: -entry.item.mtime_ns):
            if not self._is_another_copy(entry, own):
                continue
            copy, item = _copy_of(entry), entry.item
            version: TextVersion | None = copy.version()
            if item.gone and not item.gone.wipe:
                version = version if version and version.is_deletion else None
            elif item.shrunk and not is_replacement:
                version = copy.before_cut()
            if own.has_file and entry.is_foreign and entry.origin and (cause := _loss_of(entry)):
                task.losses.append(Reason(cause, (entry.origin.header.label,)))
            if version and version.content not in self._forgotten:
                yield TheirVersion(entry, version)

    def _is_another_copy(self, entry: Entry, own: OwnSide) -> bool:
        """A restore of what is missing here may take this machine's own copy, too."""
        is_own = not entry.is_foreign and own.copy and entry.stored and entry.stored.folder == own.copy.stored.folder
        return not is_own or (not self._syncing and not own.has_file)


def machines_of(versions: Sequence[TheirVersion]) -> str:
    return " and ".join(sorted({one.machine for one in versions}))


def _copy_of(entry: Entry) -> StoredCopy:
    assert entry.origin and entry.stored
    return StoredCopy(entry.origin.store, entry.origin.snapshot.commit, entry.stored)


def _loss_of(entry: Entry) -> Cause | None:
    if gone := entry.item.gone:
        return Cause.WIPED_ELSEWHERE if gone.wipe and not _is_in_project(entry) else None
    return Cause.CUT_ELSEWHERE if entry.item.shrunk else None


def _is_former_self(entry: Entry) -> bool:
    return entry.origin is not None and entry.origin.is_former_self


def _is_in_project(entry: Entry) -> bool:
    root = entry.source.root(entry.item.slot)
    return root is not None and root.in_projects


def _dangling_link_above(path: str) -> str | None:
    while not os.path.lexists(path) and path != os.path.dirname(path):
        path = os.path.dirname(path)
    return None if os.path.exists(path) else path
