"""Turns the store into answers.

`readers` parse each agent's history into one `model`, and `replay` writes that, after `redaction`, into the `index`.
`archive` is where the command line, the app and MCP ask it, and `recall` picks what a hook tells an agent. `versions`
reads memories straight from the store.
"""
