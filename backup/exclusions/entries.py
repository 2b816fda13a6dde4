"""The configuration's exclusions: listing them with what they match, adding and removing them."""

import os
from collections.abc import Collection, Sequence
from contextlib import suppress

import msgspec

from backup.config import editing_config
from backup.context import Context
from backup.errors import HansardError
from backup.exclusions.projects import ProjectSet
from backup.exclusions.remembered import RememberedTies
from backup.store import Store


class Exclusion(msgspec.Struct, frozen=True):
    entry: str  # as the configuration has it
    matches: tuple[str, ...]  # folders that are here, or in which an agent has worked


def list_exclusions(context: Context, recorded: Collection[str]) -> list[Exclusion]:
    """`recorded` has the projects that are known besides those on the disk."""
    found = []
    for entry in context.config.exclude.projects:
        projects = ProjectSet([context.configured_path(entry)])
        matches = {*filter(os.path.isdir, projects.folders), *filter(None, map(projects.top_of, recorded))}
        found.append(Exclusion(entry, tuple(sorted(matches))))
    return found


def recorded_projects(context: Context) -> set[str]:
    """Those that the store has, and those that backups have kept out of it."""
    if not context.config.exclude.projects:
        return set()
    projects = RememberedTies(context).projects
    if Store.exists(context.store_path):
        with suppress(HansardError), Store.open(context.store_path) as store:  # other commands report damage
            projects.update(path for tip in store.tips().values() for path in store.header(tip).projects)
    return projects


def add_entries(context: Context, entries: Sequence[str]) -> None:
    with editing_config(context.config_file) as document:
        if "exclude" not in document:
            document["exclude"] = {}
        document.setdefault("exclude", {}).setdefault("projects", []).extend(entries)


def remove_entries(context: Context, entries: Collection[str]) -> None:
    with editing_config(context.config_file) as document:
        for key in ("projects", "patterns"):
            # In place, since a list may have comments among its items.
            listed = document.get("exclude", {}).get(key, [])
            for place in reversed([place for place, entry in enumerate(listed) if entry in entries]):
                del listed[place]
