"""Taking a snapshot: list what the sources allow, compare it with the store, and write the difference."""

from backup.capture.report import BackupOptions, BackupReport, Counts, ItemChange, SkippedPath
from backup.capture.run import back_up

__all__ = ["BackupOptions", "BackupReport", "Counts", "ItemChange", "SkippedPath", "back_up"]
