"""Which agents are backed up: all that are installed, or a chosen set."""

import os
from collections.abc import Collection

from backup.agents.allowlist import Allowlist
from backup.agents.declaration import Source
from backup.agents.roots import find_roots
from backup.config import editing_config
from backup.context import Context
from backup.sources import agent_sources, source_ids


def installed_roots(context: Context, source: Source) -> list[str]:
    """The source's folders on this machine. A home counts as one only if it holds something of the agent's."""
    paths = (
        found.path
        for found in find_roots(context, source)
        if found.path != str(context.home) or Allowlist(found.root).could_start_with(os.listdir(found.path))
    )
    return list(dict.fromkeys(paths))


def enabled_ids(context: Context) -> list[str]:
    """The agents that the configuration lists or, if it is automatic, those that are installed."""
    if context.config.sources != "automatic":
        return source_ids(context.config.sources, agent_sources(context), where=f" in {context.config_file}")
    return [name for name, source in agent_sources(context).items() if installed_roots(context, source)]


def choose_sources(context: Context, ids: Collection[str] | None) -> None:
    """Write the choice to the configuration. None is automatic."""
    with editing_config(context.config_file) as document:
        if ids is None or not isinstance(listed := document.get("sources"), list):
            document["sources"] = "automatic" if ids is None else sorted(ids)
            return
        # In place, since a list may have comments among its items.
        had = source_ids(listed, agent_sources(context))
        for place in reversed([place for place, id in enumerate(had) if id not in ids]):
            del listed[place]
        listed.extend(sorted(set(ids) - set(had)))
