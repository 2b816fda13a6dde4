"""The store as it would be after a pull, for a dry run. Neither the store nor a remote changes."""

import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from backup.context import Context
from backup.errors import Problem
from backup.forget.logs import FileRules
from backup.forget.plan import loss_of
from backup.machine import known_id
from backup.remotes.connect import connect
from backup.remotes.keys import own_keys
from backup.remotes.reading import NeedsAgreement, gather
from backup.remotes.settings import Remote
from backup.store import Store, branches, tombstones
from backup.store.branches import Ancestry


class PullPreview:
    def __init__(self, context: Context, work: Path, stack: ExitStack) -> None:
        self._context, self._work, self._stack = context, work, stack
        self._local = stack.enter_context(Store.open(context.store_path)) if Store.exists(context.store_path) else None
        self.store = stack.enter_context(branches.scratch(work / "view", *filter(None, [self._local])))
        for machine, tip in self._local.tips().items() if self._local else ():
            branches.set_branch(self.store, machine, tip)

    def add(self, remote: Remote) -> tuple[int, tuple[Problem, ...]]:
        """Take in a remote. Returns how many snapshots are new, and what could not be read."""
        context, work = self._context, Path(tempfile.mkdtemp(dir=self._work))
        into = self._stack.enter_context(branches.scratch(work / "store", *filter(None, [self._local])))
        with connect(remote.place, own_keys(context), work, plain=remote.plain, held=self._local) as connection:
            problems = gather(connection, into).problems
        branches.borrow(self.store, into)
        tips, count = self.store.tips(), 0
        ours = tombstones.of_store(self.store, tips.values())
        forgotten = ours.joined(tombstones.of_store(into, into.tips().values()))
        if self._local and forgotten != ours and (loss := loss_of(self._local, forgotten, FileRules(context))[0]):
            raise NeedsAgreement(loss)
        for machine, theirs in into.tips().items():
            held = tips.get(machine)
            if held and (machine == known_id(context) or not self._is_newer(theirs, held)):
                continue
            count += max(self.store.snapshot(theirs).number - (self.store.snapshot(held).number if held else 0), 0)
            branches.set_branch(self.store, machine, theirs)
        return count, problems

    def _is_newer(self, theirs: str, held: str) -> bool:
        return branches.relation(self.store, held, theirs) in (Ancestry.BEHIND, Ancestry.APART)


@contextmanager
def preview(context: Context) -> Iterator[PullPreview]:
    with tempfile.TemporaryDirectory(prefix="hansard-") as work, ExitStack() as stack:
        yield PullPreview(context, Path(work), stack)
