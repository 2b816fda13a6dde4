"""Bringing this machine's agents up to date with the other machines in the store.

The `ledger` remembers how far each branch has been looked at, and `scope` picks what has changed since. `plan` hands
that to the restore's planner, with `projects` to hold back what is not here, and `conversations` for what is no memory.
"""
