"""Connects agents to the archive, by changing their settings.

`targets` finds the module of `agents` for the name that the user typed, and the agent's folder. That module lists the
`parts` to put there, which start Hansard as `launch` says. `plan` works out each file's new content, editing the
user's own files through `settings`, and writes it. `receipts` remember that for an uninstall and for `check`.
"""
