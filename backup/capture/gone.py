"""Marking what the agents no longer have. Only certain absence counts: unreadable is not gone."""

import os
from collections import Counter, defaultdict
from collections.abc import Collection
from posixpath import basename

from backup.agents.roots import is_present
from backup.capture.catalog import CatalogEntry
from backup.capture.draft import SnapshotDraft
from backup.capture.selection import Exclusions
from backup.errors import Problem
from backup.store import SCHEMA, Kind
from backup.system import is_link


def is_most(lost: int, had: int, at_least: int = 3) -> bool:
    return lost >= at_least and lost * 2 > had


def mark_gone(
    draft: SnapshotDraft,
    source: str,
    exclusions: Exclusions,
    *,
    seen: Collection[tuple[str, str]],
    listed: Collection[str],
    only_listed: bool,
    projects: Collection[str],
) -> None:
    """`seen` has the root and path of each file found in the `listed` roots. A root that vanished counts too."""
    by_root: defaultdict[str, list[CatalogEntry]] = defaultdict(list)
    for entry in draft.entries[source].values():
        if not entry.gone and exclusions.wants(entry.kind):
            by_root[entry.root].append(entry)
    for root, entries in by_root.items():
        vanished = root not in listed and not only_listed and _holds_nothing(root)
        if root not in listed and not vanished:
            continue
        missing = [entry for entry in entries if (root, entry.path) not in seen]
        lost = [entry for entry in missing if _is_lost(draft, entry)]
        for entry in [entry for entry in lost if _was_taken_away(draft, entry)]:
            draft.mark_gone(entry, wipe=False)
            lost.remove(entry)
        moved = _moved(lost, entries, seen) if lost else 0
        # A project's files come and go with its branches.
        wipe = vanished or (root not in projects and is_most(len(lost) - moved, len(entries) - moved))
        single = {entry.path for entry in lost if entry.part == SCHEMA and entry.conversation}
        for entry in lost:
            folder = os.path.dirname(os.path.join(root, entry.path))
            # Where each conversation has a database of its own, losing one is an ordinary deletion.
            whole_database = entry.kind == Kind.TABLE and entry.path not in single
            alone = whole_database or (entry.kind == Kind.MEMORY and not is_present(folder))
            draft.mark_gone(entry, wipe=wipe or alone)
            if (wipe or whole_database) and root not in projects:
                draft.report.wiped.add(source)


def _was_taken_away(draft: SnapshotDraft, entry: CatalogEntry) -> bool:
    """What a sync or an undo removed is no part of a wipe."""
    return Kind(entry.kind).is_text and draft.memories.was_removed(os.path.join(entry.root, entry.path))


def _holds_nothing(root: str) -> bool:
    """An emptied profile is no longer recognised as a root, and so is not listed."""
    try:
        return not os.listdir(root)
    except (OSError, ValueError):
        return not is_present(root)


def _moved(lost: list[CatalogEntry], known: list[CatalogEntry], seen: Collection[tuple[str, str]]) -> int:
    """How many have turned up under the same name in another folder of their root."""
    new = {path for root, path in seen if root == known[0].root} - {entry.path for entry in known}
    return (Counter(map(basename, new)) & Counter(basename(entry.path) for entry in lost)).total()


def _is_lost(draft: SnapshotDraft, entry: CatalogEntry) -> bool:
    path = nearest = os.path.join(entry.root, entry.path)
    if is_present(path):
        return os.path.isdir(path)  # a file may become a folder
    while not os.path.lexists(nearest) and nearest != os.path.dirname(nearest):
        nearest = os.path.dirname(nearest)
    if is_link(nearest) and not os.path.isdir(nearest):
        if nearest != path:  # the listing has reported a file's own link
            reason = "is a link that leads nowhere; is a disk unplugged?"
            draft.report.problems.append(Problem(entry.source, nearest, reason))
        return False
    return True
