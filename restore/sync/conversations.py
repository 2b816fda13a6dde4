"""What a sync does about conversations: which copy continues which, and what of that this machine's agent lacks."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from backup.fork_ids import fork_family
from backup.store import Store, tombstones
from restore.entry import Entry, PlanContext, Precedence, grouped
from restore.files.content import of_bytes
from restore.files.decide import FileTask, signature
from restore.fixes import fixes_of
from restore.guard import ConversationGuard
from restore.plan.selection import identity_of
from restore.plan.tasks import Tasks
from restore.records import ITEM_ERRORS, Action, Cause, Reason
from restore.rows.databases import DatabaseTask
from restore.sync import shared
from restore.sync.copies import ConversationCopy, HistoryReader, copies_in, place_on_sides
from restore.sync.forks import can_fork, can_give_way, forked_entries
from restore.sync.records import HeldBack
from restore.undo.undone import UndoneThings


def plan(
    planning: PlanContext, store: Store, entries: Sequence[Entry], read_history: HistoryReader, held: HeldBack
) -> tuple[list[FileTask], list[DatabaseTask]]:
    """`entries` are every machine's history and rows, this one's too, and the agents' files that may have moved."""
    stored = [entry for entry in entries if entry.origin]
    forgotten = tombstones.of_store(store, store.tips().values())
    chooser = _Chooser(forgotten, UndoneThings(planning.context))
    talk = (entry for entry in stored if entry.item.conversation)
    for family in grouped(talk, lambda entry: (entry.source.id, fork_family(entry.key[1]))):
        if any(entry.is_foreign for entry in family):
            copies = copies_in(family)
            chooser.choose(copies, is_placed=place_on_sides(copies, read_history))
    chooser.add_needed([entry for entry in stored if entry.item.conversation and not entry.is_foreign])

    unowned = [entry for entry in stored if not entry.item.conversation]
    wanted = [*shared.wanted_entries(unowned, chooser.wanted, chooser.undone), *chooser.wanted]
    tasks = Tasks([*wanted, *(entry for entry in entries if not entry.origin)], planning.request)
    planning.contents = tasks.contents
    files = [*tasks.files(), *shared.log_tasks(unowned, forgotten, chooser.undone, held), *chooser.kept]
    _remove_with_replaced(files, chooser.moved_files)
    databases = list(tasks.databases())
    ConversationGuard(files, databases).hold_back()
    return files, databases


@dataclass(slots=True)
class _Chooser:
    forgotten: tombstones.Tombstones
    undone: UndoneThings
    wanted: list[Entry] = field(default_factory=list)  # a fork's come before those that replace its turns
    kept: list[FileTask] = field(default_factory=list)
    moved_files: list[Entry] = field(default_factory=list)  # of conversations here, which only their forks keep
    displaced: set[ConversationCopy] = field(default_factory=set)  # gone here, and another side is to have their id

    def choose(self, family: Sequence[ConversationCopy], *, is_placed: bool) -> None:
        own = {copy.id: copy for copy in family if copy.is_own}
        sides = {copies[0].side.id: copies for copies in grouped(family, lambda copy: copy.side.id)}
        for id, here in own.items():
            if here.is_gone and here.side.id != id and not all(copy.was_cleaned_up for copy in sides.get(id, ())):
                self.displaced.add(here)

        def forks_needed(id: str) -> int:
            count = 0
            while id in own and own[id].side.id != id and count < len(own):
                id, count = own[id].side.id, count + 1
            return count

        for id in sorted(sides, key=lambda id: (forks_needed(id), id)):
            if is_placed:
                self._choose_for_side(sides[id], own.get(id))
            else:
                self._choose_unread(sides[id], own.get(id))

    def add_needed(self, own: Sequence[Entry]) -> None:
        """A conversation that is gone here comes back with a fork that does not open without it."""
        planned = {entry.key for entry in self.wanted if not entry.item.part}
        gone = {copy.entries[0].key: copy for copy in copies_in(own) if copy.is_gone}
        for entry in self.wanted if gone else ():  # the list grows, since the original may be a fork too
            with suppress(*ITEM_ERRORS):  # reported when it is written
                for id in () if entry.item.part else fixes_of(entry).needs(entry.item.path, entry.raw()):
                    if (key := (entry.source.id, id)) not in planned and (copy := gone.pop(key, None)):
                        self.wanted += copy.entries

    def _choose_unread(self, copies: Sequence[ConversationCopy], here: ConversationCopy | None) -> None:
        """Without turns to go by, each file and row is judged alone, and what differs is kept."""
        if not (here and here.is_gone and not self._was_undone(here)):
            others = (copy for copy in copies if not copy.is_own and not copy.was_cleaned_up)
            self._want([entry for copy in others for entry in copy.entries], here, Precedence(is_unread=True))

    def _choose_for_side(self, copies: Sequence[ConversationCopy], here: ConversationCopy | None) -> None:
        """`copies` are on one side. `here` has that side's id on this machine, though it may be on another side."""
        id, progress = copies[0].side.id, max(copy.side.progress for copy in copies)
        leaders = [copy for copy in copies if copy.side.progress == progress and not copy.side.is_outdated]
        leaders.sort(key=lambda copy: (copy.id != id, copy.is_gone, copy.origin.machine))
        if not leaders:
            return
        if any(copy.id != id for copy in copies) and not self._can_hold(leaders[0]):
            self._extend_own_side(copies, leaders[0])
        elif here is None or here.is_gone:
            if not self._stays_away(copies, leaders):
                original = next(filter(None, (copy.side.parent for copy in copies)), None)
                self._want(self._entries_of(leaders[:1]), here, Precedence(is_ahead=True, original=original))
        elif here in leaders:
            self._want(self._entries_of(leaders), here, Precedence())
        elif here.side.id != id:
            self._make_room(here, leaders[0])
        elif not self._was_rewound(here, leaders[0]):
            precedence = Precedence(is_ahead=True, takes_turns_out=here.side.is_outdated)
            self._want(self._entries_of(leaders[:1]), here, precedence)

    def _make_room(self, here: ConversationCopy, leader: ConversationCopy) -> None:
        """The turns here go to a fork, and the id to another machine's."""
        if not self._can_hold(here) or not can_give_way(here, leader):
            self._keep(leader)
            return
        entries = self._entries_of([leader])
        self._want(entries, here, Precedence(is_ahead=True, takes_turns_out=True, fork=here.side.id))
        staying = set(map(identity_of, entries))
        moved = (old for old, _ in forked_entries(here) if not old.item.part)
        self.moved_files += (old for old in moved if identity_of(old) not in staying)

    def _extend_own_side(self, copies: Sequence[ConversationCopy], leader: ConversationCopy) -> None:
        """The fork stays in the archive, and a machine that is on its side goes on holding it under the old id."""
        here = next((copy for copy in copies if copy.is_own and not copy.is_gone), None)
        if here is None:
            self._keep(leader)
        elif here.id == leader.id and here.side.progress < leader.side.progress:
            self._want(leader.entries, here, Precedence(is_ahead=True))

    def _keep(self, other: ConversationCopy) -> None:
        reason = Reason(Cause.CONTINUED_ON_BOTH, (other.origin.header.label,))
        self.kept.append(FileTask(other.entries[0], of_bytes(b""), Action.KEEP, None, reason))

    def _can_hold(self, copy: ConversationCopy) -> bool:
        return can_fork(copy) and not self.forgotten.cover_conversation(copy.entries[0].source.id, copy.side.id)

    def _stays_away(self, copies: Sequence[ConversationCopy], leaders: Sequence[ConversationCopy]) -> bool:
        """What the agent here has cleaned up comes back only with new turns. What all have cleaned up never does."""
        if any(copy.is_own and not copy.is_gone for copy in copies):
            return False  # its turns are here under another id
        if self.displaced.intersection(copies) and all(copy.id != copy.side.id for copy in copies):
            return False  # with no fork to show for them, its turns would look as if they had been taken back here
        ours = (copy for copy in leaders if copy.is_own or copy.origin.is_former_self)
        is_cleaned_here = any(copy.is_gone and not self._was_undone(copy) for copy in ours)
        return is_cleaned_here or all(copy.was_cleaned_up for copy in copies)

    def _was_rewound(self, here: ConversationCopy, leader: ConversationCopy) -> bool:
        """Whether the other copy is longer only by turns that the user took back here."""
        if not (here.history and leader.history) or here.side.is_outdated or self._was_undone(here):
            return False
        more = leader.history.prompts - here.history.prompts
        return bool(more) and more <= here.history.earlier

    def _was_undone(self, copy: ConversationCopy) -> bool:
        return copy.is_own and not copy.was_offloaded and self.undone.has(copy.entries[0])

    def _entries_of(self, leaders: Sequence[ConversationCopy]) -> list[Entry]:
        """One entry for each file, and the rows. A copy under another id gives only what the others lack."""
        chosen: dict[object, list[Entry]] = {}
        for copy in leaders:
            is_renamed = copy.id != copy.side.id
            for entry in [new for _, new in forked_entries(copy)] if is_renamed else copy.entries:
                same = chosen.setdefault(identity_of(entry), [])
                if not (is_renamed and same):
                    same.append(entry)
        wanted = []
        for same in chosen.values():
            others = [entry for entry in same if entry.is_foreign or entry.stored_id != entry.item.conversation]
            others.sort(key=lambda entry: entry.item.size if entry.is_transcript else entry.item.mtime_ns)
            wanted += others if others and others[0].item.part else others[-1:]
        return wanted

    def _want(self, entries: Sequence[Entry], here: ConversationCopy | None, precedence: Precedence) -> None:
        own = {identity_of(group[0]): tuple(group) for group in grouped(here.all_entries if here else (), identity_of)}
        # What is missing of a conversation that is here, its agent has swept or deleted.
        keeps_out = here is not None and not here.is_gone and not precedence.fork and not self._was_undone(here)
        for entry in entries:
            twins = own.get(identity_of(entry), ())
            if not (keeps_out and shared.was_cleaned_up(entry, twins)):
                # The agent here may have archived or packed its file.
                entry.path = next((twin.path for twin in twins if not twin.item.gone), entry.path)
                entry.precedence = precedence._replace(own=twins, keeps_deleted_out=keeps_out)
                self.wanted.append(entry)


def _remove_with_replaced(tasks: Sequence[FileTask], moved: Sequence[Entry]) -> None:
    """A subagent's transcript, or a tool's output, leaves the original when the turns that it belongs to do."""
    replacing = {task.entry.key: task for task in tasks if task.action == Action.REPLACE and task.entry.is_transcript}
    for entry in moved:
        with suppress(*ITEM_ERRORS):
            if (task := replacing.get(entry.key)) and (seen := signature(entry.location)):
                task.leftovers += [(entry.location, seen)] if seen[0] == entry.item.size else []
