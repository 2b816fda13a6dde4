"""Brings the index up to date with the store.

`run` finds the snapshots that are new, and `units` groups their items by conversation. In `workers`, `bundles` hands
each unit to its reader, `id_collisions` sets apart conversations that only share an id, `merge` makes one conversation
of its copies, and `rows` redacts it and shapes it for the tables. `writer` stores the rows that changed, and
`relations` works out what depends on other conversations.
"""

from memory.replay.run import Progress, ReplayReport, discard_index, index_folder, is_damage, note_failure, replay

__all__ = ["Progress", "ReplayReport", "discard_index", "index_folder", "is_damage", "note_failure", "replay"]
