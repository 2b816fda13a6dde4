"""Whether the user's history is safe.

A `Finding` is one thing that is wrong, and `health` draws the verdict from all of them. Each rests on evidence that is
either looked at now (`timeliness`, `losses`, `store_check`) or was recorded by the run that saw it (`last_run`,
`evidence`). `overview` adds what the store holds, for `status` and the app.
"""
