"""The store back into agents' folders.

`plan` turns a `RestoreRequest` into tasks, using `paths` to place each entry, `files` and `rows` to compare it with
what is here, and its agent's `fixes` to adapt it. `apply` carries the tasks out, and `undo` journals and reverts them.
"""
