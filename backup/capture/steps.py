"""The steps of a snapshot, in order."""

import os
from collections.abc import Callable, Iterator
from itertools import chain
from typing import TYPE_CHECKING

from msgspec.structs import replace

from backup.agents.declaration import Source, history
from backup.agents.roots import FoundRoot, find_roots, is_present, selected_roots
from backup.capture.bulk import BulkCapture, reading_workers
from backup.capture.catalog import CatalogEntry
from backup.capture.draft import SnapshotDraft
from backup.capture.file_items import FileJob, save_file
from backup.capture.gone import mark_gone
from backup.capture.json_filter import copy_of_allowed_fields
from backup.capture.projects import ProjectSearch, project_folders
from backup.capture.report import BackupOptions, SkipReason
from backup.capture.scanner import Scanner
from backup.capture.scopes import Scopes
from backup.capture.selection import Exclusions
from backup.capture.table_items import DatabaseCapture
from backup.context import Context
from backup.errors import Problem, reason_of
from backup.restored import restored_projects
from backup.sources import PROJECT

if TYPE_CHECKING:
    from backup.capture.live_ties import LiveTies

# Told the bytes dealt with so far, and the bytes found so far.
Progress = Callable[[int, int], None]


class Capture:
    def __init__(
        self, context: Context, options: BackupOptions, draft: SnapshotDraft, progress: Progress | None
    ) -> None:
        self._context, self._options, self._draft, self._progress = context, options, draft, progress
        self._report = draft.report
        self._exclusions = Exclusions(context, options, draft.coverage, draft.catalog)
        self._scopes = Scopes(draft, self._exclusions)
        self._scanner = Scanner(context, draft, self._exclusions, self._scopes, options, self._take_file)
        self._ties: LiveTies | None = None
        self._workers = reading_workers(dry_run=options.dry_run)
        self._bulk = self._workers and BulkCapture[FileJob](draft, self._workers, lambda job: self._advance(job.size))
        self._files: list[FileJob] = []
        self._done = self._total = 0.0

    def close(self) -> None:
        if self._workers:
            self._workers.close()

    def run(self, chosen: list[Source]) -> None:
        sources = {source.id: source for source in chosen}
        roots = [found for source in sources.values() for found in self._roots_of(source)]
        self._exclusions.outdate_logs(self._draft)
        for path in restored_projects(self._context):
            self._scopes.add_project(path)
        for found in roots:
            self._scanner.add_root(found)
        self._store_scanned()

        # Only now are all projects known.
        search = ProjectSearch(self._draft, str(self._context.home), self._projects(roots), self._options)
        search.scan(self._scanner, sources.values())
        self._store_scanned()
        search.finish()

        if self._options.since is None:
            self._mark_gone(list(sources.values()), {*self._draft.projects, *search.folders} - {r.path for r in roots})
        self._scopes.propagate_projects(lambda entry: self._inherits(sources[entry.source], entry))
        self._finish_exclusions()
        self._draft.commit()
        self._look_for_unknown()
        self._report_unmatched_patterns()
        self._deduplicate_report()

    def _roots_of(self, source: Source) -> list[FoundRoot]:
        for path in selected_roots(self._context, source):
            if not is_present(path):
                reason = f"does not exist, but {source.variable} names it"
                self._report.problems.append(Problem(source.id, path, reason))
        roots = find_roots(self._context, source)
        if not roots and source.id in self._options.sources:
            self._report.skip(source.id, source.name, SkipReason.NOT_INSTALLED)
        return roots

    def _projects(self, roots: list[FoundRoot]) -> list[str]:
        recorded = set(self._draft.projects)
        if self._options.sources and PROJECT not in self._options.sources:
            recorded = {path for found in roots for path in self._scopes.of_source(found.source.id).values()}
        folders = project_folders(self._context, self._report, recorded, roots)
        return [path for path in folders if not self._exclusions.refuses_project(path)]

    def _take_file(self, job: FileJob) -> None:
        """A file that names its own project need not wait for the rest of the listing."""
        self._total += job.size
        needs_others = not job.item.project or self._exclusions.limits_projects or self._options.since
        if needs_others or not self._give_to_workers(job):
            self._files.append(job)

    def _store_scanned(self) -> None:
        databases, files, self._files = self._scanner.take_databases(), self._files, []
        self._total += sum(job.size for job in databases)
        if self._exclusions.limits_projects:
            from backup.capture.live_ties import LiveTies

            self._ties = LiveTies(self._draft, self._scopes, self._exclusions, databases, list(files))
            self._scopes.refuses_unlabelled = self._ties.refuses
        # A list of conversations may be all that knows their projects, so those come first.
        for database in sorted(databases, key=lambda job: not job.declared.names_projects):
            capture = DatabaseCapture(
                self._draft, database, self._exclusions, self._scopes, self._options, self._workers
            )
            capture.run(self._scanner.active[database.item.source], self._advance)
        files = [job for job in _emptying(files) if not self._give_to_workers(job)]
        files += self._bulk.finish() if self._bulk else ()
        if self._draft.forgotten:  # a new conversation brings its forgotten companions back
            files.sort(key=lambda job: job.rule.companion)
        for job in _emptying(files):
            if admitted := self._admitted(job):
                self._store_file(admitted)
            self._advance(job.size)

    def _give_to_workers(self, job: FileJob) -> bool:
        """Whether it is dealt with, unless they hand it back."""
        if not (self._bulk and job.suits_workers and self._draft.stands_alone(job.item)):
            return False
        if admitted := self._admitted(job):
            self._bulk.add(admitted)
        else:
            self._advance(job.size)
        return True

    def _admitted(self, job: FileJob) -> FileJob | None:
        """The job with its project, if its file has to be read."""
        job, reason = self._scanner.with_project(job)
        item, entry = job.item, job.entry
        if reason:
            self._report.skip(item.source, item.location, reason)
            self._exclusions.note_file(item, job.signature)
        elif entry and job.signature and entry.signature == job.signature and not self._options.full:
            self._draft.unchanged(entry, entry.signature)
        else:
            self._scopes.add_project(item.project)
            return job
        return None

    def _store_file(self, job: FileJob) -> None:
        item = job.item
        try:
            if reason := self._save(job):
                self._report.skip(item.source, item.location, reason)
        except OSError as error:
            if error.filename not in (None, job.path):  # ours, such as a full disk at a checkpoint
                raise
            if isinstance(error, FileNotFoundError):  # deleted since it was listed
                self._scanner.seen[item.source].discard((item.root, item.path))
            else:
                self._report.unreadable(item.source, item.location, error)

    def _save(self, job: FileJob) -> SkipReason | None:
        """Store a file, or say why it stays out."""
        if reason := self._exclusions.refuses_content(job.item, job.path, job.signature):
            return reason
        if self._progress:
            job = replace(job, reached=self._show_progress)
        if job.rule.only_fields:
            with copy_of_allowed_fields(job) as path:
                save_file(self._draft, replace(job, elsewhere=path))
            return None
        ties = None if job.item.project else self._ties  # one project's own log holds no other's lines
        if not (job.rule.shared and (ties or self._draft.forgotten)):
            save_file(self._draft, job)
            return None
        from backup.capture.live_ties import ProjectUnknown
        from backup.capture.log_filter import filtered_copy

        try:
            with filtered_copy(job, self._draft.forgotten, ties) as path:
                if job.item.size and not job.entry and not os.path.getsize(path):  # no line of it is left
                    return SkipReason.EXCLUDED_PROJECT if ties else SkipReason.FORGOTTEN
                save_file(self._draft, replace(job, elsewhere=path))
        except ProjectUnknown:
            return self._scopes.hold_back(job.item)
        return None

    def _finish_exclusions(self) -> None:
        if not self._exclusions.limits_projects:
            return
        from backup.exclusions.entries import list_exclusions

        remembered = self._exclusions.remembered
        listed = list_exclusions(self._context, {*self._draft.projects, *remembered.projects})
        self._report.unmatched_exclusions = [exclusion.entry for exclusion in listed if not exclusion.matches]
        try:
            if not self._options.dry_run:
                remembered.save()
        except OSError as error:
            self._report.unwritten.append(Problem("state", str(self._context.state_dir), reason_of(error)))

    def _report_unmatched_patterns(self) -> None:
        options = self._options
        if not (options.sources or options.only or options.since):
            files = chain.from_iterable(self._scanner.seen.values())
            self._report.unmatched_patterns = self._exclusions.pattern_matches.finish(files, save=not options.dry_run)

    def _look_for_unknown(self) -> None:
        unknown = self._scanner.unknown
        if self._options.dry_run:
            return
        if not self._options.only and not self._options.since:
            unknown.look_at_paths(lambda root, path: self._exclusions.refuses_file(root, path, history()) is not None)
        try:
            unknown.save()
        except OSError as error:
            self._report.unwritten.append(Problem("state", str(self._context.state_dir), reason_of(error)))

    def _advance(self, size: float) -> None:
        self._done += size
        self._show_progress(0)

    def _show_progress(self, underway: int) -> None:
        if self._progress:
            self._progress(int(min(self._done + underway, self._total)), int(self._total))

    def _mark_gone(self, sources: list[Source], projects: set[str]) -> None:
        for source in sources:
            mark_gone(
                self._draft,
                source,
                self._exclusions,
                seen=self._scanner.seen[source.id],
                listed=self._scanner.listed[source.id],
                only_listed=bool(selected_roots(self._context, source)),
                projects=projects,
            )

    def _inherits(self, source: Source, entry: CatalogEntry) -> bool:
        """Whether an item has no word of its own on its project."""
        roots = (root for root in source.roots if not root.in_projects)
        rules = [rule for root in roots if (rule := self._scanner.allowlist(root).rule_for(entry.path))]
        return bool(rules) and not (entry.project and any(rule.names_projects for rule in rules))

    def _deduplicate_report(self) -> None:
        """Say each thing once. Two of a source's roots may be one folder, and what one skips the other may take."""
        report = self._report
        named = {(problem.source, os.path.normpath(problem.path)) for problem in report.problems}
        report.problems = [
            problem
            for problem in dict.fromkeys(report.problems)
            if problem not in report.denied
            or (problem.source, os.path.dirname(os.path.normpath(problem.path))) not in named
        ]
        report.refused = list(dict.fromkeys(report.refused))
        if report.explain:
            taken = {os.path.join(root, path) for seen in self._scanner.seen.values() for root, path in seen}
            taken |= {path[: end + 1] for path in taken for end, letter in enumerate(path) if letter == "/"}
            report.skipped = [
                skip
                for skip in dict.fromkeys(report.skipped)
                if not (skip.reason in (SkipReason.NOT_ALLOWED, SkipReason.UNWANTED) and skip.path in taken)
            ]


def _emptying(jobs: list[FileJob]) -> Iterator[FileJob]:
    """Each job's memory is then free for what the run goes on to gather."""
    jobs.reverse()
    while jobs:
        yield jobs.pop()
