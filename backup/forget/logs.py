"""What the sources declare about stored files. A shared log loses lines, where any other file goes whole."""

from backup.agents.allowlist import Allowlist
from backup.agents.declaration import Files, Root
from backup.context import Context
from backup.exclusions.ties import AgentFile
from backup.sources import all_sources
from backup.store import Item, Kind


class FileRules:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._roots: dict[tuple[str, str], tuple[Root, Allowlist] | None] = {}

    def is_log(self, item: Item) -> bool:
        return item.kind == Kind.HISTORY and bool((file := self.file_of(item)) and file.rule.shared)

    def is_loose(self, item: Item) -> bool:
        return item.conversation is None and bool((file := self.file_of(item)) and file.is_loose)

    def is_companion(self, item: Item) -> bool:
        """Something of no conversation that conversations cannot be restored without."""
        return item.kind == Kind.TABLE or bool((file := self.file_of(item)) and file.rule.companion)

    def file_of(self, item: Item) -> AgentFile | None:
        """A stored file with its declaration, if this machine has one for it."""
        if item.kind == Kind.TABLE or not (declared := self._declared(item)):
            return None
        root, allowlist = declared
        rule = allowlist.rule_for(item.path)
        return AgentFile(item, root, rule) if isinstance(rule, Files) else None

    def root_of(self, item: Item) -> Root | None:
        return declared[0] if (declared := self._declared(item)) else None

    def _declared(self, item: Item) -> tuple[Root, Allowlist] | None:
        if (key := (item.source, item.slot)) not in self._roots:
            source = all_sources(self._context).get(item.source)
            root = source.root(item.slot) if source else None
            self._roots[key] = (root, Allowlist(root)) if root else None
        return self._roots[key]
