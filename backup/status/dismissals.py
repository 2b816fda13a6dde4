"""The findings that the user has accepted, each as bad as it was then."""

from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from pathlib import Path

import msgspec

from backup.context import Context
from backup.files import load_state, save_state
from backup.status.findings import Finding


class Dismissal(msgspec.Struct, frozen=True):
    extent: int
    episode: int


def load(context: Context) -> dict[str, Dismissal]:
    """By the finding's id."""
    return load_state(_file(context), dict[str, Dismissal]) or {}


def covers(dismissals: Mapping[str, Dismissal], finding: Finding) -> bool:
    accepted = dismissals.get(finding.id) if finding.kind.dismissible else None
    return accepted is not None and finding.extent <= accepted.extent and finding.episode <= accepted.episode


def add(context: Context, findings: Iterable[Finding]) -> None:
    added = {finding.id: Dismissal(finding.extent, finding.episode) for finding in findings}
    save_state(_file(context), load(context) | added)


def drop(context: Context, ids: Collection[str]) -> None:
    """Once a finding has been cleared, the next one about the same thing is news again."""
    dismissals = load(context) if ids else {}
    if dismissals.keys() & ids:
        with suppress(OSError):
            save_state(_file(context), {id: one for id, one in dismissals.items() if id not in ids})


def _file(context: Context) -> Path:
    return context.state_dir / "dismissed.json"
