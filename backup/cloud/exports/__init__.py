"""The export of a whole account, which a user downloads from a service, into the store.

`files` finds what a zip or a folder holds, and `json_list` cuts each list into its records. A module named after the
source says, in the terms of `declaration`, which files count and what a record is. `run` reads them, and `storing`
decides what of that is new.
"""
