"""The verdict on the user's history, from all findings."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress

import msgspec

from backup.context import Context
from backup.errors import HansardError
from backup.status import dismissals, evidence, last_run
from backup.status.findings import Area, Finding, FindingKind, Severity
from backup.status.timeliness import Runner, Timeliness
from backup.status.watched_file import may_be_outdated

_ORDER = {kind: (list(Severity).index(kind.severity), place) for place, kind in enumerate(FindingKind)}
_LOSSES = (FindingKind.WIPED, FindingKind.SHRUNK)
# Others may repair the store without a word to the witness of these.
_OF_STORE = (FindingKind.STORE_DAMAGED, FindingKind.PACK_DAMAGED, FindingKind.HISTORY_RESTARTED)


class Health(msgspec.Struct, frozen=True):
    runner: Runner | None
    findings: tuple[Finding, ...]  # the gravest first
    dismissed: tuple[Finding, ...]

    @property
    def alarms(self) -> tuple[Finding, ...]:
        return tuple(finding for finding in self.findings if finding.is_alarm)

    @property
    def is_safe(self) -> bool:
        return not self.alarms

    def has(self, *kinds: FindingKind) -> bool:
        return any(finding.kind in kinds for finding in self.findings)

    def including(self, context: Context, more: Iterable[Finding]) -> "Health":
        """With findings that only a face can make, such as those about the index."""
        return judge(context, self.runner, [*self.findings, *self.dismissed, *more])


def _missing_store(context: Context) -> Iterator[Finding]:
    is_there = all(os.path.exists(context.store_path / name) for name in ("HEAD", "objects"))
    if not is_there and (run := last_run.load(context)).had_store:
        facts = {"has_remote": bool(context.config.remotes)}
        yield Finding(FindingKind.STORE_MISSING, path=str(context.store_path), facts=facts, since=run.finished)


def _no_agents(context: Context) -> Iterator[Finding]:
    if not context.config.sources:
        yield Finding(FindingKind.NO_AGENTS, facts={"all_off": True})
    elif (run := last_run.load(context)).finished and run.snapshot == 0 and not run.problems:
        yield Finding(FindingKind.NO_AGENTS, facts={"all_off": False})


# These run after most commands, so they may only read small files.
QUICK_CHECKS: tuple[Callable[[Context], Iterable[Finding]], ...] = (_missing_store, _no_agents)


def glance(context: Context, *, files_changed: bool = False) -> Health:
    """What is known already. It opens the store only if something that was found there may have been put right.

    So it can show that history is not safe, but only `backup.status.overview` can show that it is.
    """
    recorded, accepted = evidence.all_recorded(context), dismissals.load(context)
    standing = [finding for finding in recorded if not dismissals.covers(accepted, finding)]
    sources = {one.subject for one in standing if one.kind in _LOSSES and (files_changed or may_be_outdated(one))}
    if (of_store := any(one.kind in _OF_STORE for one in standing)) or sources:
        from backup.status.recheck import recheck

        with suppress(HansardError):  # then they stand
            recheck(context, sources, of_store=of_store)
            recorded = evidence.all_recorded(context)
    return health_from(context, recorded)


def health_from(context: Context, findings: Iterable[Finding], tips: Mapping[str, str] | None = None) -> Health:
    """These findings and the quick ones. `tips` are the store's, if it has been opened."""
    timeliness = Timeliness(context, last_run.load(context))
    quick = (finding for check in QUICK_CHECKS for finding in check(context))
    found = [*findings, *quick, *timeliness.of_backups(), *timeliness.of_pushes(tips)]
    return judge(context, timeliness.runner, _still_relevant(context, found))


def judge(context: Context, runner: Runner | None, findings: Iterable[Finding]) -> Health:
    """Of several findings about the same thing, the first counts."""
    by_id: dict[str, Finding] = {}
    for finding in findings:
        by_id.setdefault(finding.id, finding)
    accepted = dismissals.load(context)
    ordered = sorted(by_id.values(), key=lambda finding: _ORDER[finding.kind])
    return Health(
        runner,
        tuple(finding for finding in ordered if not dismissals.covers(accepted, finding)),
        tuple(finding for finding in ordered if dismissals.covers(accepted, finding)),
    )


def _still_relevant(context: Context, findings: list[Finding]) -> Iterator[Finding]:
    """Leave out what concerns a remote that was removed or an agent that was turned off, and what another explains."""
    kinds = {finding.kind for finding in findings}
    explained: set[FindingKind] = set()
    if kinds & {FindingKind.STORE_MISSING, FindingKind.SNAPSHOTS_MISSING}:
        explained |= {FindingKind.NOT_BACKED_UP, FindingKind.BACKUP_OVERDUE, FindingKind.PUSH_OVERDUE}
    if FindingKind.STORE_MISSING in kinds:
        explained |= {FindingKind.STORE_DAMAGED, FindingKind.PACK_DAMAGED}
    if FindingKind.BACKUP_NEEDED in kinds:  # the repair has rewritten the snapshots
        explained.add(FindingKind.SNAPSHOTS_MISSING)
    turned_off = _turned_off(context) if any(kind.area is Area.ROOT for kind in kinds) else set()
    found_empty = {one.subject for one in findings if one.kind is FindingKind.PUSH_FAILING and "location" in one.facts}
    for finding in findings:
        area, subject = finding.kind.area, finding.subject
        if finding.kind is FindingKind.REMOTE_MISSING and subject in found_empty:
            continue
        was_removed = area is Area.REMOTE and subject and subject not in context.config.remotes
        if not (finding.kind in explained or was_removed or (area is Area.ROOT and subject in turned_off)):
            yield finding


def _turned_off(context: Context) -> set[str]:
    if context.config.sources == "automatic":
        return set()
    from backup.sources import all_sources, enabled_sources

    return all_sources(context).keys() - enabled_sources(context).keys()
