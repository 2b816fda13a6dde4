"""The folders into which a restore has moved projects.

Some agents' records go on naming the old folder, so a backup would not learn of the new one from them. Other machines
learn of the move from the header.
"""

from collections.abc import Mapping

import msgspec
from msgspec.structs import replace

from backup.context import Context
from backup.files import load_state
from backup.identity.links import FolderMapping, linked
from backup.machine import known_id
from backup.store import Project
from backup.store.records import ProjectLink
from backup.system import real_path

PLACEMENTS_FILE = "placements.json"


class _Placements(msgspec.Struct, frozen=True):
    projects: list[str] = []
    pairs: dict[str, list[tuple[str, str]]] = {}
    clones: list[tuple[str, str]] = []


def restored_projects(context: Context) -> list[str]:
    return (load_state(context.state_dir / PLACEMENTS_FILE, _Placements) or _Placements()).projects


def remembered_mappings(context: Context) -> list[FolderMapping] | None:
    """From other machines' folders to this one's. None if the state folder has no word on them."""
    if (placements := load_state(context.state_dir / PLACEMENTS_FILE, _Placements)) is None:
        return None
    this = known_id(context)
    return [
        FolderMapping(machine, old, real_path(new), (old, new) in placements.clones)
        for machine, pairs in placements.pairs.items()
        for old, new in pairs
        if machine != this
    ]


def with_links(
    context: Context, projects: Mapping[str, Project], stored: Mapping[str, Project], *, has_changes: bool
) -> dict[str, Project]:
    """The projects for the next header. If the state folder was lost, the links that are `stored` stay.

    A clone that was only found is not worth a snapshot of its own, since other machines can find theirs too.
    """
    before = {path: replace(one, links=stored[path].links) if path in stored else one for path, one in projects.items()}
    if (mappings := remembered_mappings(context)) is None:
        return before
    after = linked(projects, mappings)
    return after if has_changes or before != stored or _named_links(before) != _named_links(after) else before


def _named_links(projects: Mapping[str, Project]) -> set[tuple[str, ProjectLink]]:
    return {(path, link) for path, project in projects.items() for link in project.links if not link.found}
