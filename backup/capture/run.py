"""One backup, from taking the lock to noting how it went."""

import sqlite3
from contextlib import closing, nullcontext, suppress

from backup.agents.declaration import Source
from backup.capture.catalog import Catalog
from backup.capture.draft import SnapshotDraft
from backup.capture.report import BackupOptions, BackupReport
from backup.capture.steps import Capture, Progress
from backup.context import Context
from backup.errors import HansardError, Problem, UsageError, message_of, reason_of
from backup.sources import PROJECT, all_sources, enabled_sources, source_ids
from backup.status import last_run
from backup.store import Store
from backup.store.git import GitError
from backup.store.lock import StoreBusy


def back_up(context: Context, options: BackupOptions, progress: Progress | None = None) -> BackupReport:
    if options.dry_run:
        sources = _chosen_sources(context, options)
        with Store.open(context.store_path) if Store.exists(context.store_path) else nullcontext() as store:
            return _capture(context, options, store, sources, progress)
    try:
        report = _with_lock(context, options, progress)
    except (HansardError, OSError) as error:
        if not isinstance(error, StoreBusy | UsageError):
            last_run.note_failure(context, message_of(error))
        raise
    whole = not (options.only or options.since)
    try:
        last_run.note_run(context, report.sources if whole else (), report.problems, whole and not options.sources)
    except OSError as error:
        report.unwritten.append(Problem("state", str(context.state_dir), reason_of(error)))
    return report


def _chosen_sources(context: Context, options: BackupOptions) -> list[Source]:
    if not options.sources:
        return list(enabled_sources(context).values())
    known = all_sources(context)
    return [known[name] for name in dict.fromkeys((*source_ids(options.sources, known), PROJECT))]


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
    def attempt(catalog: Catalog) -> BackupReport:
        report = BackupReport(explain=options.explain)
        with (
            closing(catalog),
            closing(SnapshotDraft(context, store, catalog, report, dry_run=options.dry_run)) as draft,
        ):
            report.starts_again = draft.number == 0 and bool(last_run.load(context).sources)
            report.joins = draft.number == 0 and bool(store and store.tips())
            Capture(context, options, draft, progress).run(sources)
        return report

    try:
        return attempt(Catalog(context.cache_dir, keep=not options.dry_run))
    except sqlite3.Error:  # only the cache's errors get this far, and doing without it costs only time
        if not options.dry_run:
            with suppress(OSError):
                Catalog.discard(context.cache_dir)
        return attempt(Catalog(None, keep=False))
