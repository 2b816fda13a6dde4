"""The agents that can be wired, by the names that users type."""

import os
from functools import cache
from pathlib import Path
from typing import NamedTuple

from backup.agents.loader import load_all
from backup.agents.roots import expand
from backup.context import Context
from backup.errors import UsageError
from backup.sources import built_in_source
from hansard.wiring.parts import Wiring

AUTO = "-auto"


class Target(NamedTuple):
    source: str
    automatic: bool
    settings_folder: str | None = None  # by default, the one that the agent would read in this shell

    @property
    def wiring(self) -> Wiring:
        return wirable()[self.source]

    @property
    def name(self) -> str:
        return self.wiring.target + AUTO * self.automatic

    def folder(self, context: Context) -> Path:
        """Where the agent reads its settings."""
        if self.settings_folder:
            return Path(self.settings_folder)
        declared = built_in_source(self.source)
        root = declared.root(self.wiring.slot) if declared else None
        assert root is not None
        for place in (*root.moved_by, *root.added_by) if self.wiring.follows_variables else ():
            if moved := expand(context, place):
                return Path(moved)
        usual, former = expand(context, root.places[0]), expand(context, root.former_place)
        assert usual is not None
        return Path(former if former and Path(former).is_dir() and not Path(usual).exists() else usual)


@cache
def wirable() -> dict[str, Wiring]:
    """By source id."""
    return load_all("hansard.wiring.agents", "WIRING")


def present_targets(context: Context, *, automatic: bool = False) -> list[Target]:
    """Those whose agent has its settings folder on this machine."""
    targets = (Target(source, automatic) for source in wirable())
    return [target for target in targets if os.path.isdir(target.folder(context))]


def target_named(typed: str) -> Target:
    name = typed.strip().lower().replace("_", "-").replace(" ", "-")
    for source, wiring in wirable().items():
        if name.removesuffix(AUTO) in (source, wiring.target):
            return Target(source, name.endswith(AUTO))
    known = ", ".join(wiring.target for wiring in wirable().values())
    raise UsageError(f"unknown target `{typed}`", f"The targets are {known}, and each of those with {AUTO}.")
