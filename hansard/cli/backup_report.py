"""Running a backup and wording its report. Free of typer, so that a plain `hansard backup` starts quickly."""

import sys
from collections import Counter
from pathlib import Path

from backup.capture import BackupOptions, BackupReport, back_up
from backup.context import Context
from backup.repair.report import RepairReport
from backup.sources import PROJECT
from hansard.terminal import PARTIAL, Styled, note, print_json, print_table, progress_bar, warn, warn_of
from hansard.wording.backup import backup_problems, why_skipped
from hansard.wording.exclusions import unmatched_exclusion, unmatched_pattern
from hansard.wording.health import closing_lines
from hansard.wording.repair import repair_lines
from hansard.wording.text import plain, size, tilde

_EVERYTHING = BackupOptions()
_MAX_LISTED = 50


def back_up_and_report(
    options: BackupOptions = _EVERYTHING, store: Path | None = None, *, as_json: bool = False
) -> None:
    context = Context.load(store)
    with progress_bar("Backing up") as progress:
        report = back_up(context, options, progress)
    warn_of_backup(report)
    if as_json:
        print_json(backup_json(context, options, report))
    else:
        show_backup(context, options, report)
    warn_of_health(context, options, report)
    if report.problems:
        raise SystemExit(PARTIAL)


def warn_of_backup(report: BackupReport) -> None:
    for repair in report.repairs:
        warn_of_repair(repair)
    warn_of(backup_problems(report))
    for refused in report.refused:
        warn(f"skipped {tilde(refused.path)}, which {why_skipped(refused)}")
    for entry in report.unmatched_exclusions:
        warn(unmatched_exclusion(entry))
    for pattern in report.unmatched_patterns:
        warn(unmatched_pattern(pattern))
    warn_of(report.unwritten, "could not write to")


def warn_of_repair(report: RepairReport) -> None:
    lines = repair_lines(report)
    for line in lines[:_MAX_LISTED]:
        note(line)
    if len(lines) > _MAX_LISTED:
        note(f"... and {len(lines) - _MAX_LISTED:,} more.")


def warn_of_health(context: Context, options: BackupOptions, report: BackupReport) -> None:
    if not options.dry_run:
        if sys.stdout:
            sys.stdout.flush()  # so that these come last, even in a log of both streams
        for line in closing_lines(context, report.started):
            warn(line)


def backup_json(context: Context, options: BackupOptions, report: BackupReport) -> dict[str, object]:
    snapshot, skipped = report.snapshot, [*report.refused, *report.skipped]
    return {
        "store": context.store_path,
        "dry_run": options.dry_run,
        "snapshot": snapshot and {"number": snapshot.number, "id": snapshot.commit},
        "added_bytes": report.added_bytes,
        "stored_bytes": report.stored_bytes,
        "sources": dict(report.sources),
        "problems": backup_problems(report),
        "skipped": [{"source": one.source, "path": one.path, "reason": why_skipped(one)} for one in skipped],
        **({"changes": report.changes} if options.dry_run else {}),
    }


def show_backup(context: Context, options: BackupOptions, report: BackupReport) -> None:
    print_table((skip.source, f"{tilde(skip.path)} {why_skipped(skip)}") for skip in report.skipped)
    if options.dry_run:
        print_table((change.what, tilde(change.path)) for change in report.changes[:_MAX_LISTED])
        if len(report.changes) > _MAX_LISTED:
            print(f"... and {len(report.changes) - _MAX_LISTED:,} more, which --json lists.")
    if report.skipped or (options.dry_run and report.changes):
        print()
    _show_counts(report)
    for source in set(options.sources) - set(report.sources):
        note(f"Found nothing of {source} to back up.")
    if report.sources.keys() == {PROJECT} and not (options.sources or options.only or options.since):
        print("No agent was backed up, only projects' instructions. `hansard config sources list` shows why.")
    if report.joins and report.snapshot:
        print("This home is new to the store. Earlier snapshots are other machines': `hansard snapshots` lists them.")
    print(plain(_conclusion(context, options, report)))


def _show_counts(report: BackupReport) -> None:
    unreadable = Counter(problem.source for problem in report.problems)
    rows = []
    for source in sorted({*report.sources, *unreadable}, key=lambda name: (name == PROJECT, name)):
        counts = report.sources[source]
        rows.append(
            (
                source,
                f"{counts.new:,} new",
                f"{counts.changed:,} changed",
                f"{counts.unchanged:,} unchanged",
                f"{counts.gone:,} gone" if counts.gone else "",
                Styled(f"{unreadable[source]:,} unreadable" if unreadable[source] else "", "red"),
            )
        )
    print_table(rows, right=(1, 2, 3, 4, 5))


def _conclusion(context: Context, options: BackupOptions, report: BackupReport) -> str:
    incomplete = ", incomplete" if report.problems else ""
    if options.dry_run and report.changes:
        return f"Would save a snapshot{incomplete}: {size(report.added_bytes)} to add."
    if report.snapshot:
        where = f" in {tilde(context.store_path)}" if report.snapshot.number == 1 else ""
        amounts = f"{size(report.added_bytes)} added, {size(report.stored_bytes)} stored"
        return f"Saved snapshot {report.snapshot.number}{where}{incomplete}: {amounts}."
    if report.sources or report.problems:
        return "Nothing that could be read has changed." if report.problems else "Nothing has changed."
    return "Found nothing to back up. `hansard config sources list` shows where Hansard looks."
