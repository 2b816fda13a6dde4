"""What a `forget` would remove, and what else holds some of it and would stay."""

import itertools
import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from enum import Enum, auto

import msgspec

from backup.context import Context
from backup.errors import HansardError, Remedy
from backup.exclusions.projects import ProjectSet
from backup.forget.logs import FileRules
from backup.forget.memory_copies import MemoryCopies, copies_of
from backup.forget.targets import (
    ConversationFacts,
    ForgetRequest,
    IndexFacts,
    Key,
    Targets,
    choose,
    ids_in,
    is_own_file,
    unowned_lines,
)
from backup.id_collisions import stem_of
from backup.paths import is_within
from backup.sources import PROJECT, all_sources
from backup.store import Item, Kind, Store, StoredItem, tombstones
from backup.store.coverage import Coverage
from backup.store.rewrite import Rewrite, blobs_of
from backup.store.tombstones import Tombstones

_MAX_PROBES = 24
_SHORTEST_ID = 8
# Text that JSON leaves as it is, and long enough not to turn up by chance.
_PROBE = re.compile(r'[^"\\\x00-\x1f\[\]\ud800-\udfff]{24,60}')


class NothingMatches(HansardError):
    pass


class Loss(msgspec.Struct, frozen=True):
    """What some tombstones take from a store."""

    items: tuple[Item, ...]
    lines: dict[str, int]  # of each shared log

    def __bool__(self) -> bool:
        return bool(self.items or self.lines)


class RemnantReason(Enum):
    SHARES_ID = auto()
    OTHER_FOLDER = auto()
    OTHER_MACHINE = auto()
    NAMES_PROJECT = auto()
    NAMES_CONVERSATION = auto()
    HOLDS_TEXT = auto()
    SHARED_LOG = auto()
    SAME_BYTES = auto()
    SUBAGENT = auto()
    PARENT = auto()
    FORK = auto()
    FORK_ORIGIN = auto()
    HANDOFF = auto()
    HANDOFF_ORIGIN = auto()


_Probes = dict[bytes, RemnantReason]  # bytes to look for in what stays, each with what finding them means


class Remnant(msgspec.Struct, frozen=True):
    """Something that stays, though it may hold what was meant to go."""

    source: str
    conversation: str | None
    path: str
    reason: RemnantReason
    same_id: tuple[str, ...] = ()  # the conversations with which it can go


class ForgetPlan(msgspec.Struct, frozen=True):
    tombstones: Tombstones
    loss: Loss  # empty if all that was asked for has been forgotten before
    remnants: tuple[Remnant, ...]


NOTHING = ForgetPlan(Tombstones(), Loss((), {}), ())


def plan(context: Context, store: Store, request: ForgetRequest, reading: IndexFacts) -> ForgetPlan:
    rules, tips = FileRules(context), store.tips().values()
    items = list({stored.tree: stored for tip in tips for stored in store.items(tip)}.values())
    copies = copies_of(store, request.memories) if request.memories else MemoryCopies([], [])
    request = msgspec.structs.replace(request, memories=(*request.memories, *(one.location for one in copies.copies)))
    choice = choose(store, items, reading, request, rules)
    earlier = tombstones.of_store(store, tips)
    for typed in request.conversations:
        forgotten_before = any(earlier.cover_conversation(source, typed.strip()) for source in all_sources(context))
        if not (forgotten_before or _is_among(typed, choice.conversations)):
            error = HansardError if choice.conversations else NothingMatches
            message = f"no conversation has an id that starts with `{typed}`"
            raise error(message, "Nothing was changed.", remedy=Remedy.FIND_ID_TO_FORGET)
    loss, blobs = loss_of(store, earlier.joined(choice.tombstones), rules)
    if not loss:
        if choice.spared:
            message, ids = "what matches shares its id with a conversation that does not", min(choice.spared.values())
            raise NothingMatches(message, "Nothing was changed.", remedy=Remedy.FORGET_TOGETHER, conversations=ids)
        if request.before or not choice.tombstones <= earlier:
            message = "nothing in the store matches"
            raise NothingMatches(message, "Nothing was changed.", remedy=Remedy.FIND_ITEM_TO_FORGET)
        return NOTHING
    coverage = Coverage(choice.tombstones)
    staying = [stored for stored in items if not coverage.covers_stored(store, stored)]
    memories = (store.read(s) for s in items if is_own_file(s.item) and s.item.location in request.memories)
    probes = _probes(request, choice, reading.prompts) | _probes_in(memories)
    remnants = _remnants(store, staying, reading.known, choice, blobs, probes, loss, rules)
    folders = _other_folders(ProjectSet(request.projects), loss, staying) if request.projects else ()
    named = {remnant.path for remnant in remnants}
    namesakes = (
        Remnant(item.source, None, item.location, RemnantReason.OTHER_MACHINE)
        for item in copies.namesakes
        if item.location not in named
    )
    return ForgetPlan(choice.tombstones, loss, (*_spared(choice, staying), *folders, *remnants, *namesakes))


def _spared(choice: Targets, staying: Sequence[StoredItem]) -> Iterator[Remnant]:
    paths = {(stored.item.source, stored.item.conversation): stored.item.label for stored in staying}
    for (source, id), ids in choice.spared.items():
        path = paths.get((source, stem_of(id)), "")
        yield Remnant(source, id, path, RemnantReason.SHARES_ID, tuple(ids))


def _other_folders(projects: ProjectSet, loss: Loss, staying: Sequence[StoredItem]) -> Iterator[Remnant]:
    """After a move its conversations go by their ids, but its other files are known only by the folder."""
    folders = {item.project for item in loss.items if item.conversation and item.project}
    used = {stored.item.project for stored in staying if stored.item.project}
    for folder in sorted(folders):
        if not projects.covers(folder) and any(is_within(one, folder) for one in used):
            yield Remnant(PROJECT, None, folder, RemnantReason.OTHER_FOLDER)


def _is_among(typed: str, keys: Iterable[Key]) -> bool:
    return any(id.lower().startswith(typed.strip().lower()) for _, id in keys)


def loss_of(store: Store, forgotten: Tombstones, rules: FileRules) -> tuple[Loss, set[str]]:
    """What would go, and the blobs that hold it."""
    rewrites = [Rewrite(store, tip, forgotten, rules.is_log) for tip in store.tips().values()]
    items = {folder: item for rewrite in rewrites for folder, item in rewrite.removed.items()}
    for folder, item in items.items():
        # A subagent's file is labelled with its parent, which must not be shown as going when it stays.
        if item.conversation and not forgotten.cover_conversation(item.source, item.conversation):
            items[folder] = msgspec.structs.replace(item, conversation=None)
    lines = {path: count for rewrite in rewrites for path, count in rewrite.lines.items()}
    return Loss(tuple(items.values()), lines), {blob for rewrite in rewrites for blob in rewrite.blobs}


def _spellings(folder: str) -> tuple[str, ...]:
    """As in JSON and as in prose, which differ for any Windows path. Many programs write that with `/`."""
    return json.dumps(folder, ensure_ascii=False)[1:-1], folder, folder.replace("\\", "/")


def _probes(request: ForgetRequest, choice: Targets, prompts: Callable[[Key], Iterable[str]]) -> _Probes:
    if request.projects:
        spellings = (text for folder in sorted(choice.folders) for text in _spellings(folder))
        return {text.encode(errors="replace"): RemnantReason.NAMES_PROJECT for text in spellings}
    keys = sorted(choice.conversations) if request.conversations else []
    texts = (max(_PROBE.findall(prompt), key=len, default="") for key in keys for prompt in prompts(key))
    quoted = [text.encode() for text in itertools.islice(filter(None, texts), _MAX_PROBES)]
    ids = [id.encode(errors="replace") for _, id in keys[:_MAX_PROBES] if len(id) >= _SHORTEST_ID]
    return dict.fromkeys(quoted, RemnantReason.HOLDS_TEXT) | dict.fromkeys(ids, RemnantReason.NAMES_CONVERSATION)


def _probes_in(memories: Iterable[bytes]) -> _Probes:
    texts = (text for memory in memories for text in _PROBE.findall(memory.decode(errors="replace")))
    return {text.encode(): RemnantReason.HOLDS_TEXT for text in itertools.islice(texts, _MAX_PROBES)}


def _remnants(
    store: Store,
    staying: Sequence[StoredItem],
    known: Sequence[ConversationFacts],
    choice: Targets,
    blobs: set[str],
    probes: _Probes,
    loss: Loss,
    rules: FileRules,
) -> list[Remnant]:
    sources = {item.source for item in loss.items}
    with_conversations = {source for source, _ in choice.conversations}
    related, ids = _relatives(known, choice.conversations), ids_in(staying, known)
    found: dict[tuple[str, str], Remnant] = {}
    for stored in sorted(staying, key=lambda stored: (stored.item.kind != Kind.HISTORY, -stored.item.size)):
        item = stored.item
        if (key := (item.source, item.conversation or item.label)) in found:
            continue
        is_log = item.conversation is None and rules.is_log(item)
        reason = related.get(key)
        if not reason and probes and (item.source in sources or item.kind.is_text):
            reason = _first_found(_text_of(store, stored, choice.tombstones if is_log else None), probes)
        is_untouched = is_log and item.source in with_conversations and item.location not in loss.lines
        if not reason and is_untouched and any(unowned_lines(store, stored, ids)):
            reason = RemnantReason.SHARED_LOG
        # Agents write many an identical small file, such as an empty list.
        if not reason and not is_log and item.size > 200 and not blobs.isdisjoint(blobs_of(stored)):
            reason = RemnantReason.SAME_BYTES
        if reason:
            found[key] = Remnant(item.source, item.conversation, item.label, reason)
    return list(found.values())


def _relatives(known: Sequence[ConversationFacts], keys: frozenset[Key]) -> dict[Key, RemnantReason]:
    """Those that copied from a conversation that goes, directly or not, its parent and subagents, and its origin."""
    reasons = {
        "fork": (RemnantReason.FORK, RemnantReason.FORK_ORIGIN),
        "handoff": (RemnantReason.HANDOFF, RemnantReason.HANDOFF_ORIGIN),
    }
    copies = [
        ((one.source, one.id), (one.parent_source or one.source, one.parent), *reasons[one.relation])
        for one in known
        if one.relation in reasons and one.parent
    ]
    related: dict[Key, RemnantReason] = {}
    while more := {
        copy: reason
        for copy, origin, reason, _ in copies
        if copy not in related and (origin in keys or origin in related)
    }:
        related |= more
    subagents = (one for one in known if one.relation == "subagent" and (one.source, one.parent) in keys)
    related |= {(one.source, one.id): RemnantReason.SUBAGENT for one in subagents}
    parents = (one for one in known if one.relation == "subagent" and (one.source, one.id) in keys)
    related |= {(one.source, one.parent): RemnantReason.PARENT for one in parents if one.parent}
    return related | {origin: reason for copy, origin, _, reason in copies if copy in keys}


def _text_of(store: Store, stored: StoredItem, without: Tombstones | None) -> Iterator[bytes]:
    for generation in stored.item.generations:
        if without is None:
            yield from store.blocks(stored, generation.number)
        else:
            lines = store.stream(stored, generation.number)
            yield b"".join(line for line in lines if not without.cover_line(stored.item.source, line))


def _first_found(blocks: Iterable[bytes], probes: _Probes) -> RemnantReason | None:
    found: set[bytes] = set()
    for block in blocks:
        found.update(probe for probe in probes if probe in block)
    return next((meaning for probe, meaning in probes.items() if probe in found), None)
