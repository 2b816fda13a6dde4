"""Deciding between versions of a memory. Every machine that has the same versions comes to the same text."""

from collections.abc import Sequence

from backup.store import Lineage
from backup.store.chunks import digest_of
from backup.store.git import Git
from backup.store.lineage import DELETED
from restore.memories.ancestry import EditGraph, TextVersion
from restore.memories.text_merge import lines_of, merge_texts


class Reconciler:
    def __init__(self, git: Git, graph: EditGraph) -> None:
        self.git, self._graph = git, graph

    def reconcile(self, start: TextVersion, others: Sequence[TextVersion]) -> tuple[TextVersion, list[TextVersion]]:
        """`start` with all of the others that it can take in, and those that conflict with the result."""
        left = self.newest([other for other in others if not self._supersedes(start, other)])
        while True:
            conflicts = []
            for other in left:
                if combined := self._combine(start, other):
                    start = combined
                else:
                    conflicts.append(other)
            if len(conflicts) in (0, len(left)):
                return start, conflicts
            left = conflicts

    def after_former(self, mine: TextVersion, former: Sequence[TextVersion]) -> TextVersion:
        """This machine's text as the successor of what it stored under an earlier id."""
        unknown = [one for one in former if not self._graph.includes(mine, one)]
        # With an unchanged text it has made no edit, and is the very version that it was.
        same = (one for one in unknown if one.content == mine.content and not mine.lineage.after)
        return next(same, None) or (self.joined(mine.read(), mine, *unknown) if unknown else mine)

    def newest(self, versions: Sequence[TextVersion]) -> list[TextVersion]:
        """Those that no other supersedes, in their order."""
        kept: list[TextVersion] = []
        for version in versions:
            if not any(self._supersedes(one, version) for one in kept):
                kept = [one for one in kept if not self._supersedes(version, one)] + [version]
        return kept

    def base_of(self, one: TextVersion, other: TextVersion) -> TextVersion | None:
        """The last text that both had."""
        common = self._graph.edits_of(one) & self._graph.edits_of(other)
        base = self._graph.same_text_since(one, other, common) or self._version_of(common)
        return None if not base or base.is_deletion else base

    def joined(self, text: bytes | None, *versions: TextVersion) -> TextVersion:
        """A text, or a deletion, that stands for all the edits of these versions and adds none."""
        # An edit that no snapshot holds yet is known to no history, so what it came after is named as well.
        edits = self._graph.latest(edit for one in versions for edit in (*one.lineage.edits, *one.lineage.after))
        return TextVersion(Lineage(edits, DELETED if text is None else digest_of(text)), lambda: text or b"")

    def _supersedes(self, one: TextVersion, other: TextVersion) -> bool:
        if not self._graph.includes(one, other):
            return False
        # Merging the same edits in another order can give other bytes. Every machine then takes the same of the two.
        return one.content >= other.content or not self._graph.includes(other, one)

    def _combine(self, one: TextVersion, other: TextVersion) -> TextVersion | None:
        if self._supersedes(one, other):
            return one
        if self._supersedes(other, one):
            return other
        if one.content == other.content:
            return self.joined(None if one.is_deletion else one.read(), one, other)
        if one.is_deletion or other.is_deletion:
            kept, deletion = (other, one) if one.is_deletion else (one, other)
            base = self.base_of(kept, deletion)
            # A text that was edited and then changed back is still an edit, and an edit beats a deletion.
            is_untouched = base and base.content == kept.content and (base.lineage == kept.lineage or _is_merge(kept))
            return self.joined(None if is_untouched else kept.read(), one, other)
        base, ours, theirs = self.base_of(one, other), one.read(), other.read()
        if base:
            text = merge_texts(self.git, base.read(), ours, theirs, has_merges=self._graph.has_merges_since(one, other))
        else:
            text = _without_base(ours, theirs)
        return None if text is None else self.joined(text, one, other)

    def _version_of(self, edits: set[str]) -> TextVersion | None:
        """The text with exactly these edits. If no machine ever had it, it is merged from its parts, as git does."""
        if not edits:
            return None
        latest = self._graph.latest(edits)
        if stored := self._graph.version_with(latest, edits):
            return stored
        parts = [part for edit in latest if (part := self._graph.version_with([edit], edits))]
        if len(parts) < len(latest):
            return None
        merged, conflicts = self.reconcile(parts[0], parts[1:])
        return None if conflicts else merged


def _is_merge(version: TextVersion) -> bool:
    return len(version.lineage.edits) > 1


def _without_base(one: bytes, other: bytes) -> bytes | None:
    """Texts that never were the same agree only if one is blank, or if they have the same lines."""
    filled = [text for text in (one, other) if lines_of(text).strip()]
    return min(filled or (one, other)) if len(set(map(lines_of, filled))) < 2 else None
