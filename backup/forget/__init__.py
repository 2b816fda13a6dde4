"""Removing things from the store for good.

`targets` turns a request into tombstones, `plan` finds what they take and what stays, and `apply` rewrites the store.
`stored_ties` finds what belongs to a project, and `memory_copies` a memory's copies on other machines.
"""
