"""Which project each conversation belongs to.

Some items name their project: a transcript, a session's row. The conversation's other items inherit it.
"""

from collections import ChainMap, defaultdict
from collections.abc import Callable, Collection, Iterator

from msgspec.structs import replace

from backup.capture.catalog import CatalogEntry
from backup.capture.draft import SnapshotDraft
from backup.capture.report import SkipReason
from backup.capture.selection import Exclusions
from backup.errors import Problem
from backup.paths import is_absolute
from backup.store import Item, Project


def scoped(item: Item, project: str | None) -> Item:
    return replace(item, project=project, scope="project") if project else item


class Scopes:
    def __init__(self, draft: SnapshotDraft, exclusions: Exclusions) -> None:
        self._draft, self._exclusions = draft, exclusions
        self._by_source: dict[str, dict[str, str]] = {}
        self._changed: set[tuple[str, str]] = set()
        self._refused: dict[str, Project] = {}
        # Extractors get the excluded projects too: a folder named after one must be recognised to stay out.
        self.known: Collection[str] = ChainMap(draft.projects, self._refused)
        self.in_doubt: set[str] = set()  # sources whose list of conversations could not be read
        self.examined: defaultdict[str, set[str]] = defaultdict(set)  # by source, the conversations that have changed
        # Asked about an item for which no label tells. Set only while some project is excluded.
        self.refuses_unlabelled: Callable[[Item, CatalogEntry | None], SkipReason | None] | None = None

    def add_project(self, path: str | None) -> None:
        if path and is_absolute(path) and path not in self._draft.projects:
            (self._refused if self._exclusions.refuses_project(path) else self._draft.projects)[path] = Project()

    def learn(self, source: str, conversation: str | None, project: str | None, entry: CatalogEntry | None) -> None:
        """Take note of the project that an item names. `entry` is that item as stored."""
        self.add_project(project)
        if conversation and project:
            self.of_source(source)[conversation] = project
            self._exclusions.note_conversation(source, conversation, project)
            if not entry or entry.project != project:
                self._changed.add((source, conversation))

    def of_source(self, source: str) -> dict[str, str]:
        """Each conversation's project."""
        if source not in self._by_source:
            alive = (entry for entry in self._draft.entries[source].values() if not entry.gone)
            self._by_source[source] = {e.conversation: e.project for e in alive if e.conversation and e.project}
        return self._by_source[source]

    def resolve_project(self, item: Item, entry: CatalogEntry | None) -> tuple[Item, SkipReason | None]:
        """The item with its project, and the reason, if any, why it must stay out."""
        source, conversation = item.source, item.conversation
        if conversation and self._exclusions.limits_projects:
            self.examined[source].add(conversation)
        if item.project:
            return item, self._exclusions.refuses(item)
        item = scoped(item, self.of_source(source).get(conversation or "") or (entry.project if entry else None))
        if reason := self._exclusions.refuses(item):
            return item, reason
        if conversation and self._exclusions.refused_conversation(source, conversation):
            return item, SkipReason.EXCLUDED_CONVERSATION
        if item.project or not self.refuses_unlabelled:
            return item, None
        if conversation and source in self.in_doubt:
            return item, self.hold_back(item)
        return item, self.refuses_unlabelled(item, entry)

    def hold_back(self, item: Item) -> SkipReason:
        """Report that an item has to wait for its agent's database."""
        text = "what is new there may belong to an excluded project, which only an unreadable database could tell"
        self._draft.report.problems.append(Problem(item.source, item.root, text))
        return SkipReason.PROJECT_UNKNOWN

    def propagate_projects(self, inherits: Callable[[CatalogEntry], bool]) -> None:
        """Where a conversation's project has changed, give the new one to its items that have not."""
        for entry, project in self._outdated():
            if not entry.gone and inherits(entry) and not self._exclusions.refuses_project(project):
                self._draft.relabel(entry, project)

    def _outdated(self) -> Iterator[tuple[CatalogEntry, str]]:
        for source in sorted({source for source, _ in self._changed}):
            projects = self.of_source(source)
            for entry in self._draft.entries[source].values():
                conversation = entry.conversation or ""
                if (source, conversation) in self._changed and entry.project != projects[conversation]:
                    yield entry, projects[conversation]
