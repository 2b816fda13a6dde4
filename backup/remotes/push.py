"""Bringing remotes up to date with the store."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from backup.context import Context
from backup.errors import HansardError, Problem, disk_advice, reason_of
from backup.forget.apply import finish_if_begun
from backup.machine import known_id
from backup.remotes.connect import NothingThere, connect, worded
from backup.remotes.connection import Connection, Progress
from backup.remotes.encrypted import EncryptedRemote
from backup.remotes.keys import own_keys
from backup.remotes.plain_repair import repair_hosted, repair_plain
from backup.remotes.pusher import IN_STORE, Pushed, Pusher
from backup.remotes.settings import Remote, named_remotes
from backup.remotes.state import RemoteNotes, cache_folder, load_notes, mark_damaged, save_notes, workspace
from backup.repair import damage
from backup.repair.automatic import repair_if_due
from backup.repair.report import RepairReport
from backup.repair.run import repair_store
from backup.store import Damage, DamagedStore, Store
from backup.store.integrity import has_objects
from backup.store.lock import StoreBusy
from backup.store.partial import is_object_id
from backup.store.verify import verify

__all__ = ["Pushed", "push_all"]


def push_all(
    context: Context,
    names: Sequence[str] = (),
    *,
    dry_run: bool = False,
    progress: Progress = lambda sent: None,
    on_repair: Callable[[RepairReport], None] = lambda report: None,
) -> tuple[Pushed, ...]:
    """Push to these remotes, or to all. One that fails has an `error`, and the others still get their turn.

    Damage in the store that stands in the way is repaired or set aside, and `on_repair` is told of that.
    """
    results = []
    for remote in named_remotes(context, names):
        result = _push(context, remote, dry_run, progress)
        if report := None if dry_run else _repair_for(context, result):
            on_repair(report)
        if report or (not dry_run and _was_stopped_by_its_damage(context, remote, result)):
            first, result = result, _push(context, remote, dry_run, progress)
            result.snapshots += first.snapshots
            result.sent_bytes += first.sent_bytes
            result.new_id = result.new_id or first.new_id
        results.append(result)
    return tuple(results)


def _repair_for(context: Context, result: Pushed) -> RepairReport | None:
    left_out = [Damage(one.path, one.reason) for one in result.problems if one.source == IN_STORE]
    if not isinstance(result.error, DamagedStore):
        damage.note_damage(context, left_out)
        return repair_if_due(context) if left_out else None
    damage.note_damage(context, [result.error.damage])
    with suppress(HansardError, OSError):  # the push has failed already, and its error says why
        return repair_store(context, must_push=True)
    return None


def _was_stopped_by_its_damage(context: Context, remote: Remote, result: Pushed) -> bool:
    """Git builds on what a plain remote has, and does not say so when that is damaged. Records what it finds."""
    is_plain_folder = remote.plain and remote.place.kind == "folder"
    if not (result.error and is_plain_folder) or isinstance(result.error, StoreBusy | NothingThere | DamagedStore):
        return False
    notes, found = load_notes(context, remote), []
    with suppress(HansardError, OSError), workspace(context, "check"), Store.open(Path(remote.place.address)) as there:
        # A disk that stays full or read-only is not read through again at each attempt.
        if not notes.damaged and (notes.failures <= 1 or not has_objects(there, newest_only=False)):
            found = [Problem(one.machine, one.where, one.reason) for one in verify(there).damage]
            mark_damaged(context, remote, found)
    return bool(found)


def _push(context: Context, remote: Remote, dry_run: bool, progress: Progress) -> Pushed:
    with Store.open(context.store_path) as store:
        return _push_from(context, store, remote, dry_run, progress)


def _push_from(context: Context, store: Store, remote: Remote, dry_run: bool, progress: Progress) -> Pushed:
    result, notes = Pushed(remote.name), load_notes(context, remote)
    try:
        with workspace(context, "push") as work:
            if not dry_run:
                finish_if_begun(context, store)
                _repair_if_plain(store, remote, notes, work)
            cache = None if dry_run else cache_folder(context, remote)
            keys = own_keys(context)
            with connect(remote.place, keys, work, plain=remote.plain, cache=cache, held=store) as connection:
                connection.sent.progress = progress
                _unmark_replaced(context, remote, notes, connection)
                Pusher(context, store, connection, notes, result, dry_run).run(work)
                notes.size = connection.size() if isinstance(connection, EncryptedRemote) else 0
            if not dry_run:
                _return_lost_files(context, store, remote, notes, work)
                _note_what_remains(context, remote, notes, result)
    except StoreBusy as error:  # the run that is in the way keeps its own record
        result.error = error
        return result
    except HansardError as error:
        result.error = error
    except OSError as error:
        result.error = HansardError(f"{error.filename or 'this machine'}: {reason_of(error)}", disk_advice(error))
    notes.last_hint = result.error.hint if result.error else ""
    if result.error and notes.holds_forgotten:
        result.error.hint = f"What was forgotten is still there. {result.error.hint}".rstrip()
    if not dry_run:
        notes.last_attempt = datetime.now(UTC).replace(microsecond=0)
        notes.last_error = result.error.message if result.error else None
        notes.found_nothing = isinstance(result.error, NothingThere)
        notes.last_push = notes.last_push if result.error else notes.last_attempt
        notes.failures = notes.failures + 1 if result.error else 0
        with suppress(OSError):  # a full disk may be the very failure, and must not hide its own message
            save_notes(context, remote, notes)
    return result


def _repair_if_plain(store: Store, remote: Remote, notes: RemoteNotes, work: Path) -> None:
    folder = Path(remote.place.address)
    if remote.plain and notes.damaged and remote.place.kind == "folder" and Store.exists(folder):
        notes.damaged = sorted({finding.machine for finding in repair_plain(folder, store, work)})


def _return_lost_files(context: Context, store: Store, remote: Remote, notes: RemoteNotes, work: Path) -> None:
    """This follows the push, so that nothing that was forgotten goes back."""
    known = damage.remote_damage(context, remote.name) if remote.place.kind == "git" else []
    if blobs := sorted({one.path for one in known if is_object_id(one.path)}):
        sender = known_id(context) if remote.plain and not notes.unagreed else None
        with worded(remote.place):
            still = repair_hosted(remote.place.address, store, blobs, sender, work)
        remaining = [one for one in known if one.path in still or one.path not in blobs]
        damage.note_remote_damage(context, remote.name, remaining)
        notes.damaged = [machine for machine in notes.damaged if any(one.source == machine for one in remaining)]


def _unmark_replaced(context: Context, remote: Remote, notes: RemoteNotes, connection: Connection) -> None:
    """Another machine may have sent its branch anew since it was found damaged, or a synced folder caught up."""
    if notes.damaged and isinstance(connection, EncryptedRemote):
        parts, found = connection.part_sizes(), damage.remote_damage(context, remote.name)
        epochs = {part.rpartition("/")[0] for part in parts}
        bundles = (one for one in found if one.path not in epochs)  # a gap shows in every listing
        still = {one.source for one in bundles if any(part.startswith(one.path) for part in parts)}
        notes.damaged = [machine for machine in notes.damaged if machine in still or machine == known_id(context)]


def _note_what_remains(context: Context, remote: Remote, notes: RemoteNotes, result: Pushed) -> None:
    """A push puts right all but the branches that are still marked, and those that it has named."""
    known = damage.remote_damage(context, remote.name)
    marked = [one for one in known if one.source in notes.damaged or is_object_id(one.path)]
    named = [one for one in result.problems if one.source != IN_STORE and one.source not in notes.damaged]
    damage.note_remote_damage(context, remote.name, [*marked, *named])
    result.problems = (*(one for one in result.problems if one.source not in notes.damaged), *marked)
