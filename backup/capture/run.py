"""One backup, from taking the lock to noting how it went."""

import sqlite3
from contextlib import closing, nullcontext, suppress

from backup.agents.declaration import Source
from backup.capture.catalog import Catalog, CatalogFailed
from backup.capture.draft import SnapshotDraft
from backup.capture.report import BackupOptions, BackupReport
from backup.capture.steps import Capture, Progress
from backup.context import Context
from backup.errors import HansardError, Problem, UsageError, message_of, reason_of
from backup.repair.automatic import repair_after, repair_if_due
from backup.repair.damage import note_backed_up, note_damage
from backup.sources import PROJECT, all_sources, enabled_sources, source_ids
from backup.status import evidence, last_run
from backup.status.findings import FindingKind
from backup.status.last_run import NewestSnapshot
from backup.status.restarts import note_restart
from backup.store import Damage, DamagedStore, Store
from backup.store.branches import stamp
from backup.store.git import GitError
from backup.store.lock import StoreBusy


def back_up(context: Context, options: BackupOptions, progress: Progress | None = None) -> BackupReport:
    if options.dry_run:
        sources = _chosen_sources(context, options)
        with Store.open(context.store_path) if Store.exists(context.store_path) else nullcontext() as store:
            return _capture(context, options, store, sources, progress)
    whole = not (options.only or options.since)
    everything = whole and not options.sources
    try:
        report = _with_repairs(context, options, progress)
    except Exception as error:  # even a bug of ours
        if not isinstance(error, StoreBusy | UsageError):
            last_run.note_failure(context, message_of(error), everything=everything)
        raise
    tip = report.newest
    newest = NewestSnapshot(tip.number, tip.commit, stamp(tip)) if tip else None
    try:
        last_run.note_run(
            context, report.sources if whole else (), report.problems, everything=everything, newest=newest
        )
    except OSError as error:
        report.unwritten.append(Problem("state", str(context.state_dir), reason_of(error)))
    if everything:
        note_backed_up(context)
    _record_losses(context, report)
    return report


def _record_losses(context: Context, report: BackupReport) -> None:
    """For the sources that have just lost something, and for those that may have got something back."""
    if not report.snapshot:
        return
    recorded = {one.subject for one in evidence.all_recorded(context) if one.kind is FindingKind.WIPED}
    with_new_items = {name for name, counts in report.sources.items() if counts.new}
    if sources := report.with_losses | (recorded & with_new_items):
        from backup.status.recheck import recheck

        with suppress(HansardError):  # the snapshot is safe, and has the marks from which `status` will tell the same
            recheck(context, sources)


def _chosen_sources(context: Context, options: BackupOptions) -> list[Source]:
    if not options.sources:
        return list(enabled_sources(context).values())
    known = all_sources(context)
    return [known[name] for name in dict.fromkeys((*source_ids(options.sources, known), PROJECT))]


def _with_repairs(context: Context, options: BackupOptions, progress: Progress | None) -> BackupReport:
    repairs = [repair_if_due(context, options.wait)]
    try:
        report = _with_lock(context, options, progress)
    except (DamagedStore, GitError) as error:
        if not (repaired := repair_after(context, error, options.wait)):
            raise
        repairs.append(repaired)
        report = _with_lock(context, options, progress)
    note_damage(context, (Damage(problem.path, "a backup could not read it") for problem in report.damage))
    report.repairs = list(filter(None, repairs))
    return report


def _with_lock(context: Context, options: BackupOptions, progress: Progress | None) -> BackupReport:
    sources = _chosen_sources(context, options)
    with Store.open_or_create(context.store_path) as store, store.locked("backup", options.wait):
        report = _capture(context, options, store, sources, progress)
        try:
            if report.snapshot:
                store.repack_if_due()
        except GitError as error:  # the snapshot is safe, and merging only saves space
            report.unwritten.append(Problem("store", str(store.path / "objects/pack"), error.cause))
        return report


def _capture(
    context: Context, options: BackupOptions, store: Store | None, sources: list[Source], progress: Progress | None
) -> BackupReport:
    before = last_run.load(context)

    def attempt(catalog: Catalog) -> BackupReport:
        report = BackupReport(explain=options.explain)
        with (
            closing(catalog),
            closing(SnapshotDraft(context, store, catalog, report, dry_run=options.dry_run)) as draft,
        ):
            if before.is_ahead_of(draft.number) and not options.dry_run:
                note_restart(context, before, draft.number)
            report.joins = draft.number == 0 and bool(store and store.tips())
            with closing(Capture(context, options, draft, progress)) as capture:
                capture.run(sources)
            report.newest = store.snapshot(draft.writer.parent) if store and draft.writer.parent else None
        return report

    try:
        return attempt(Catalog(context.cache_dir, keep=not options.dry_run))
    except (sqlite3.Error, CatalogFailed):  # only the cache's errors get this far, and doing without it costs only time
        if not options.dry_run:
            with suppress(OSError):
                Catalog.discard(context.cache_dir)
        return attempt(Catalog(None, keep=False))
