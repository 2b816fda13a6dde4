"""One sync: back up, exchange snapshots with the remotes, bring the agents up to date, and save what that changed."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from msgspec.structs import replace

from backup.capture import BackupOptions, BackupReport, back_up
from backup.cloud import CLOUD_SOURCES
from backup.context import Context
from backup.errors import HansardError, Problem, Remedy, message_of
from backup.remotes.preview import preview
from backup.remotes.pull import pull
from backup.remotes.push import Pushed, push_all
from backup.remotes.reading import NeedsAgreement
from backup.remotes.settings import Remote, list_remotes
from backup.remotes.state import load_notes, remote_states
from backup.sources import all_sources
from backup.store import Store, StoredItem, tombstones
from backup.store.lock import locked
from backup.store.store import PATIENCE
from restore.records import Action, HeldLoss, RestoreReport, Waiting
from restore.sync.changes import Changes, find_changes
from restore.sync.former_ids import former_ids
from restore.sync.ledger import Ledger, load_ledger, save_ledger
from restore.sync.records import SyncRequest

if TYPE_CHECKING:
    from backup.divergence import CopyHistory
    from restore.sync.plan import SyncPlan

# Given what is being done, it yields a function to tell how many bytes of how many are done.
ProgressBar = Callable[[str], AbstractContextManager[Callable[[int, int], None]]]


@dataclass(slots=True)
class RemoteTransfer:
    """What passed between the store and one remote."""

    remote: Remote
    sent: int = 0
    sent_bytes: int = 0
    fetched: int = 0
    error: HansardError | None = None
    problems: tuple[Problem, ...] = ()
    new_id: str | None = None
    unagreed: bool = False  # another machine has forgotten something that this store still holds


@dataclass(slots=True)
class SyncReport:
    transfers: list[RemoteTransfer]
    ledger: Ledger
    backups: list[BackupReport] = field(default_factory=list)  # the one before and, if anything changed, the one after
    restored: RestoreReport = field(default_factory=RestoreReport)
    losses: list[HeldLoss] = field(default_factory=list)
    is_whole: bool = False  # it looked at everything, as a first sync does
    unknown_sources: list[str] = field(default_factory=list)  # another machine has news of them

    @property
    def unagreed(self) -> bool:
        return any(transfer.unagreed for transfer in self.transfers)

    @property
    def waiting(self) -> list[Waiting]:
        by_path = {one.project.path: one.project for one in self.ledger.waiting if not one.is_excluded}
        return sorted(by_path.values(), key=lambda one: one.path)

    @property
    def is_complete(self) -> bool:
        """A project that is not here and a conversation that is open are no failures: a later sync brings them."""
        transferred = not any(one.error or one.problems or one.unagreed for one in self.transfers)
        brought = not self.restored.problems and not any(step.action == Action.KEEP for step in self.restored.steps)
        return transferred and brought and not self.ledger.unsettled and not any(one.problems for one in self.backups)


class Syncer:
    """`review` is shown a plan that changes something, and stops the run by raising. `wait` is for other writers."""

    def __init__(
        self,
        context: Context,
        request: SyncRequest,
        *,
        review: Callable[[RestoreReport], None] = lambda plan: None,
        progress: ProgressBar = lambda label: nullcontext(lambda done, total: None),
        wait: float = PATIENCE,
    ) -> None:
        if not (remotes := list_remotes(context)):
            raise HansardError("there is no remote to sync through", remedy=Remedy.ADD_REMOTE)
        self._context, self._request, self._wait = context, request, wait
        self._review, self._progress = review, progress
        self.report = SyncReport([RemoteTransfer(remote) for remote in remotes], load_ledger(context))

    def run(self) -> SyncReport:
        with self._alone():
            # A store that was lost comes back before anything is added to it.
            if not Store.exists(self._context.store_path):
                self._pull(self.report.transfers)
            self._back_up()
            self._catch_up({push.remote for push in self._push() if push.has_more or push.unagreed})
        return self.report

    def after_push(self) -> SyncReport:
        """The rest of a sync, for a caller that has backed up and pushed. A remote that failed then is left out."""
        with self._alone():
            self._catch_up({state.remote.name for state in remote_states(self._context, {}) if not state.last_error})
        return self.report

    def dry_run(self) -> SyncReport:
        """What a sync would do here. It reads the remotes, and changes neither them nor the store."""
        context, report = self._context, self.report
        report.backups.append(back_up(context, BackupOptions(dry_run=True)))
        with preview(context) as view:
            for transfer in report.transfers:
                with _noting_failure(transfer):
                    transfer.fetched, transfer.problems = view.add(transfer.remote)
            changes = self._changes(view.store, report.ledger)
            if not report.unagreed and not changes.is_idle:
                self._note(self._plan(view.store, changes, dry_run=True))
        return report

    @contextmanager
    def _alone(self) -> Iterator[None]:
        self._context.state_dir.mkdir(parents=True, exist_ok=True, mode=0o700)
        with locked(self._context.state_dir / "sync.lock", "sync", self._wait):
            yield

    def _catch_up(self, ahead: set[str]) -> None:
        """`ahead` names the remotes that may have something new."""
        transfers = self.report.transfers
        self._pull([transfer for transfer in transfers if transfer.remote.name in ahead])
        for transfer in transfers:  # a remote that is out of reach has not taken its `forget` back
            transfer.unagreed = load_notes(self._context, transfer.remote).unagreed
        # Until the user agrees, this store has what was forgotten, which must not get into an agent.
        has_news = not self.report.unagreed and self._update_agents()
        if has_news:
            self._back_up()
        if has_news or (len(transfers) > 1 and any(transfer.fetched for transfer in transfers)):
            self._push()

    def _back_up(self) -> None:
        with self._progress("Backing up") as progress:
            self.report.backups.append(back_up(self._context, BackupOptions(wait=self._wait), progress))

    def _push(self) -> list[Pushed]:
        transfers = {transfer.remote.name: transfer for transfer in self.report.transfers}
        with self._progress("Pushing") as progress:
            pushes = push_all(self._context, progress=lambda sent: progress(sent, 0))
        for push in pushes:
            transfer = transfers[push.remote]
            transfer.sent += push.snapshots
            transfer.sent_bytes += push.sent_bytes
            transfer.problems = tuple(dict.fromkeys((*transfer.problems, *push.problems)))
            transfer.error, transfer.new_id = push.error or transfer.error, push.new_id or transfer.new_id
        return list(pushes)

    def _pull(self, transfers: list[RemoteTransfer]) -> None:
        for transfer in transfers:
            with _noting_failure(transfer):
                # Nobody is asked: only `pull` itself agrees to another machine's `forget`.
                pulled = pull(self._context, transfer.remote, lambda loss: False, lambda: None)
                transfer.fetched += pulled.snapshots
                transfer.problems = tuple(dict.fromkeys((*transfer.problems, *pulled.problems)))
                transfer.new_id = pulled.new_id or transfer.new_id

    def _update_agents(self) -> bool:
        """Returns whether there is anything to back up afterwards."""
        context = self._context
        with Store.open(context.store_path) as store:
            changes = self._changes(store, load_ledger(context))
            if changes.tips != changes.ledger.examined:
                former_ids(context, store, changes.tips, remember=True)
            if changes.is_idle and not changes.is_whole and not changes.problems:
                self.report.ledger = replace(changes.ledger, examined=changes.tips)
            else:
                return self._carry_out(store, changes)
        save_ledger(context, self.report.ledger)
        return False

    def _changes(self, store: Store, ledger: Ledger) -> Changes:
        changes = find_changes(self._context, store, self._request, ledger)
        self.report.unknown_sources = sorted(changes.unwanted_sources - {*all_sources(self._context), *CLOUD_SOURCES})
        return changes

    def _carry_out(self, store: Store, changes: Changes) -> bool:
        from restore.apply import apply_restore

        with store.locked("sync", self._wait):
            plan = self._plan(store, changes, dry_run=False)
            forgotten = tombstones.of_store(store, changes.tips.values())
        self._note(plan)
        if self.report.restored.changes:
            self._review(self.report.restored)
        # No backup may see a file before the note that says where it came from.
        with store.locked("sync", self._wait):
            if tombstones.of_store(store, store.tips().values()) != forgotten:
                raise HansardError("something was forgotten while the sync ran", "Nothing was changed. Run it again.")
            with self._progress("Updating") as progress:
                apply_restore(plan.restore, progress)
            self._note(plan)
            save_ledger(self._context, self.report.ledger)
        return self.report.restored.changes or any(task.is_news for task in plan.memories)

    def _plan(self, store: Store, changes: Changes, *, dry_run: bool) -> "SyncPlan":
        from restore.sync.plan import plan_sync

        return plan_sync(self._context, store, self._request, changes, dry_run=dry_run, read_history=_read_history)

    def _note(self, plan: "SyncPlan") -> None:
        from restore.plan.report import report_of

        report = self.report
        report.restored, report.ledger = report_of(plan.restore), plan.ledger()
        report.is_whole = plan.changes.is_whole
        report.losses = [HeldLoss(task.entry.location, reason) for task in plan.memories for reason in task.losses]


def _read_history(store: Store, machine: str, tip: str, items: Sequence[StoredItem]) -> "CopyHistory | None":
    """The index's readers say what a turn is, so both give a fork the same id. Most runs need not load them."""
    from memory.replay.forks import read_history

    return read_history(store, machine, tip, items)


@contextmanager
def _noting_failure(transfer: RemoteTransfer) -> Iterator[None]:
    """One remote that fails does not keep the others from their turn."""
    try:
        yield
    except NeedsAgreement:
        transfer.unagreed = True
    except HansardError as error:
        transfer.error = error
    except OSError as error:
        transfer.error = HansardError(message_of(error))
