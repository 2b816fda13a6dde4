"""Keeping projects out of the store.

`projects` says which folders are meant, and `ties` what belongs to them. A backup and `forget` share both, so that they
reach the same things. `remembered` keeps what backups have found out, and `entries` edits the configuration.
"""

from backup.context import Context
from backup.exclusions.projects import ProjectSet


def excluded_projects(context: Context) -> ProjectSet:
    """What this machine's configuration excludes. `.covers(path)` says whether a project is excluded here."""
    return ProjectSet(map(context.configured_path, context.config.exclude.projects))
