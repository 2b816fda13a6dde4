"""Carrying a `forget` out.

The tombstones are written first, and from then on backups honour them. Each later step can be repeated, so whichever
of `forget`, `push` and `pull` runs next finishes an interrupted one.
"""

from collections.abc import Callable

from backup.context import Context
from backup.errors import HansardError, Remedy
from backup.files import remove_tree
from backup.forget.logs import FileRules
from backup.forget.plan import loss_of
from backup.remotes.state import workspace
from backup.repair import damage
from backup.repair.forgotten import remember
from backup.store import Store, purge, tombstones
from backup.store.objects import Objects
from backup.store.rewrite import Rewrite
from backup.store.tombstones import Tombstones
from backup.store.verify import verify
from backup.store.writer import move_branch


def forget(context: Context, store: Store, forgotten: Tombstones, discard_copies: Callable[[], object]) -> None:
    """`discard_copies` deletes what other parts of Hansard keep, and runs once nothing can refuse any more."""
    with workspace(context, "forget"), store.locked("forget"):
        begin(context, store, forgotten, discard_copies)
        finish(context, store)


def begin(context: Context, store: Store, forgotten: Tombstones, discard_copies: Callable[[], object]) -> None:
    """Needs the lock."""
    forgotten = tombstones.of_store(store, store.tips().values()).joined(forgotten)
    # Git cannot repack around damage, and a `forget` that cannot end would hold up every push.
    if damaged := verify(store).damage:
        going = {item.label for item in loss_of(store, forgotten, FileRules(context))[0].items}
        if staying := [finding for finding in damaged if finding.where not in going]:
            message = f"the store is damaged at {staying[0].where}: {staying[0].reason}"
            raise HansardError(message, "Nothing was changed.", remedy=Remedy.REPAIR_FIRST)
    discard_copies()
    tombstones.begin(store, forgotten)


def finish(context: Context, store: Store) -> None:
    """Needs the lock. Does nothing unless a `forget` has begun."""
    if not (forgotten := tombstones.unfinished(store)):
        return
    remember(context, forgotten)
    rules, blobs = FileRules(context), set()
    for machine, tip in store.tips().items():
        if not forgotten <= (honoured := tombstones.of_branch(store, tip)):
            rewrite = Rewrite(store, tip, honoured.joined(forgotten), rules.is_log)
            move_branch(store, machine, rewrite.write(), tip)
            blobs |= rewrite.blobs
    Objects.release_packs()  # the cache has copies of remotes
    remove_tree(context.cache_dir)
    purge.purge(store)
    if left := purge.present(store, blobs) - purge.needed(store, blobs):
        hint = "No snapshot refers to it."
        message = f"git still holds {len(left):,} of the forgotten objects in {store.path}"
        raise HansardError(message, hint, remedy=Remedy.FORGET_AGAIN)
    damage.note_verified(context, (), {})  # git has read all that is left, so any damage was in what went
    tombstones.end(store)


def finish_if_begun(context: Context, store: Store) -> bool:
    """Finish an interrupted `forget`, and say whether there was one."""
    if not tombstones.unfinished(store):
        return False
    with store.locked("forget"):
        finish(context, store)
    return True
