"""What stays out, of all that the allowlists permit: what the user excluded, did not ask for, or had forgotten."""

from collections.abc import Callable, Iterable
from functools import cached_property
from typing import TYPE_CHECKING

from msgspec.structs import replace

from backup.agents.declaration import Database, Files
from backup.capture.catalog import Catalog
from backup.capture.draft import SnapshotDraft
from backup.capture.report import BackupOptions, SkipReason
from backup.context import Context
from backup.exclusions import excluded_projects
from backup.exclusions.patterns import ExcludedPatterns, PatternMatches
from backup.files import open_regular
from backup.store import Item, Kind
from backup.store.chunks import MAX_CHUNK, digest_of
from backup.store.coverage import Coverage, content_of_file, content_of_rows
from backup.store.rows import LiveRow, LogUpdate
from backup.store.tombstones import FILE_STATE

if TYPE_CHECKING:
    from backup.exclusions.remembered import RememberedTies

_FILTERED_FOR = "logs filtered for"


class Exclusions:
    def __init__(self, context: Context, options: BackupOptions, coverage: Coverage, catalog: Catalog) -> None:
        self._context, self._only, self._catalog = context, options.only, catalog
        self._coverage, self._forgotten = coverage, coverage.tombstones
        self.projects = excluded_projects(context)
        self.limits_projects = bool(self.projects)
        self.signature = digest_of(ascii(sorted(self.projects.folders)).encode())
        self._patterns = ExcludedPatterns(context)
        self.pattern_matches = PatternMatches(context)

    @cached_property
    def remembered(self) -> "RememberedTies":
        from backup.exclusions.remembered import RememberedTies

        return RememberedTies(self._context)

    def outdate_logs(self, draft: SnapshotDraft) -> None:
        """When other projects are excluded than last time, shared logs are read again though they have not changed."""
        signature = self.signature if self.limits_projects else None
        if self._catalog.note(_FILTERED_FOR) == signature:
            return
        for entries in draft.entries.values():
            could_be_logs = (one for one in entries.values() if one.kind == Kind.HISTORY and not one.conversation)
            outdated = {entry.key: replace(entry, signature="") for entry in could_be_logs}
            entries.update(outdated)
            self._catalog.record(draft.machine, outdated.values())
        self._catalog.set_note(_FILTERED_FOR, signature)

    def wants(self, kind: str) -> bool:
        return not self._only or kind in self._only

    def refuses_project(self, project: str | None) -> SkipReason | None:
        return SkipReason.EXCLUDED_PROJECT if self.projects.covers(project) else None

    def refuses_file(self, root: str, path: str, rule: Files | Database) -> SkipReason | None:
        """The reason, if any, that needs no look inside the file."""
        self.pattern_matches.try_on(root, path)
        if not self.wants(rule.kind if isinstance(rule, Files) else Kind.TABLE):
            return SkipReason.OTHER_KIND
        if isinstance(rule, Files) and rule.extra and rule.extra not in self._context.config.include:
            return SkipReason.NOT_INCLUDED
        if self._patterns.cover(root, path):
            return SkipReason.EXCLUDED_PATTERN
        return None

    def refuses(self, item: Item) -> SkipReason | None:
        if self._forgotten.cover_conversation(item.source, item.conversation):
            return SkipReason.FORGOTTEN
        return SkipReason.EXCLUDED_PROJECT if self.limits_projects and self.projects.covers_item(item) else None

    def refuses_content(self, item: Item, path: str, signature: str) -> SkipReason | None:
        """Whether a file is still as it was when it was forgotten. Raises OSError."""

        def content() -> str:
            with open_regular(path) as file:
                return content_of_file(iter(lambda: file.read(MAX_CHUNK), b""))

        kind = self._coverage.covering_kind(item, content)
        if kind == FILE_STATE:  # a companion may be needed by the next run
            self._catalog.set_note(_note(item.root, item.path), signature)
        return SkipReason.FORGOTTEN_CONTENT if kind else None

    def refuses_rows(self, item: Item, rows: Callable[[], Iterable[LiveRow]]) -> SkipReason | None:
        kind = self._coverage.covering_kind(item, lambda: content_of_rows(item, lambda: LogUpdate(()).changes(rows())))
        return SkipReason.FORGOTTEN_CONTENT if kind else None

    def note_conversation(self, source: str, conversation: str, project: str) -> None:
        """Remember whether its project keeps it out: the next run may not read the one item that names that."""
        if self.limits_projects:
            refused = self.refuses_project(project)
            self._catalog.set_note(_note(source, conversation), self.signature if refused else None)
            self.remembered.note(source, conversation, project if refused else None)

    def refused_conversation(self, source: str, conversation: str) -> bool:
        if not self.limits_projects:
            return False
        # The note is saved together with the snapshot, so it holds even if the state could not be written.
        is_noted = self._catalog.note(_note(source, conversation)) == self.signature
        return is_noted or self.projects.covers(self.remembered.project_of(source, conversation))

    def note_file(self, item: Item, signature: str) -> None:
        """Remember a file that is forgotten by name, so that an idle run need not look into it."""
        if self._forgotten.cover_conversation(item.source, item.conversation):
            self._catalog.set_note(_note(item.root, item.path), signature)

    def refused_file(self, root: str, path: str, signature: str) -> bool:
        return bool(self._forgotten and signature) and self._catalog.note(_note(root, path)) == signature


def _note(within: str, name: str) -> str:
    # Hashed, or the cache would name what was forgotten.
    return "left out:" + digest_of(f"{within}/{name}".encode(errors="surrogatepass"))
