"""Fetching other machines' snapshots from a remote."""

from collections.abc import Callable

import msgspec

from backup.context import Context
from backup.errors import HansardError, Problem
from backup.forget.plan import Loss
from backup.remotes.connect import connect
from backup.remotes.keys import own_keys
from backup.remotes.reading import NeedsAgreement, adopt, gather
from backup.remotes.settings import Remote, list_remotes
from backup.remotes.state import cache_folder, load_notes, mark_damaged, save_notes, workspace
from backup.repair import forgotten
from backup.store import Store, branches, tombstones


class Pulled(msgspec.Struct, frozen=True):
    remote: str
    snapshots: int
    machines: tuple[str, ...]
    new_id: str | None
    purged: Loss | None
    problems: tuple[Problem, ...]


def pull(
    context: Context, remote: Remote, agrees: Callable[[Loss], bool], discard_copies: Callable[[], object]
) -> Pulled:
    """`agrees` is asked, with the store unlocked, before anything is removed from it. A no raises NeedsAgreement."""
    cache = cache_folder(context, remote)
    with (
        Store.open_or_create(context.store_path) as store,
        workspace(context, "pull") as work,
        branches.scratch(work / "store", store) as into,
        connect(remote.place, own_keys(context), work, plain=remote.plain, cache=cache, held=store) as connection,
    ):
        if not store.tips() and (marks := forgotten.remembered(context)):
            tombstones.begin(store, marks)  # the store that was lost had forgotten these, and the remote may not have
        found = gather(connection, into)
        mark_damaged(context, remote, found.problems)
        theirs = into.tips()
        honoured = [tombstones.of_branch(into, tip) for tip in theirs.values()]
        store.close()  # a running git would not notice what `adopt` removes
        notes = load_notes(context, remote)
        try:
            adoption = adopt(context, into)
        except NeedsAgreement as error:
            notes.unagreed = True
            save_notes(context, remote, notes)
            if not agrees(error.loss):
                raise
            adoption = adopt(context, into, discard_copies)
        tips = store.tips()
        if any(one != tombstones.of_store(store, tips.values()) for one in honoured):
            into.close()
            connection.drop_copies()
        notes.unagreed = False
        for machine, tip in theirs.items() & tips.items():
            notes.tips[machine], notes.sent[machine] = tip, (tip, branches.stamp(store.snapshot(tip)))
        save_notes(context, remote, notes)
    return Pulled(remote.name, adoption.snapshots, adoption.machines, adoption.new_id, adoption.purged, found.problems)


def pull_back(context: Context) -> list[Pulled | HansardError]:
    """Fill a store that has gone missing from every remote. An empty store has nothing that needs an agreement."""
    results: list[Pulled | HansardError] = []
    for remote in list_remotes(context):
        try:
            results.append(pull(context, remote, lambda loss: False, lambda: None))
        except HansardError as error:
            results.append(error)
    return results
