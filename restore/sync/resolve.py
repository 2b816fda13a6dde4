"""Settling a memory that a sync has left to the user: a conflict with another machine, or a stump."""

from dataclasses import dataclass

from msgspec.structs import replace

from backup.context import Context
from backup.errors import HansardError
from backup.store import Kind, Store
from backup.store.chunks import MAX_CHUNK, digest_of
from backup.store.lineage import edited
from restore.apply import apply_restore
from restore.memories.ancestry import TextVersion
from restore.memories.plan import MemoryTask, TheirVersion
from restore.memories.text_merge import marked_text
from restore.plan.planner import RestorePlan
from restore.records import RestoreReport
from restore.sync.changes import find_changes
from restore.sync.ledger import Ledger, load_ledger, save_ledger
from restore.sync.plan import plan_sync, unsettled_of
from restore.sync.records import SyncRequest, Unsettled


@dataclass(frozen=True, slots=True)
class OpenConflict:
    """Valid while its store is open."""

    about: Unsettled
    mine: TextVersion
    task: MemoryTask

    @property
    def id(self) -> str:
        return digest_of(self.about.path.encode(errors="surrogatepass"))[:12]

    @property
    def theirs(self) -> list[TheirVersion]:
        return self.task.conflicts

    def draft(self, theirs: TheirVersion, my_name: str) -> bytes:
        """Both texts as one, with markers around each place that the user has to decide on."""
        assert self.task.reconciler
        base = None if self.about.is_cut else self.task.reconciler.base_of(self.mine, theirs.version)
        texts = (self.mine.read(), base.read() if base else b"", theirs.version.read())
        return marked_text(self.task.reconciler.git, *texts, names=(my_name, theirs.machine))

    def settle(self, text: bytes) -> RestoreReport:
        """Make this the text here, as an edit that comes after all sides, so that the other machines take it."""
        task, context = self.task, self.task.entry.planning.context
        if len(text) > MAX_CHUNK:
            raise HansardError(f"a memory of over {MAX_CHUNK >> 20} MiB cannot be synced", "Nothing was changed.")
        sides = [self.mine.lineage, *(one.version.lineage for one in self.theirs)]
        after = [edit for side in sides for edit in (*side.edits, *side.after)]
        task.replace_with(TextVersion(edited(digest_of(text), after), lambda: text), is_same=text == self.mine.read())
        plan = RestorePlan(context, task.entry.planning.request, [task], [], None, set(), RestoreReport())
        with Store.open(context.store_path) as store, store.locked("sync"):
            report = apply_restore(plan)
            if report.complete:
                ledger = load_ledger(context)
                unsettled = [one for one in ledger.unsettled if one.path != self.about.path]
                save_ledger(context, replace(ledger, unsettled=unsettled, retry=[*ledger.retry, *self.about.copies]))
        return report


def open_conflicts(context: Context, store: Store) -> list[OpenConflict]:
    """As the files and the store are now, whatever the last sync saw."""
    request = SyncRequest.of(context, only=(Kind.MEMORY,))
    changes = find_changes(context, store, request, Ledger())
    if changes.is_idle:
        return []
    plan = plan_sync(context, store, request, changes, dry_run=True)
    tasks = (task for task in plan.memories if task.conflicts and task.seen)
    found = [
        OpenConflict(unsettled_of(task), task.own.version, task) for task in tasks if task.own and task.own.version
    ]
    return sorted(found, key=lambda conflict: conflict.about.path)
