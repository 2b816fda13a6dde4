"""Lets `hansard restore` take every id that `hansard conversations` lists, and `last`."""

from collections.abc import Collection
from sqlite3 import Connection

from msgspec.structs import replace

from backup.context import Context
from backup.machine import known_id
from hansard.cli.reading import answered
from memory.archive import FilterOptions, is_last, one_conversation
from memory.index.conversations import find_conversations
from memory.index.holders import holders_of
from restore.records import HeldIn, RestoreRequest


def with_listed_ids(context: Context, request: RestoreRequest, names: Collection[str]) -> RestoreRequest:
    """The request with each of these names that the index knows as a whole id, and with the items that hold it."""

    def ask(db: Connection) -> RestoreRequest:
        project = request.projects[0] if len(request.projects) == 1 else None
        options = FilterOptions(request.sources, project, request.machine)
        ids, held, is_elsewhere = list(request.conversations), list(request.held_in), False
        for place, name in enumerate(request.conversations):
            if name not in names:
                continue
            if is_last(name):
                found = [one_conversation(db, name, options.parse(context, db))]
            else:
                found = find_conversations(db, name, FilterOptions(request.sources).parse(context, db))
            if len({one.id for one in found}) == 1:
                ids[place] = found[0].id
                held += (HeldIn(one.id, *item) for one in found for item in holders_of(db, one).items)
                is_elsewhere |= any(known_id(context) not in one.machines for one in found)
        all_machines = request.all_machines or is_elsewhere
        return replace(request, conversations=tuple(ids), held_in=tuple(held), all_machines=all_machines)

    return answered(context, ask)
