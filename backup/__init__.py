"""Agents' folders into the store, and the store to its remotes.

`sources` declares what each agent keeps, in the terms of `agents`. `capture` reads that into a snapshot in `store`,
and `cloud` adds what a service holds. `remotes` copies the store elsewhere, `forget` removes things from it, `schedule`
starts runs, and `status` gathers the facts on how they went. All return values, which `hansard` puts into words.
"""
