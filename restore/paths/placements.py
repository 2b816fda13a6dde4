"""What earlier restores decided about where projects are."""

from collections.abc import Sequence

import msgspec

from backup.context import Context
from backup.files import load_state, save_state
from backup.restored import PLACEMENTS_FILE
from restore.paths.mapping import Pair


class Move(msgspec.Struct, frozen=True):
    after: int  # this machine's newest snapshot at the time
    pairs: list[Pair]


class Placements(msgspec.Struct, frozen=True):
    """What earlier restores decided, so that a repeat needs no options and moves nothing back."""

    pairs: dict[str, list[Pair]] = {}  # by machine
    clones: list[Pair] = []  # those of the pairs that a search found, which hold only while the clone is there
    waiting: dict[str, list[str]] = {}  # by machine, as recorded
    search: list[str] = []
    projects: list[str] = []  # the new folders, for `backup.restored`
    moves: list[Move] = []  # on this machine, oldest first


def load_placements(context: Context) -> Placements:
    return load_state(context.state_dir / PLACEMENTS_FILE, Placements) or Placements()


def save_placements(context: Context, placements: Placements) -> None:
    if placements != load_placements(context):
        save_state(context.state_dir / PLACEMENTS_FILE, placements, durable=True)


def search_folders(context: Context, given: Sequence[str]) -> list[str]:
    """Where clones are looked for: the folders that were given, now or earlier, and the home."""
    return sorted({*given, *load_placements(context).search, str(context.home)})
