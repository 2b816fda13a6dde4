"""Taking a snapshot. `run` takes the lock, and `steps` does the rest in order.

`listing` walks the roots, `scanner` labels what differs from the `catalog` of stored items, `scopes` finds its project,
and `selection` drops what is excluded. `file_items` and `table_items` write the rest into the `draft`, which commits.
Where much is new, `bulk` has other processes read it.
"""

from backup.capture.report import BackupOptions, BackupReport, Counts, ItemChange, SkippedPath
from backup.capture.run import back_up

__all__ = ["BackupOptions", "BackupReport", "Counts", "ItemChange", "SkippedPath", "back_up"]
