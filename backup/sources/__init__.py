"""The agents that Hansard knows: each module here declares one, as SOURCE, in the terms of `backup.agents.declaration`.

Backup and restore take from it the folders to look in, and the files and tables that are allowed there. The other
packages look up its resume command, the folder of its settings, and the agent whose formats it shares.
"""

import os
from collections.abc import Iterable
from functools import cache

from backup.agents.declaration import Root, Source, instructions
from backup.agents.loader import load, load_all
from backup.context import Context
from backup.errors import Remedy, UsageError

# Projects' own instruction files belong to no one agent, and nor does the user's file for all agents.
PROJECT = "project"
_FIRST = "minimax-code"
_SKILLS = ("**/.*/skills/**", "**/skills/**")
_FOR_ALL_AGENTS = Root("all-agents", places=("~/.agents",), unwanted=("*",)).containing(instructions("AGENTS.md"))


@cache
def built_in_source(id: str) -> Source | None:
    """One declaration, without the cost of importing the others."""
    source: Source | None = load(__name__, id, "SOURCE")
    return source


@cache
def built_in_sources() -> dict[str, Source]:
    return dict(sorted(load_all(__name__, "SOURCE").items(), key=lambda item: (item[0] != _FIRST, item[0])))


def agent_sources(context: Context) -> dict[str, Source]:
    """Every agent, the user's own included, with what the user has added to their allowlists."""
    sources = built_in_sources()
    if context.config.custom:
        from backup.agents.custom import with_custom

        sources = with_custom(context, sources)
    if os.path.lexists(context.additions_file):
        from backup.agents.additions import with_additions

        sources = with_additions(context, sources)
    return sources


def all_sources(context: Context) -> dict[str, Source]:
    """Every agent, and the projects' instructions."""
    agents = agent_sources(context)
    patterns = dict.fromkeys(pattern for source in agents.values() for pattern in source.instructions)
    root = Root(PROJECT, in_projects=True, never=_SKILLS).containing(instructions(*patterns))
    return {**agents, PROJECT: Source(PROJECT, "Project instructions", (root, _FOR_ALL_AGENTS))}


def enabled_sources(context: Context) -> dict[str, Source]:
    sources, chosen = all_sources(context), context.config.sources
    if chosen == "automatic":
        return sources
    ids = {*source_ids(chosen, sources, where=f" in {context.config_file}"), PROJECT}
    return {name: source for name, source in sources.items() if name in ids}


def source_ids(names: Iterable[str], known: Iterable[str], where: str = "") -> list[str]:
    """Names as users type them, as ids. An unknown one is refused, with the nearest."""
    known = list(known)
    ids = [name.strip().lower().replace("_", "-").replace(" ", "-") for name in names]
    for name in ids:
        if name not in known:
            from difflib import get_close_matches

            near = [one for one in known if one.startswith(name)] or get_close_matches(name, known, 1)
            guess = f"Did you mean {near[0]}?" if near else ""
            raise UsageError(f"unknown source `{name}`{where}", guess, remedy=Remedy.LIST_SOURCES)
    return ids
