"""From what the user asked to forget, to the tombstones that cover it."""

import json
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from functools import cache
from typing import NamedTuple

import msgspec

from backup.errors import Remedy, UsageError
from backup.exclusions.projects import ProjectSet
from backup.exclusions.ties import found_in
from backup.forget.logs import FileRules
from backup.forget.stored_ties import Belongings, belongings_of
from backup.fork_ids import fork_family, has_agents_shape, is_fork
from backup.paths import is_absolute
from backup.store import Item, Kind, Store, StoredItem, tombstones
from backup.store.coverage import content_of
from backup.store.tombstones import COMPANION, FILE_STATE, Tombstones

Key = tuple[str, str]  # a conversation's source and id

_SHORTEST_NAME, _SHORTEST_TEXT, _LONGEST_TEXT = 16, 32, 1 << 20


class ForgetRequest(msgspec.Struct, frozen=True):
    conversations: tuple[str, ...] = ()  # ids, or their starts
    memories: tuple[str, ...] = ()  # their locations, or those of other files of no conversation
    projects: tuple[str, ...] = ()  # folders or patterns
    source: str | None = None
    before: datetime | None = None


class ConversationFacts(NamedTuple):
    """What reading a conversation tells, and its items' labels do not."""

    source: str
    id: str
    project: str | None = None
    updated: float | None = None
    parent: str | None = None
    relation: str | None = None
    parent_source: str | None = None  # needed only for a handoff


class IndexFacts(NamedTuple):
    """What the readers make of the store."""

    known: Sequence[ConversationFacts] = ()
    prompts: Callable[[Key], Iterable[str]] = lambda key: ()  # what the user wrote, without its credentials
    redacted: Callable[[str], str] = str  # any text without them
    own_ids: Mapping[Key, str] = {}  # of those whose id has a suffix, because another has the same
    # The folders of the items that a conversation was read from, and the ids of all that was read from those.
    holders: Callable[[Key], tuple[Collection[str], Sequence[str]]] = lambda key: ((), ())


class Targets(NamedTuple):
    tombstones: Tombstones
    conversations: frozenset[Key]
    spared: dict[Key, list[str]]  # asked for, but not all of these ids were
    folders: frozenset[str] = frozenset()  # of the projects


class IdCollisions:
    """Conversations that share a counted id. One tombstone covers them all, so they go together or not at all."""

    def __init__(self, own_ids: Mapping[Key, str], stored: Iterable[Key]) -> None:
        groups: defaultdict[Key, set[Key]] = defaultdict(set)
        for (source, id), own_id in own_ids.items():
            groups[source, own_id].add((source, id))
        # The rest are kept inside their parents' files, and go with those.
        self.groups = {shared: groups[shared] for shared in stored if shared in groups}

    def told_apart(self, keys: set[Key]) -> set[Key]:
        """With each shared id replaced by the ids that the user is shown."""
        return {one for key in keys for one in self.groups.get(key, [key])}

    def whole(self, keys: set[Key]) -> tuple[set[Key], dict[Key, list[str]]]:
        """Those that can go, and those that must stay, each with all the ids of its group."""
        going = set(keys)
        spared: dict[Key, list[str]] = {}
        for shared, group in self.groups.items():
            if group <= keys:
                going.add(shared)
            elif asked := group & keys or (group if shared in keys else set()):
                going -= {shared, *group}
                spared |= dict.fromkeys(sorted(asked), sorted(id for _, id in group))
        return going, spared


def choose(
    store: Store, items: Sequence[StoredItem], reading: IndexFacts, request: ForgetRequest, rules: FileRules
) -> Targets:
    """Tombstones for what the store holds now, and for nothing that is made later."""
    marks: set[str] = set()
    keys: set[Key] = set()
    known = reading.known
    going = [stored for stored in items if is_own_file(stored.item) and stored.item.location in request.memories]
    if source := request.source:
        marks.add(tombstones.of_source(source))
        going = [stored for stored in items if stored.item.source == source]
        keys |= {(one.source, one.id) for one in known if one.source == source}
    tied = Belongings(set(), set(), [], set())
    if request.projects:
        projects = ProjectSet(request.projects)
        labels = (((one.source, one.id), one.project) for one in known if one.project)
        tied = belongings_of(store, items, projects, labels, rules)
        marks |= set(map(tombstones.of_project, tied.folders or projects.folders))
        going, keys = tied.files, tied.conversations
    keys |= {(s.item.source, s.item.conversation) for s in going if s.item.conversation}
    going = [stored for stored in going if not stored.item.conversation]
    if request.before:
        limit = request.before.timestamp()
        keys |= _idle_since(items, known, limit)
        going = [s for s in items if s.item.mtime_ns < limit * 1e9 and rules.is_loose(s.item)]
    stored_keys = {(s.item.source, s.item.conversation) for s in items if s.item.conversation}
    collisions = IdCollisions(reading.own_ids, stored_keys)
    shown = collisions.told_apart(stored_keys)
    named = {key for typed in request.conversations for key in _named(typed, shown, known)}
    # A subagent that worked in another project is that project's, as it is for a backup.
    followers = [one for one in known if not (request.projects and one.project)]
    keys, spared = collisions.whole(_with_subagents(_with_forks(keys | named, stored_keys, known), followers))
    if refused := sorted(named.intersection(spared)):
        message = f"{refused[0][1]} cannot go alone, since its agent gave another the same id"
        group = spared[refused[0]]
        raise UsageError(message, "Nothing was changed.", remedy=Remedy.FORGET_TOGETHER, conversations=group)
    if request.conversations:
        going += _side_files(store, items, keys, rules)
        going += _files_of_unlabelled(keys - shown - stored_keys, named, keys, items, reading)
    marks |= {(tombstones.of_copy if source else tombstones.of_conversation)(*key) for key in keys}
    # Another machine may have made a fork that this store has not seen yet.
    marks |= {tombstones.of_forks(id) for _, id in keys if has_agents_shape(id) and not is_fork(id) and not source}
    for stored in going:
        kind = COMPANION if rules.is_companion(stored.item) else FILE_STATE
        marks.add(tombstones.of_state(kind, stored.item, content_of(store, stored)))
    logs = [stored for stored in items if stored.item.conversation is None and rules.is_log(stored.item)]
    whole, so_far = {stored.tree for stored in going}, Tombstones(marks)
    lines = tied.lines.union(*(_lines_of(store, log) for log in logs if log.tree in whole))
    marks |= {tombstones.of_line(*line) for line in lines if not so_far.cover_line(*line)}
    if not (source or request.projects):
        marks |= set(_typed_lines(store, logs, ids_in(items, known), keys, reading, pastes=bool(request.conversations)))
    return Targets(Tombstones(marks), frozenset(keys), spared, frozenset(tied.folders))


def is_own_file(item: Item) -> bool:
    """Whether it can be forgotten by its path."""
    return item.kind.is_text or not (item.conversation or item.part)


def ids_in(items: Sequence[StoredItem], known: Sequence[ConversationFacts]) -> set[str]:
    return {stored.item.conversation for stored in items if stored.item.conversation} | {one.id for one in known}


def unowned_lines(store: Store, log: StoredItem, ids: set[str]) -> Iterator[bytes]:
    """The lines of a shared log that name none of these conversations."""
    lines = (line for one in log.item.generations for line in store.stream(log, one.number))
    return (line for line in lines if line.strip() and ids.isdisjoint(tombstones.values_in(line)))


def _lines_of(store: Store, log: StoredItem) -> Iterator[tuple[str, bytes]]:
    return ((log.item.source, line) for one in log.item.generations for line in store.stream(log, one.number))


def _typed_lines(
    store: Store, logs: Sequence[StoredItem], ids: set[str], keys: set[Key], reading: IndexFacts, *, pastes: bool
) -> Iterator[str]:
    """Tombstones for lines that name no conversation, but hold a prompt of one that goes, or a paste within it."""

    @cache
    def prompts(source: str) -> set[str]:
        return {prompt.strip() for key in keys if key[0] == source for prompt in reading.prompts(key)}

    def was_typed(source: str, value: str) -> bool:
        if len(value) < _SHORTEST_NAME or is_absolute(value):
            return False
        text = reading.redacted(value).strip()
        is_long = pastes and len(value) >= _SHORTEST_TEXT
        return text in prompts(source) or (is_long and any(text in prompt for prompt in prompts(source)))

    sources = {source for source, _ in keys}
    for log in (log for log in logs if log.item.source in sources):
        for line in unowned_lines(store, log, ids):
            if any(was_typed(log.item.source, value.strip()) for value in tombstones.values_in(line, len(line))):
                yield tombstones.of_line(log.item.source, line)


def _named(typed: str, stored: set[Key], known: Sequence[ConversationFacts]) -> set[Key]:
    keys = stored | {(one.source, one.id) for one in known}
    typed = typed.strip()
    found = {key for key in keys if key[1] == typed} or {
        key for key in keys if key[1].lower().startswith(typed.lower())
    }
    if len(ids := sorted({id for _, id in found})) > 1 or not typed:
        hint = "Nothing was changed. Type more of it:"
        raise UsageError(f"`{typed}` could be any of several conversations", hint, ids[:10])
    return found


def _files_of_unlabelled(
    unlabelled: set[Key], named: set[Key], keys: set[Key], items: Sequence[StoredItem], reading: IndexFacts
) -> Iterator[StoredItem]:
    """The files of conversations whose id labels no item: a subagent's in its parent's folder, or a log of chats.

    A file goes whole or not at all, so one that also holds a conversation that stays is refused.
    """
    parents = {(one.source, one.id): one.parent for one in reading.known}
    for source, id in sorted(unlabelled):
        folders, together = reading.holders((source, id))
        staying = [s for s in items if s.folder in folders and (source, s.item.conversation) not in keys]
        if own := [stored for stored in staying if _is_named_after(stored.item, id)]:
            yield from own
        elif all(is_own_file(s.item) for s in staying) and all((source, other) in keys for other in together):
            yield from staying
        elif (source, id) in named and (source, parent := parents.get((source, id))) not in keys and staying:
            if all(is_own_file(stored.item) for stored in staying):
                message, remedy = f"{id} is in one file with other conversations", Remedy.FORGET_TOGETHER
            else:
                message = f"{id} is kept inside the files of another conversation"
                remedy = Remedy.FORGET_PARENT if parent else Remedy.FORGET_MORE_WIDELY
            raise UsageError(message, "Nothing was changed.", remedy=remedy, parent=parent, conversations=together)


def _is_named_after(item: Item, id: str) -> bool:
    return not item.part and any(name == id or name.startswith(f"{id}.") for name in item.path.split("/"))


def _idle_since(items: Sequence[StoredItem], known: Sequence[ConversationFacts], limit: float) -> set[Key]:
    """Conversations by their last message or, where they cannot be read, their files' times. Rows have no time."""
    by_file: defaultdict[Key, float] = defaultdict(float)
    for item in (stored.item for stored in items):
        if item.conversation and item.kind != Kind.TABLE:
            by_file[item.source, item.conversation] = max(by_file[item.source, item.conversation], item.mtime_ns / 1e9)
    last = by_file | {(one.source, one.id): one.updated for one in known if one.updated}
    # A subagent goes when its parent does, and a conversation's copy in another source when all its copies are old.
    parents = {(o.source, o.id): (o.source, o.parent) for o in known if o.relation == "subagent" and o.parent}
    active = {tombstones.of_conversation(*key) for key, time in last.items() if time >= limit}
    # A conversation would take its forks along, so it stays while one of those is in use.
    forked = {(source, fork_family(id)) for (source, id), time in last.items() if is_fork(id) and time >= limit}
    idle = (key for key in last if parents.get(key) not in last and tombstones.of_conversation(*key) not in active)
    return {(source, id) for source, id in idle if (source, fork_family(id)) not in forked}


def _with_forks(keys: set[Key], stored: set[Key], known: Sequence[ConversationFacts]) -> set[Key]:
    """The forks that a sync made repeat the turns of their original, and the user never asked for them."""
    families = {(source, fork_family(id)) for source, id in keys if not is_fork(id)}
    keys = keys | {(source, id) for source, id in stored if is_fork(id) and (source, fork_family(id)) in families}
    forks = [one for one in known if is_fork(one.id)]
    while more := {(one.source, one.id) for one in forks if (one.source, one.parent) in keys} - keys:
        keys = keys | more
    return keys


def _with_subagents(keys: set[Key], known: Sequence[ConversationFacts]) -> set[Key]:
    subagents = [one for one in known if one.relation == "subagent"]
    while more := {(one.source, one.id) for one in subagents if (one.source, one.parent) in keys} - keys:
        keys = keys | more
    return keys


def _side_files(store: Store, items: Sequence[StoredItem], keys: set[Key], rules: FileRules) -> Iterator[StoredItem]:
    """Loose files that these conversations, and no others, name or hold whole: a long tool output, a paste."""
    for source in {source for source, _ in keys}:
        mine = [stored for stored in items if stored.item.source == source]
        needles: defaultdict[bytes, list[StoredItem]] = defaultdict(list)
        for stored in (stored for stored in mine if rules.is_loose(stored.item)):
            if len(name := stored.item.path.rpartition("/")[2]) >= _SHORTEST_NAME:
                needles[name.encode(errors="replace")].append(stored)
            if _SHORTEST_TEXT < stored.item.size <= _LONGEST_TEXT:
                text = store.read(stored).decode(errors="replace").strip()
                if len(text) >= _SHORTEST_TEXT:
                    needles[json.dumps(text, ensure_ascii=False)[1:-1].encode()].append(stored)
        going = [stored for stored in mine if (source, stored.item.conversation) in keys]
        staying = [
            stored for stored in mine if stored.item.conversation and (source, stored.item.conversation) not in keys
        ]
        found = _found_in(store, going, set(needles))
        shared = {stored for needle in _found_in(store, staying, found) for stored in needles[needle]}
        yield from {stored for needle in found for stored in needles[needle]} - shared


def _found_in(store: Store, items: Sequence[StoredItem], needles: set[bytes]) -> set[bytes]:
    return set(found_in(((stored, block) for stored in items for block in store.blocks(stored)), needles))
