"""A machine's mappings as its header holds them, so that other machines can follow them the other way.

A link names the other machine's folder only by a hash, which is resolved against that machine's own header. So no
header holds another's paths, and any release's `forget` leaves none behind, whether or not it knows of links.
"""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from backup.paths import comparable, folders_above, is_within
from backup.store import Header, Project
from backup.store.records import ProjectLink


class FolderMapping(NamedTuple):
    """One machine's word that its `own` folder is what another `machine` has at `theirs`."""

    machine: str
    theirs: str
    own: str
    found: bool  # by a search for clones, rather than named by the user


def linked(projects: Mapping[str, Project], mappings: Sequence[FolderMapping]) -> dict[str, Project]:
    """Each project with a link for every mapping that leads to it."""

    def links_of(path: str) -> Iterator[ProjectLink]:
        for mapping in mappings:
            if is_within(path, mapping.own):
                levels = len(folders_above(path)) - len(folders_above(mapping.own))
                yield ProjectLink(mapping.machine, _hashed(mapping.machine, mapping.theirs), levels, mapping.found)

    return {path: replace(project, links=tuple(links_of(path))) for path, project in projects.items()}


def mappings_in(header: Header, headers: Mapping[str, Header]) -> list[FolderMapping]:
    """Those whose other end is a project, or lies above one, that the other machine still has on record."""
    by_hash: dict[str, dict[str, str]] = {}
    found = []
    for path, project in header.projects.items():
        for link in project.links:
            if link.machine not in by_hash:
                others = headers[link.machine].projects if link.machine in headers else {}
                folders = {folder for other in others for folder in folders_above(other)}
                by_hash[link.machine] = {_hashed(link.machine, folder): folder for folder in sorted(folders)}
            theirs, above = by_hash[link.machine].get(link.folder), folders_above(path)
            if theirs and link.levels < len(above):
                found.append(FolderMapping(link.machine, theirs, above[link.levels], link.found))
    return list(dict.fromkeys(found))


def _hashed(machine: str, folder: str) -> str:
    return hashlib.sha256(f"{machine}\0{comparable(folder)}".encode("utf-8", "surrogatepass")).hexdigest()[:32]
