"""When a backup or a push repairs the store by itself. With no damage known, this reads one folder and two files."""

import os
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

from backup import machine as this_machine
from backup.context import Context
from backup.errors import HansardError
from backup.repair import damage
from backup.repair.report import RepairReport
from backup.store import DamagedStore, Store, layout
from backup.store.git import GitError
from backup.store.lock import StoreBusy
from backup.store.store import DEFAULT_WAIT

_RETRY_AFTER = timedelta(days=1)


def repair_if_due(context: Context, wait: float = DEFAULT_WAIT) -> RepairReport | None:
    if not Store.exists(context.store_path) or not (_is_worth_trying(context) or _has_lost_branch(context)):
        return None
    from backup.repair.run import repair_store

    # The damage stays on record, and new work matters more than a repair that cannot be made now.
    with suppress(StoreBusy, GitError, OSError):
        return repair_store(context, wait=wait)
    return None


def repair_after(context: Context, error: HansardError, wait: float = DEFAULT_WAIT) -> RepairReport | None:
    """Repair the store if it is damage that made a backup fail. Returns None if it was something else."""
    from backup.repair.run import repair_store
    from backup.store.integrity import has_objects

    if isinstance(error, DamagedStore):
        damage.note_damage(context, [error.damage])
    else:  # git says that it cannot read a folder in the same way as that the disk is full
        with Store.open(context.store_path) as store:
            if has_objects(store, newest_only=True):
                return None
    return repair_store(context, wait=wait)


def _is_worth_trying(context: Context) -> bool:
    if not (known := damage.known_damage(context)):
        return False
    if (failed := damage.failed_repair(context)) is None or not {one.id for one in known} <= failed.findings:
        return True
    return abs(datetime.now(UTC) - failed.time) > _RETRY_AFTER or _can_reach_any(context, failed.waiting_for)


def _can_reach_any(context: Context, names: tuple[str, ...]) -> bool:
    import tempfile

    from backup.remotes.connect import connect
    from backup.remotes.keys import own_keys
    from backup.remotes.settings import find_remote

    for name in names:
        with suppress(HansardError), tempfile.TemporaryDirectory(prefix="hansard-") as work:
            if (remote := find_remote(context, name)) is None:
                return True  # it was removed, so there is nothing to wait for
            with connect(remote.place, own_keys(context), Path(work), plain=remote.plain):
                return True
    return False


def _has_lost_branch(context: Context) -> bool:
    """Whether this machine's snapshots are in the store, though no branch names them."""
    own = this_machine.known_id(context)
    if own is None or os.path.exists(context.store_path / layout.BRANCHES / own):
        return False
    from backup.store.repair import lost_tip

    with suppress(GitError), Store.open(context.store_path) as store:
        return own not in store.tips() and lost_tip(store, own) is not None
    return False
