"""A copy of a conversation as it is under a fork's id."""

from collections.abc import Iterator
from dataclasses import dataclass, fields

from msgspec.structs import replace

from backup.fork_ids import has_agents_shape
from backup.store import Row
from restore.entry import Entry
from restore.files.content import Content
from restore.fixes import fixes_of, matches
from restore.forking import FORK_TITLE, Forking, Renaming
from restore.sync.copies import ConversationCopy, bytes_in_common


@dataclass(slots=True, eq=False, kw_only=True)
class ForkedEntry(Entry):
    forking: Forking
    renaming: Renaming
    is_titled: bool  # it is the transcript whose title the agent lists

    def raw(self, generation: int | None = None) -> Content:
        assert self.stored
        content, path = Entry.raw(self, generation), self.stored.item.path
        if matches(self.forking.files, path):
            content = self.forking.content(path, content, self.renaming)
        return self.forking.titled(content, self.renaming) if self.is_titled else content

    def rows(self) -> list[Row]:
        return [row._replace(values=self.forking.row(row.table, row.values, self.renaming)) for row in Entry.rows(self)]


def can_fork(copy: ConversationCopy) -> bool:
    return fixes_of(copy.entries[0]).forking is not None and has_agents_shape(copy.id)


def can_give_way(here: ConversationCopy, other: ConversationCopy) -> bool:
    """Whether the copy here can take the other's turns without changing what a third conversation opens with."""
    forking, roots = fixes_of(here.entries[0]).forking, {entry.root for entry in here.entries if entry.is_transcript}
    assert forking
    return not any(forking.is_read_by_others(root, here.id, bytes_in_common(here, other)) for root in roots)


def forked_entries(copy: ConversationCopy) -> Iterator[tuple[Entry, ForkedEntry]]:
    """Each of its entries that the fork has its own of, with that, under the id of the copy's side."""
    forking = fixes_of(copy.entries[0]).forking
    assert forking and copy.history
    renaming = Renaming(copy.id, copy.side.id, FORK_TITLE.format(copy.history.title).strip())
    labelled = (entry for entry in copy.entries if entry.is_transcript and entry.rule.names_projects)
    main = min(labelled, key=lambda entry: entry.path.count("/"), default=None)
    for entry in copy.entries:
        path = entry.path if entry.item.part else forking.path(entry.path, renaming)
        if entry.item.part or path != entry.path:
            recorded = entry.item.path if entry.item.part else forking.path(entry.item.path, renaming)
            values = {field.name: getattr(entry, field.name) for field in fields(Entry)}
            values |= {"item": replace(entry.item, conversation=renaming.new, path=recorded), "path": path}
            yield entry, ForkedEntry(**values, forking=forking, renaming=renaming, is_titled=entry is main)
