"""Logs that all of an agent's conversations share, such as prompt history. They lose lines rather than go whole."""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager

from backup.agents.allowlist import Allowlist
from backup.agents.declaration import Files
from backup.context import Context
from backup.files import open_regular
from backup.sources import all_sources
from backup.store import Item, Kind
from backup.store.tombstones import Tombstones
from backup.system import remove_file


class FileRules:
    """What the sources declare about stored files."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._allowlists: dict[tuple[str, str], Allowlist | None] = {}

    def is_log(self, item: Item) -> bool:
        return bool((rule := self._rule_for(item)) and rule.shared)

    def is_loose(self, item: Item) -> bool:
        """A file of its own that is labelled with no conversation, such as a plan or pasted text."""
        return item.conversation is None and bool(
            (rule := self._rule_for(item)) and not (rule.shared or rule.rewritten)
        )

    def is_companion(self, item: Item) -> bool:
        """Something of no conversation that conversations cannot be restored without."""
        return item.kind == Kind.TABLE or bool((rule := self._rule_for(item)) and rule.companion)

    def _rule_for(self, item: Item) -> Files | None:
        if item.kind != Kind.HISTORY:
            return None
        if (key := (item.source, item.slot)) not in self._allowlists:
            source = all_sources(self._context).get(item.source)
            root = source.root(item.slot) if source else None
            self._allowlists[key] = Allowlist(root) if root else None
        rule = allowlist.rule_for(item.path) if (allowlist := self._allowlists[key]) else None
        return rule if isinstance(rule, Files) else None


@contextmanager
def filtered_copy(context: Context, path: str, source: str, forgotten: Tombstones) -> Iterator[str]:
    """A live log as it may be stored. Needs the store's lock."""
    context.cache_dir.mkdir(parents=True, exist_ok=True, mode=0o700)
    copy = context.cache_dir / "filtered-log"
    remove_file(copy)
    try:
        with open_regular(path) as log, open(copy, "wb") as out:
            status = os.fstat(log.fileno())
            out.writelines(line for line in log if not forgotten.cover_line(source, line))
        os.utime(copy, ns=(status.st_atime_ns, status.st_mtime_ns))
        copy.chmod(stat.S_IMODE(status.st_mode))
        yield str(copy)
    finally:
        remove_file(copy)
