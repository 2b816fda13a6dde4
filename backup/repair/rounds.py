"""How far the reading of the store, and of each remote, has come. Losing this costs only time."""

from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

import msgspec
from msgspec.structs import replace

from backup.context import Context
from backup.files import load_state, save_state


class Round(msgspec.Struct, frozen=True, omit_defaults=True):
    """One reading of everything, spread over many runs."""

    checked: datetime | None = None  # when the last finished round began, so that all has been read since
    started: datetime | None = None
    last_slice: datetime | None = None
    # For a git repository: a `backup.store.slices.Bookmark`, and the reading time of this round and the last.
    bookmark: tuple[str, int, str, int] = ("", -1, "", -1)
    seconds: float = 0
    last_seconds: float = 0
    # For an encrypted remote, or one at a git URL: the part or blob that was read last, and how many bytes are due.
    last_part: str = ""
    credit: int = 0
    only_ids: bool = False  # its host sends only whole branches, and those are too large for a scheduled run


def load(context: Context, remote: str | None) -> Round:
    """A remote's round or, given None, the store's."""
    return load_state(_file(context, remote), Round) or Round()


def save(context: Context, remote: str | None, round: Round) -> None:
    with suppress(OSError):
        save_state(_file(context, remote), replace(round, last_slice=datetime.now(UTC)))


def note_checked(context: Context, remote: str | None, started: datetime) -> None:
    """Everything was read at once, so a round that was under way starts again."""
    was = load(context, remote)
    save(context, remote, Round(checked=started, last_seconds=was.last_seconds, only_ids=was.only_ids))


def discard(context: Context, remote: str) -> None:
    _file(context, remote).unlink(missing_ok=True)


def _file(context: Context, remote: str | None) -> Path:
    return context.state_dir / "checks" / (f"remote-{remote}.json" if remote else "store.json")
