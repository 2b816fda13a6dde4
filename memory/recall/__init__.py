"""Chooses the history that a hook gives an agent. It only reads the index, and imports little, since the agent waits.

A hook passes a `Scope` (who asks, in which project) to `digest`, `prompt`, `files` or `repairs`. Each finds `exchanges`
in the index, and `quoting` cites them and fits them into a token budget. The result is None if nothing is relevant.
"""
