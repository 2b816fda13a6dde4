"""Copies of the store elsewhere. docs/remote-format.md describes what an encrypted one holds.

`connect` turns a location into a `Connection`: `plain` speaks git, and `encrypted` sends bundles through a carrier.
`push` sends branches over it. `reading` fetches them into a scratch store, for `pull`, `verify` and a restore.
"""
