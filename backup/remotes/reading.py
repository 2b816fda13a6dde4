"""Reading a store that is somewhere else, and taking its branches into the local one."""

import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import msgspec

from backup import machine as this_machine
from backup.context import Context
from backup.errors import HansardError, Problem, Remedy
from backup.forget import apply
from backup.forget.logs import FileRules
from backup.forget.plan import Loss, loss_of
from backup.remotes.connect import connect
from backup.remotes.connection import Connection
from backup.remotes.encrypted import EncryptedRemote
from backup.remotes.keys import own_keys, read_keys
from backup.remotes.locations import Location, parse
from backup.remotes.plain import holds_store
from backup.remotes.settings import Remote, find_remote
from backup.remotes.state import load_notes, mark_damaged
from backup.store import Store, branches, forks, tombstones
from backup.store.branch_folders import BranchFolders
from backup.store.branches import Ancestry
from backup.store.repair import force_branch
from backup.store.rewrite import rewritten
from backup.store.upkeep import size_on_disk


class RemoteStore(msgspec.Struct, frozen=True):
    store: Store
    encrypted: bool = False
    problems: tuple[Problem, ...] = ()  # what could not be read; the rest is there
    damaged: tuple[str, ...] = ()  # the branches that those touch


class Adoption(msgspec.Struct, frozen=True):
    snapshots: int  # new to the local store
    machines: tuple[str, ...]  # whose branches moved
    new_id: str | None = None  # this machine's, if another had its old one
    purged: Loss | None = None


class NeedsAgreement(HansardError):
    def __init__(self, loss: Loss) -> None:
        hint = "Nothing was taken into this store."
        message = "another machine has forgotten things that this store still holds"
        super().__init__(message, hint, remedy=Remedy.REVIEW_PULL)
        self.loss = loss


@contextmanager
def open_location(context: Context, location: str, key_file: Path | None = None) -> Iterator[RemoteStore]:
    """A copied store, a remote of any kind, or the name of one. Keeps nothing but a record of any damage."""
    remote = find_remote(context, location)
    place = remote.place if remote else parse(location)
    keys = read_keys(key_file) if key_file else own_keys(context)
    with tempfile.TemporaryDirectory(prefix="hansard-") as work, read(place, keys, Path(work)) as found:
        if remote:
            mark_damaged(context, remote, found.problems)
        if not found.store.tips():
            why = f": {found.problems[0].path}: {found.problems[0].reason}" if found.problems else " yet"
            raise HansardError(f"{place.shown} has no snapshot that can be read{why}", "Nothing was changed.")
        yield found


@contextmanager
def read(place: Location, keys: list[str], work: Path, plain: bool | None = None) -> Iterator[RemoteStore]:
    """All that a location holds, from it alone."""
    with ExitStack() as stack:
        path = Path(place.address)
        if place.kind == "folder" and Store.exists(path) and _is_store(path) and plain is not False:
            store = stack.enter_context(Store.open(path))
            if (ends := forks.in_plain_remote(store)) and not store.unreadable_refs:
                tips = store.tips() | {forks.branch_for(end): end for end in ends}
                store = stack.enter_context(branches.scratch(work / "store", store))
                for machine, tip in tips.items():
                    force_branch(store, machine, tip)
            yield RemoteStore(store)
            return
        store = stack.enter_context(branches.scratch(work / "store"))
        with connect(place, keys, work, plain=plain) as connection:
            found = gather(connection, store)
        yield found


def room_to_read(context: Context, remote: Remote) -> int:
    """About how many bytes `read` puts into its work folder. A remote may also have machines that the store lacks."""
    downloaded, decrypted = remote.place.kind != "folder", not remote.plain
    size = max(size_on_disk(context.store_path), load_notes(context, remote).size)
    return (downloaded + decrypted) * (size + size // 10)  # git adds an index to each pack


def _is_store(path: Path) -> bool:
    """A repository in a folder is either a store, or what carries an encrypted remote."""
    names = BranchFolders(path).branches()
    return not names or holds_store(names)


def gather(connection: Connection, into: Store) -> RemoteStore:
    """Give a scratch store the remote's branches."""
    problems, damaged = [Problem("", fault.path, fault.reason) for fault in connection.faults()], []
    heads = connection.heads()
    for machine, head in heads.items():
        fetched = connection.fetch(machine, into)
        if faults := dict.fromkeys([*fetched.problems, *filter(None, [head.fault])]):
            problems += (Problem(machine, fault.path, fault.reason) for fault in faults)
            damaged.append(machine)
        if fetched.tip:
            into.header(fetched.tip)  # refuses a newer format
            branches.set_branch(into, machine, fetched.tip)
    for machine in heads:
        found = connection.forks(machine, into, into.tips().values())
        problems += () if machine in damaged else found.problems
        for tip in found.tips:
            branches.set_branch(into, forks.branch_for(tip), tip)
    return RemoteStore(into, isinstance(connection, EncryptedRemote), tuple(problems), tuple(damaged))


def adopt(context: Context, source: Store, agreed: Callable[[], object] | None = None) -> Adoption:
    """Take another store's snapshots into the local one, but for what either has forgotten.

    `agreed` lets that remove things from the local store, and is called to delete the copies that others keep.
    """
    if source.path.resolve() == context.store_path.resolve():
        return Adoption(0, ())
    with (
        Store.open_or_create(context.store_path) as store,
        store.locked("pull"),
        tempfile.TemporaryDirectory(prefix="hansard-") as work,
        branches.scratch(Path(work, "store"), store, source) as view,
    ):
        rules, incoming = FileRules(context), source.tips()
        ours = tombstones.of_store(store, store.tips().values())
        forgotten = ours.joined(tombstones.of_store(source, incoming.values()))
        loss = None
        if forgotten != ours and store.tips():
            if (loss := loss_of(store, forgotten, rules)[0]) and agreed is None:
                raise NeedsAgreement(loss)
            apply.begin(context, store, forgotten, agreed if loss and agreed else lambda: None)
        adopter = _Adopter(context, store, view, lambda tip: rewritten(view, tip, forgotten, rules.is_log))
        for machine, tip in incoming.items():
            adopter.take(machine, tip)
        view.close()
        apply.finish(context, store)  # last, since the source may lean on objects that this purges
        store.repack_if_due()
    return Adoption(adopter.snapshots, tuple(adopter.machines), adopter.new_id, loss or None)


class _Adopter:
    def __init__(self, context: Context, store: Store, view: Store, cleaned: Callable[[str], str]) -> None:
        self._context, self._store, self._view, self._cleaned = context, store, view, cleaned
        self.snapshots = 0
        self.machines: list[str] = []
        self.new_id: str | None = None

    def take(self, machine: str, tip: str) -> None:
        store, view = self._store, self._view
        local = store.tips().get(machine)
        ours, theirs = self._cleaned(local) if local else None, self._cleaned(tip)
        relation = branches.relation(view, ours, theirs) if ours else None
        if relation in (Ancestry.SAME, Ancestry.AHEAD):
            return
        if not local and machine == forks.branch_for(tip) and not forks.uncovered(view, [tip], store.tips().values()):
            return  # a fork that this store has under another name
        branches.copy(view, store, [theirs])
        if local and machine == this_machine.known_id(self._context):
            self.new_id = take_new_id(self._context, store)
        elif local and relation is Ancestry.APART:
            self._keep_apart(machine, local)
        branches.set_branch(store, machine, theirs)
        self.machines.append(machine)
        if ours and relation is Ancestry.BEHIND:
            # Counting only where they differ spares a walk of both histories. After a rewrite, that can be everywhere.
            self.snapshots += branches.count(view, theirs, ours) - branches.count(view, ours, theirs)
        else:
            self.snapshots += branches.count(view, theirs)

    def _keep_apart(self, machine: str, local: str) -> None:
        """We had the snapshots of one clone, and the branch now has the other's. Ours get a branch of their own."""
        others = [tip for name, tip in self._store.tips().items() if name != machine]
        if not any(branches.contains(self._store, tip, local) for tip in others):
            branches.set_branch(self._store, forks.branch_for(local), local)


def take_new_id(context: Context, store: Store) -> str:
    """Go on under a new id when another machine has this one's, as after a disk was cloned. Needs the lock."""
    old, new = this_machine.machine_id(context), this_machine.new_id()
    tip = store.tips()[old]
    # In this order, an interruption at worst leaves the same snapshots under two names.
    branches.set_branch(store, new, tip)
    this_machine.set_id(context, new)
    branches.delete_branch(store, old, tip)
    return new
