"""Which stored items a conversation was read from.

The store labels an item with one id at most. A subagent in its parent's folder, one of several chats in a log, and a
conversation whose id has a suffix are listed under ids that label nothing.
"""

from sqlite3 import Connection
from typing import NamedTuple

from memory.index.records import IndexedConversation


class Holders(NamedTuple):
    items: tuple[tuple[str, str], ...]  # each as a machine that has the conversation, and the item's folder there
    conversations: tuple[str, ...]  # the ids of all that was read along with it


def holders_of(db: Connection, one: IndexedConversation) -> Holders:
    (unit,) = db.execute("SELECT unit FROM conversations WHERE number = ?", [one.number]).fetchone()
    items = db.execute("SELECT machine, key FROM items WHERE unit = ? ORDER BY 1, 2", [unit])
    own = tuple((machine, folder) for machine, folder in items if machine in one.machines)
    others = db.execute("SELECT id, machines FROM conversations WHERE unit = ? AND NOT hidden ORDER BY 1", [unit])
    return Holders(own, tuple(id for id, machines in others if not set(machines.split()).isdisjoint(one.machines)))
