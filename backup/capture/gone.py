"""Marking what the agents no longer have. Only certain absence counts: unreadable is not gone."""

import os
from collections import defaultdict
from collections.abc import Collection

from backup.agents.declaration import Source
from backup.agents.roots import is_present
from backup.capture.catalog import CatalogEntry
from backup.capture.draft import SnapshotDraft
from backup.capture.selection import Exclusions
from backup.capture.wipes import (
    WipeRule,
    broken_link_to,
    holds_nothing,
    lost_its_folder,
    wiped_databases,
    wiped_in_project,
)
from backup.errors import Problem
from backup.store import Kind


def mark_gone(
    draft: SnapshotDraft,
    source: Source,
    exclusions: Exclusions,
    *,
    seen: Collection[tuple[str, str]],
    listed: Collection[str],
    only_listed: bool,
    projects: Collection[str],
) -> None:
    """`seen` has the root and path of each file found in the `listed` roots. A root that vanished counts too."""
    by_root: defaultdict[str, list[CatalogEntry]] = defaultdict(list)
    for entry in draft.entries[source.id].values():
        if not entry.gone and exclusions.wants(entry.kind):
            by_root[entry.root].append(entry)
    rule = WipeRule(source)
    for root, entries in by_root.items():
        # An emptied profile is no longer recognised as a root, and so is not listed.
        vanished = root not in listed and not only_listed and holds_nothing(root)
        if root not in listed and not vanished:
            continue
        missing = [entry for entry in entries if (root, entry.path) not in seen]
        lost = [entry for entry in missing if _is_lost(draft, entry)]
        for entry in [entry for entry in lost if _was_taken_away(draft, entry)]:
            draft.mark_gone(entry, wipe=False)
            lost.remove(entry)
        if vanished:
            wiped = set(lost)
        else:
            wiped = set(wiped_in_project(lost)) if root in projects else _wiped(rule, entries, lost, seen)
        for entry in lost:
            draft.mark_gone(entry, wipe=entry in wiped or lost_its_folder(entry))


def _wiped(
    rule: WipeRule, had: list[CatalogEntry], lost: list[CatalogEntry], seen: Collection[tuple[str, str]]
) -> set[CatalogEntry]:
    if not lost:
        return set()
    arrived = {path for root, path in seen if root == had[0].root} - {entry.path for entry in had}
    return {*rule.wiped_files(had, lost, arrived), *wiped_databases(had, lost)}


def _was_taken_away(draft: SnapshotDraft, entry: CatalogEntry) -> bool:
    """What a sync or an undo removed is no part of a wipe."""
    return Kind(entry.kind).is_text and draft.memories.was_removed(os.path.join(entry.root, entry.path))


def _is_lost(draft: SnapshotDraft, entry: CatalogEntry) -> bool:
    path = os.path.join(entry.root, entry.path)
    if is_present(path):
        return os.path.isdir(path)  # a file may become a folder
    link = broken_link_to(path)
    if link and link != path:  # the listing has reported a file's own link
        reason = "is a link that leads nowhere"
        draft.report.problems.append(Problem(entry.source, link, reason))
    return link is None
