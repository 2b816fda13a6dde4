"""Choosing the conversations to offload, and finding the reason to leave each one that has to stay."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property

from backup.agents.declaration import Source
from backup.agents.running import RunningAgents
from backup.capture.wipes import WipeRule
from backup.context import Context
from backup.errors import message_of
from backup.fork_ids import fork_family
from backup.sources import enabled_sources
from backup.store import ROWS, Kind, Store, StoredItem
from restore.entry import grouped
from restore.fixes import fixes_for, matches
from restore.offload.on_disk import AgentDisk, FileNames
from restore.offload.records import Activity, Candidate, Key, OffloadRequest, WhyLeft, going


def plan_offload(
    context: Context, store: Store, tip: str, request: OffloadRequest, activity: Mapping[Key, Activity]
) -> list[Candidate]:
    """The conversations that were asked for, oldest first. `activity` is at least as new as the snapshot `tip`."""
    items = list(store.items(tip))
    names, running, sources = FileNames(one.item for one in items), RunningAgents(), enabled_sources(context)
    candidates: list[Candidate] = []
    for stored in grouped(items, lambda one: one.item.source):
        id = stored[0].item.source
        if id in sources and (not request.sources or id in request.sources):
            known = {key[1]: one for key, one in activity.items() if key[0] == id}
            candidates += _AgentPlanner(context, sources[id], stored, known, names).candidates(request)
    for one in going(candidates):
        leave_if_open(one, running)
    leave_needed(candidates)
    return sorted(candidates, key=lambda one: (one.last_active, one.key))


def leave_if_open(candidate: Candidate, running: RunningAgents) -> None:
    for own in grouped((stored.item for stored in candidate.files), lambda item: (item.root, item.conversation)):
        first, files = own[0], [item.location for item in own]
        if running.has_open(candidate.source, first.conversation, root=first.root, files=files, project=first.project):
            candidate.leave(WhyLeft.OPEN)


def leave_needed(candidates: Sequence[Candidate]) -> None:
    """Leave each that is needed by a conversation which stays. It may in turn need another."""
    while True:
        keys = {one.key for one in going(candidates)}
        needed = [
            (one, fork)
            for one in going(candidates)
            for fork in sorted(one.needed_by)
            if (one.source.id, fork) not in keys
        ]
        if not needed:
            return
        for one, fork in needed:
            one.leave(WhyLeft.NEEDED_BY_FORK, fork)


class _AgentPlanner:
    def __init__(
        self,
        context: Context,
        source: Source,
        stored: Sequence[StoredItem],
        activity: Mapping[str, Activity],
        names: FileNames,
    ) -> None:
        self._context, self._source, self._stored, self._names = context, source, stored, names
        self._activity, self._fixes = activity, fixes_for(source.id)
        self._is_transcript = WipeRule(source).is_transcript
        # The sides of a conversation that went on on two machines may share one id here, so the later side counts.
        self._updated: defaultdict[str, float] = defaultdict(float)
        for id, one in activity.items():
            family = fork_family(self._top(id))
            self._updated[family] = max(self._updated[family], one.updated or 0)

    def candidates(self, request: OffloadRequest) -> Iterator[Candidate]:
        labelled = (one for one in self._stored if one.item.conversation and not one.item.kind.is_text)
        for stored in grouped(labelled, lambda one: self._top(one.item.conversation or "")):
            if (candidate := self._candidate(stored)) and _is_wanted(candidate, request):
                if _has_rows(stored) and not self._fixes.hides_rows_without_files:
                    candidate.leave(WhyLeft.IN_DATABASE)
                elif self._fixes.can_offload:
                    self._look_at_files(candidate)
                else:
                    candidate.leave(WhyLeft.NOT_KNOWN_SAFE)
                if candidate.files or candidate.why_left:
                    yield candidate

    def _top(self, id: str) -> str:
        """The conversation that a subagent's work belongs to."""
        seen = {id}
        while (parent := self._activity.get(id, Activity()).subagent_of) and parent not in seen:
            seen.add(id := parent)
        return id

    def _candidate(self, stored: Sequence[StoredItem]) -> Candidate | None:
        """None for what the agent no longer has, and for side files that belong to no transcript."""
        id, live = self._top(stored[0].item.conversation or ""), [one for one in stored if not one.item.gone]
        files = [one for one in live if one.item.kind == Kind.HISTORY]
        files.sort(key=lambda one: self._rank(id, one))
        # An offload that was interrupted has taken the transcript, and has the rest still to take.
        had = (one.item for one in stored if not one.item.part and (not one.item.gone or one.item.gone.offloaded))
        has_files = bool(files) and any(self._is_transcript(item.path) for item in had)
        is_listed = id in self._activity and not self._fixes.hides_rows_without_files
        if not has_files and not (is_listed and _has_rows(stored)):
            return None
        undated = (one.item for one in live if not self._activity.get(one.item.conversation or "", Activity()).updated)
        last = max([self._updated[fork_family(id)], *(item.mtime_ns / 1e9 for item in undated)])
        project = next((one.item.project for one in (*files, *live) if one.item.project), None)
        return Candidate(self._source, id, self._activity.get(id, Activity()).title, project, last, files)

    def _rank(self, id: str, stored: StoredItem) -> tuple[bool, bool, int, str]:
        item = stored.item
        return item.conversation != id, not self._is_transcript(item.path), item.path.count("/"), item.path

    def _look_at_files(self, candidate: Candidate) -> None:
        disk, members = self._disk, self._members.get(candidate.id, [])
        files = [file for id in members for file in disk.files[id]]
        here = {file.stored.folder for file in files if file.stored}
        candidate.files = [one for one in candidate.files if one.folder in here]
        if not self._fixes.hides_rows_without_files and any(disk.has_rows(one.item) for one in candidate.files):
            candidate.leave(WhyLeft.IN_DATABASE)
        for file in files:
            try:
                if obstacle := disk.obstacle(file):
                    candidate.leave(obstacle, file.location)
            except OSError as error:
                candidate.leave(WhyLeft.ERROR, message_of(error))
        if files and disk.doubt:
            candidate.leave(WhyLeft.ERROR, disk.doubt)
        forks = {fork for id in members for fork in disk.needed_by[id]}
        if any(matches(self._fixes.read_by_forks, file.path) for file in files):
            forks.update(fork for id in members for fork in self._forks_here[id])
        candidate.needed_by = set(map(self._top, forks)) - {candidate.id}

    @cached_property
    def _disk(self) -> AgentDisk:
        return AgentDisk(self._context, self._source, self._stored, self._names)

    @cached_property
    def _members(self) -> dict[str, list[str]]:
        """By conversation, its own id and its subagents', as far as they have files."""
        return {self._top(ids[0]): ids for ids in grouped(self._disk.files, self._top)}

    @cached_property
    def _forks_here(self) -> defaultdict[str, list[str]]:
        """By conversation, those of its forks, and of their forks, that the agent still has."""
        forks = defaultdict(list)
        for id in self._members:
            seen, original = {id}, id
            while (original := self._activity.get(original, Activity()).fork_of or id) not in seen:
                seen.add(original)
                forks[original].append(id)
        return forks


def _has_rows(stored: Sequence[StoredItem]) -> bool:
    return any(one.item.part == ROWS and not one.item.gone for one in stored)


def _is_wanted(candidate: Candidate, request: OffloadRequest) -> bool:
    return (
        (request.before is None or candidate.last_active < request.before)
        and (request.project is None or request.project.matches(candidate.project))
        and (not request.conversations or candidate.key in request.conversations)
    )
