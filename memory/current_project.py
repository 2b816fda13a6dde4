"""The project that the user is in, and its newest conversation."""

import os
from sqlite3 import Connection

from backup.errors import HansardError, Remedy
from backup.identity.repositories import with_repository
from backup.paths import is_within
from backup.projects import ProjectFilter, repository_top
from backup.repositories import identified_clone
from backup.system import real_path
from memory.index.conversations import list_conversations
from memory.index.filters import Filter
from memory.index.projects import is_known_project, known_repositories
from memory.index.records import IndexedConversation


def current_project(db: Connection) -> ProjectFilter | None:
    """The repository around the current folder, in all its clones, or else the nearest folder that an agent worked in.

    The home and what lies above it are no project, since they would stand for everything.
    """
    try:
        folder = real_path(os.getcwd())
    except FileNotFoundError:  # The folder has been removed, as a worktree often is.
        return None
    home = real_path(os.path.expanduser("~"))
    if top := repository_top(folder, home):
        return with_repository(ProjectFilter((top,)), known_repositories(db), identified_clone)
    while not is_within(home, folder) and folder != (above := os.path.dirname(folder)):
        if is_known_project(db, folder):
            return ProjectFilter((folder,))
        folder = above
    return None


def newest_conversation(db: Connection, only: Filter) -> IndexedConversation:
    """Of the filter's project, else of the current one, and only outside a project of any. It is never a subagent."""
    here = None if only.project else current_project(db)
    wanted = only._replace(project=only.project or here, subagents=False, texts=False)
    if found := list_conversations(db, wanted, limit=1):
        return found[0]
    where = f" in the project {here.folders[0]}" if here else ""
    of = f" of {' or '.join(only.sources)}" if only.sources else ""
    raise HansardError(f"the store has no conversation{of}{where}", remedy=Remedy.LIST_CONVERSATIONS)
