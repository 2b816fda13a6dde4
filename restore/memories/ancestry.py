"""The versions of one memory on all machines, and which of them include which."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

from backup.store import Lineage, Store, StoredItem
from backup.store.lineage import DELETED, PastText, lineage_of, past_texts, text_of


@dataclass(frozen=True, slots=True, eq=False)
class TextVersion:
    lineage: Lineage
    read: Callable[[], bytes]

    @classmethod
    def of(cls, store: Store, past: PastText) -> "TextVersion":
        return cls(past.lineage, partial(text_of, store, past.item, past.blob))

    @property
    def content(self) -> str:
        return self.lineage.content

    @property
    def is_deletion(self) -> bool:
        return self.content == DELETED


class StoredCopy(NamedTuple):
    """A memory that is kept as plain text, as one machine's snapshot has it."""

    store: Store
    commit: str
    stored: StoredItem

    def version(self) -> TextVersion:
        item, blob = self.stored.item, self.stored.text or ""
        return TextVersion.of(self.store, PastText(item, lineage_of(self.store, item, blob), blob))

    def before_cut(self) -> TextVersion | None:
        """The last version before it was cut to a stump."""
        whole = (past for past in reversed(self.past()) if not past.item.shrunk and past.lineage.content != DELETED)
        return next((TextVersion.of(self.store, past) for past in whole), None)

    def past(self) -> list[PastText]:
        return list(past_texts(self.store, self.commit, self.stored.folder))


class EditGraph:
    """It reads the copies' histories only when the versions' own records do not answer a question."""

    def __init__(self, copies: Sequence[StoredCopy]) -> None:
        self._copies = copies

    def includes(self, one: TextVersion, other: TextVersion) -> bool:
        """Whether every edit of the other is among the first one's."""
        ours, theirs = one.lineage, other.lineage
        if set(theirs.edits) <= {*ours.edits, *ours.after}:
            return True
        if set(ours.edits) <= set(theirs.after):
            return False
        return set(theirs.edits) <= self.edits_of(one)

    def edits_of(self, version: TextVersion) -> set[str]:
        return self._with_earlier([*version.lineage.edits, *version.lineage.after])

    def latest(self, edits: Iterable[str]) -> tuple[str, ...]:
        """Those of the edits that none of the others came after."""
        edits = set(edits)
        earlier = {before for edit in self._with_earlier(edits) for before in self._before.get(edit, ())}
        return tuple(sorted(edits - earlier or edits))

    def version_with(self, latest: Iterable[str], within: set[str]) -> TextVersion | None:
        """A stored version that includes these edits, and none that is not `within`."""
        found = (one for one in self._versions if set(latest) <= set(one.lineage.edits) <= within)
        return max(found, key=lambda one: one.content, default=None)

    def same_text_since(self, one: TextVersion, other: TextVersion, common: set[str]) -> TextVersion | None:
        """The last text that both arrived at, each by itself, after their common edits."""
        ours, theirs = (self._texts_since(side, common) for side in (one, other))
        ages = {
            content: (len(self.edits_of(ours[content])) + len(self.edits_of(theirs[content])), content)
            for content in ours.keys() & theirs.keys()
            if common <= self.edits_of(ours[content]) & self.edits_of(theirs[content])
        }
        return ours[max(ages.values())[1]] if ages else None

    def has_merges_since(self, one: TextVersion, other: TextVersion) -> bool:
        """Whether a merge has gone into either that has not gone into both."""
        ours, theirs = self.edits_of(one), self.edits_of(other)
        merges = (set(version.lineage.edits) for version in (one, other, *self._versions))
        return any((merge <= ours) != (merge <= theirs) for merge in merges if len(merge) > 1)

    def _texts_since(self, version: TextVersion, common: set[str]) -> dict[str, TextVersion]:
        edits = self.edits_of(version)
        since = (one for one in self._versions if edits.issuperset(one.lineage.edits))
        found = (one for one in (*since, version) if not common.issuperset(one.lineage.edits))
        return {one.content: one for one in found if not one.is_deletion}

    def _with_earlier(self, edits: Iterable[str]) -> set[str]:
        found, queue = set(), list(edits)
        for edit in queue:
            if edit not in found:
                found.add(edit)
                queue += self._before.get(edit, ())
        return found

    @cached_property
    def _histories(self) -> list[tuple[Store, list[PastText]]]:
        return [(copy.store, copy.past()) for copy in self._copies]

    @cached_property
    def _versions(self) -> list[TextVersion]:
        return [TextVersion.of(store, past) for store, history in self._histories for past in history]

    @cached_property
    def _before(self) -> dict[str, set[str]]:
        """For each edit, those that it came right after."""
        before: defaultdict[str, set[str]] = defaultdict(set)
        for _, history in self._histories:
            previous: set[str] = set()
            for item, lineage, _ in history:
                # An earlier release did not record what a version came after, but the order of its snapshots tells.
                after = lineage.after if item.lineage else previous - set(lineage.edits)
                for edit in lineage.edits:
                    before[edit].update(after)
                previous = set(lineage.edits)
        return before
