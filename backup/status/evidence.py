"""Findings that outlast the run that made them. Each witness has a file, and only that witness changes it."""

import os
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from msgspec.structs import replace

from backup.context import Context
from backup.files import load_state, save_state
from backup.status import dismissals
from backup.status.findings import Finding


def record(context: Context, witness: str, findings: Iterable[Finding]) -> list[Finding]:
    """Replace all that a witness has said. Returns the findings, each dated when it was first seen or last got worse.

    `witness` names who looked at what, such as one check of one remote, and must be fit for a file's name.
    """
    before, now = recorded(context, witness), datetime.now(UTC)
    by_id = {finding.id: finding for finding in before}
    dated = [replace(one, since=_since(one, by_id.get(one.id), now)) for one in findings]
    if dated != before:
        with suppress(OSError):  # a full disk is a finding of its own
            if dated:
                save_state(_file(context, witness), dated)
            else:
                _file(context, witness).unlink()
        dismissals.drop(context, {one.id for one in before} - {one.id for one in dated})
    return dated


def _since(finding: Finding, before: Finding | None, now: datetime) -> datetime | None:
    if before is None:
        return finding.since or now
    return now if finding.extent > before.extent or finding.episode > before.episode else before.since


def recorded(context: Context, witness: str) -> list[Finding]:
    return load_state(_file(context, witness), list[Finding]) or []


def all_recorded(context: Context) -> list[Finding]:
    try:
        names = sorted(os.listdir(context.state_dir / "findings"))
    except OSError:
        return []
    witnesses = (name.removesuffix(".json") for name in names if name.endswith(".json"))
    return [finding for witness in witnesses for finding in recorded(context, witness)]


def _file(context: Context, witness: str) -> Path:
    return context.state_dir / "findings" / f"{witness}.json"
