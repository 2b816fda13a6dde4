"""The steps of a repair that touch branches. `backup.repair.run` puts all the steps in order."""

from collections.abc import Iterable

from backup.files import replacing
from backup.store import layout, packs, tombstones
from backup.store.branches import delete_branch
from backup.store.missing import Reach, recovered_history, writer_of
from backup.store.purge import drop_unreachable
from backup.store.store import Store


def broken_branches(store: Store) -> list[str]:
    """The machines whose branch names no commit at all."""
    store.tips()
    return [ref.removeprefix(layout.BRANCHES) for ref in store.unreadable_refs if ref.startswith(layout.BRANCHES)]


def lost_tip(store: Store, machine: str) -> str | None:
    """The newest snapshot of a machine that has no branch, if the store still holds it."""
    newest = next(iter(recovered_history(store, machine)), None)
    return newest.commit if newest and writer_of(store, newest.commit) in (machine, None) else None


def force_branch(store: Store, machine: str, commit: str) -> None:
    """Git itself refuses to move a branch that it cannot read."""
    with replacing(store.path / layout.BRANCHES / machine) as out:
        out.write(f"{commit}\n".encode())


def drop_branch(store: Store, machine: str) -> None:
    (store.path / layout.BRANCHES / machine).unlink(missing_ok=True)
    delete_branch(store, machine, None)  # git may also have it in its one file of many branches


def snapshots_of(store: Store, machines: Iterable[str]) -> list[str]:
    """The commits from which all of these machines' snapshots can be reached, also past a lost one."""
    tips, commits = store.tips(), []
    for machine in machines:
        commits += [tips[machine]] if machine in tips else []
        commits += (snapshot.commit for snapshot in recovered_history(store, machine))
    return commits


def tidy_up(store: Store) -> None:
    """Clear away what a repair has left over. The store must be sound, since git cannot repack around damage."""
    tips = store.tips().values()
    has_set_aside = packs.keeps_retired(store)
    # A salvaged pack may hold what was forgotten, and a commit that was set aside would pass for a whole one.
    if (has_set_aside or tombstones.of_store(store, tips)) and (unneeded := Reach(store, tips).unneeded()):
        if has_set_aside:
            packs.keep_retired(store, unneeded)
        drop_unreachable(store.git)
    packs.discard_retired(store)
