"""What the store holds of some projects, by the rule of `backup.exclusions.ties`."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from backup.agents.declaration import Root
from backup.agents.extractors import FileProbe
from backup.exclusions.log_lines import LogLine
from backup.exclusions.projects import ProjectSet
from backup.exclusions.ties import AgentFile, BytesProbe, FirstRow, Ties, bytes_of
from backup.forget.logs import FileRules
from backup.store import Store, StoredItem

_MAX_START = 1 << 20


Key = tuple[str, str]  # a conversation's source and id


class Belongings(NamedTuple):
    folders: set[str]  # of the set's, those that the store knows
    conversations: set[Key]
    files: list[StoredItem]  # of no conversation
    lines: set[tuple[str, bytes]]  # of shared logs, each with its source


def belongings_of(
    store: Store,
    items: Sequence[StoredItem],
    projects: ProjectSet,
    labels: Iterable[tuple[Key, str]],
    rules: FileRules,
) -> Belongings:
    """`labels` has further projects of conversations, which only reading them tells."""
    labelled = [((s.item.source, s.item.conversation or ""), s.item.project) for s in items if s.item.project]
    recorded = {path for tip in store.tips().values() for path in store.header(tip).projects}
    by_source: defaultdict[str, dict[str, str]] = defaultdict(dict)
    for (source, conversation), project in (*labelled, *labels):
        recorded.add(project)
        # After a move a conversation has two projects, and goes with either.
        if conversation and not projects.covers(by_source[source].get(conversation)):
            by_source[source][conversation] = project
    found = Belongings(set(filter(None, map(projects.top_of, recorded))), set(), [], set())
    for source in sorted({stored.item.source for stored in items}):
        own = [stored for stored in items if stored.item.source == source]
        history = StoredHistory(store, own, rules, by_source[source], recorded)
        ties = Ties(projects, history)
        ids = {stored.item.conversation for stored in own if stored.item.conversation} | by_source[source].keys()
        found.conversations.update((source, id) for id in ids if ties.of_conversation(id))
        for stored in (stored for stored in own if not stored.item.conversation):
            file = history.stored_files.get(stored)
            if projects.covers_item(stored.item) or (file and ties.of_file(file)):
                found.files.append(stored)
        found.lines.update((source, line) for line in _tied_lines(ties, history))
    return found


def _tied_lines(ties: Ties, history: "StoredHistory") -> Iterator[bytes]:
    prompts = set()
    for line in history.log_lines():
        if ties.of_line(parsed := LogLine.parse(line)):
            yield line
        elif parsed.prompts:
            prompts.add(line)
    yield from ties.of_prompts(prompts)


class StoredHistory:
    """One agent's items, on every machine. `labels` has each conversation's project."""

    def __init__(
        self,
        store: Store,
        items: Sequence[StoredItem],
        rules: FileRules,
        labels: Mapping[str, str],
        projects: Collection[str],
    ) -> None:
        self._store, self._items, self._labels, self._projects = store, items, labels, projects
        self._by_place = {(stored.item.root, stored.item.path): stored for stored in items if not stored.item.part}
        # Labelling takes a match against every pattern, which a file that has a project can do without.
        unlabelled = (one for one in items if not one.item.project or not one.item.conversation)
        self.stored_files = {stored: file for stored in unlabelled if (file := rules.file_of(stored.item))}
        self._logs = [
            stored for stored, file in self.stored_files.items() if file.rule.shared and not file.item.project
        ]
        self._rows: defaultdict[str | None, list[tuple[StoredItem, Root]]] = defaultdict(list)
        for stored in items:
            if stored.item.part and (root := rules.root_of(stored.item)) and root.owner:
                self._rows[stored.item.conversation].append((stored, root))

    def files(self) -> list[AgentFile]:
        return list(self.stored_files.values())

    def label_of(self, conversation: str) -> str | None:
        return self._labels.get(conversation)

    def recorded_projects(self) -> Collection[str]:
        return self._projects

    def probe(self, file: AgentFile, projects: Collection[str]) -> FileProbe:
        def start_of(path: str) -> bytes:
            if not (stored := self._by_place.get((file.item.root, path))):
                raise FileNotFoundError(path)
            return self._store.stream(stored).read(_MAX_START)

        return BytesProbe(file.item, projects, start_of)

    def log_lines(self) -> Iterator[bytes]:
        for log in self._logs:
            for generation in log.item.generations:
                yield from self._store.stream(log, generation.number)

    def first_rows(self, conversation: str) -> Iterator[FirstRow]:
        for stored, root in self._rows.get(conversation, ()):
            yield from (FirstRow(stored.item, root, row.values) for row in self._store.rows(stored)[:1])

    def contents(self, wanted: Callable[[str], bool], *, tied: bool) -> Iterator[tuple[str, bytes]]:
        for stored in self._items:
            if not ((conversation := stored.item.conversation) and wanted(conversation)):
                continue
            if stored.item.part:
                yield from ((conversation, bytes_of(row.values.values())) for row in self._store.rows(stored))
            else:
                yield from ((conversation, block) for block in self._store.blocks(stored))
