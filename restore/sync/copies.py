"""Each machine's copy of a conversation, and the side that it is on."""

import dataclasses
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

from backup.divergence import CopyHistory, Side, TurnTree
from backup.fork_ids import is_fork
from backup.offloaded import offloaded_conversations
from backup.store import Store, StoredItem
from restore.entry import Entry, Origin, grouped
from restore.files.content import Comparison, Content, compare
from restore.fixes import fixes_of
from restore.plan.selection import identity_of
from restore.records import ITEM_ERRORS

HistoryReader = Callable[[Store, str, str, Sequence[StoredItem]], CopyHistory | None]
"""Given a machine, its newest snapshot and its items of one conversation: the turns in them, if they can be read."""


@dataclass(eq=False)
class ConversationCopy:
    origin: Origin
    id: str
    all_entries: list[Entry]
    side: Side
    history: CopyHistory | None = None  # read only where the bytes do not tell

    @property
    def is_own(self) -> bool:
        return not self.origin.foreign

    @cached_property
    def is_gone(self) -> bool:
        """An agent that cleans up may leave a row or a list of to-dos behind."""
        labelled = [entry for entry in self.all_entries if entry.rule.names_projects]
        main = [entry for entry in labelled if entry.is_transcript] or labelled or self.all_entries
        return all(entry.item.gone for entry in main)

    @property
    def was_cleaned_up(self) -> bool:
        marks = (entry.item.gone for entry in self.all_entries if entry.item.gone)
        return self.is_gone and not self.was_offloaded and not any(mark.wipe for mark in marks)

    @cached_property
    def was_offloaded(self) -> bool:
        return bool(offloaded_conversations(entry.item for entry in self.all_entries))

    @cached_property
    def entries(self) -> list[Entry]:
        """What its agent has, or had last."""
        return [entry for entry in self.all_entries if self.is_gone or not entry.item.gone]


def copies_in(entries: Sequence[Entry]) -> list[ConversationCopy]:
    """Until `place_on_sides` has compared them, each copy stands level with the others of its id."""
    copies = []
    for group in grouped(entries, lambda entry: (entry.origin, entry.key)):
        origin, id = group[0].origin, group[0].key[1]
        assert origin
        copies.append(ConversationCopy(origin, id, group, Side(id, None, (0, 0))))
    return copies


def place_on_sides(family: Sequence[ConversationCopy], read_history: HistoryReader) -> bool:
    """For the copies of one conversation and of its forks. False if neither their bytes nor their turns tell."""
    return len(family) == 1 or _place_by_bytes(family) or _place_by_turns(family, read_history)


def _place_by_bytes(family: Sequence[ConversationCopy]) -> bool:
    """The usual case, in which one transcript is the start of the other, needs no parsing."""
    was_rewritten = any(entry.item.earlier for copy in family if copy.is_own for entry in copy.entries)
    if was_rewritten or len({copy.id for copy in family}) > 1 or is_fork(family[0].id):
        return False
    longest = [family[0]]
    for copy in family[1:]:
        try:
            relation = _relation(copy, longest[0])
        except ITEM_ERRORS:
            return False
        if relation is Comparison.DIFFERENT:
            return False
        if relation is not Comparison.BEHIND:
            longest = [*longest, copy] if relation is Comparison.SAME else [copy]
    for copy in longest:
        copy.side = Side(copy.id, None, (1, 0))
    return True


def bytes_in_common(copy: ConversationCopy, other: ConversationCopy) -> int:
    """For how long their transcripts agree, with the paths that they have here."""
    theirs = {identity_of(entry): entry for entry in other.entries if entry.is_transcript}
    pairs = ((entry, theirs.get(identity_of(entry))) for entry in copy.entries if entry.rule.names_projects)
    try:
        return min((compare(_as_here(entry), _as_here(twin))[1] for entry, twin in pairs if twin), default=0)
    except ITEM_ERRORS:
        return 0


def _relation(copy: ConversationCopy, other: ConversationCopy) -> Comparison:
    theirs = {identity_of(entry): entry for entry in other.entries if entry.is_transcript}
    pairs = [(entry, twin) for entry in copy.entries if (twin := theirs.get(identity_of(entry)))]
    # Where the turns are in rows or in a document, files that are alike, such as attachments, say nothing.
    if not any(entry.rule.names_projects for entry, _ in pairs):
        return Comparison.DIFFERENT
    relations = {_compare(entry, twin) for entry, twin in pairs} - {Comparison.SAME}
    return Comparison.DIFFERENT if len(relations) > 1 else next(iter(relations), Comparison.SAME)


def _compare(entry: Entry, other: Entry) -> Comparison:
    assert entry.stored and other.stored
    if [chunk.digest for chunk in entry.stored.chunks_of()] == [chunk.digest for chunk in other.stored.chunks_of()]:
        return Comparison.SAME
    return compare(_as_here(entry), _as_here(other))[0]


def _as_here(entry: Entry) -> Content:
    # What a fix works out now, before any file is planned, must not be remembered for the plan.
    entry = dataclasses.replace(entry, planning=entry.planning.without_answers())
    return fixes_of(entry).content(entry, entry.raw())


def _place_by_turns(family: Sequence[ConversationCopy], read_history: HistoryReader) -> bool:
    histories = []
    for copy in family:
        origin, items = copy.origin, [entry.stored for entry in copy.entries if entry.stored]
        history = read_history(origin.store, origin.machine, origin.snapshot.commit, items)
        histories.append(history._replace(id=copy.id) if history else CopyHistory(copy.id, ()))
        # A file here that seems to have no turn may only be unreadable, and must then not be replaced.
        has_file = any(not item.item.part and item.item.size for item in items)
        if copy.is_own and has_file and not histories[-1].turns:
            return False
    if not any(history.turns for history in histories):
        return False
    tree = TurnTree(histories)
    for copy, history in zip(family, histories, strict=True):
        copy.history, copy.side = history, tree.side_of(history)
    return True
