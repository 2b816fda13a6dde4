"""Works out whether a text names a file, some lines of one, or a commit."""

import os
import re
from sqlite3 import Connection

from backup.errors import UsageError
from backup.paths import is_absolute, is_folder, is_within, rebased
from backup.projects import repository_top
from memory.blame.history import GitHistory
from memory.blame.records import CommitTarget, FileTarget
from memory.index.activity import file_history
from memory.index.filters import Filter, conversations_where
from memory.index.records import IndexedConversation

# Compilers add a column, and editors and forges have their own spellings.
_LINES = re.compile(r"(?P<path>.+?)(?::|#L)(?P<first>\d{1,9})(?:[-,]L?(?P<last>\d{1,9})|:\d+)?:?")
_HASH = re.compile(r"[0-9a-f]{7,64}")
_MAX_FILES = 20
_MAX_PROJECTS = 50  # in whose repositories a commit is looked for, the latest first
_MAX_TOUCHES = 500


def find_target(db: Connection, typed: str, only: Filter, folder: str | None) -> FileTarget | CommitTarget:
    """`folder` is where the user is. A path that leads nowhere from there is the end of a path, in any project."""
    if not (typed := typed.strip()) or "\0" in typed:
        raise UsageError("name a file, a line of one, or a commit")
    path, lines = (typed, None) if _existing(typed, folder) else _without_lines(typed)
    if whole := _existing(path, folder):
        return _file_target((whole,), lines, None)
    if lines is None and (commit := _commit(db, typed, only, folder)):
        return commit
    if is_absolute(path := os.path.expanduser(path)):
        return _file_target((os.path.normpath(path) if os.path.isabs(path) else path,), lines, None)
    if folder and (top := repository_top(folder)) and not only.project:
        whole = os.path.normpath(os.path.join(folder, path))
        if is_within(whole, top) and GitHistory(top).of_file(_from(top, whole)).revisions:
            return _file_target((whole,), lines, None)._replace(was_committed=True)
    return _file_target(_ending_with(db, path, only), lines, path)


def _from(top: str, path: str) -> str:
    return os.path.relpath(path, top).replace(os.sep, "/")


def _without_lines(typed: str) -> tuple[str, range | None]:
    if not (match := _LINES.fullmatch(typed)):
        return typed, None
    first, last = int(match["first"]), int(match["last"] or match["first"])
    if not 0 < first <= last:
        raise UsageError(f"`{typed}` names no line", "Lines count from 1, and a range is FIRST-LAST.")
    return match["path"], range(first, last + 1)


def _existing(path: str, folder: str | None) -> str | None:
    path = os.path.join(folder or "", os.path.expanduser(path))
    return os.path.abspath(path) if os.path.isabs(path) and os.path.lexists(path) else None


def _file_target(paths: tuple[str, ...], lines: range | None, ending: str | None) -> FileTarget:
    if len(paths) == 1 and os.path.isdir(paths[0]):
        raise UsageError(f"{paths[0]} is a folder", "Name a file in it.")
    if lines is None:
        return FileTarget(paths, None, ending)
    present = [path for path in paths if os.path.isfile(path)]
    if len(present) > 1:
        raise UsageError(f"`{ending}` could be any of several files", "Give its whole path:", present)
    if not present:
        raise UsageError(f"there is no file `{ending or paths[0]}` here to read the line from", "Leave the line out.")
    return FileTarget((present[0],), lines)


def _commit(db: Connection, typed: str, only: Filter, folder: str | None) -> CommitTarget | None:
    """Where the user is, any name that git knows will do. Elsewhere it must be a hash, unless a project is named."""
    is_hash = bool(_HASH.fullmatch(typed.lower()))
    near = [folder] if folder else []
    projects = _project_folders(db, only)[:_MAX_PROJECTS] if is_hash or only.project else []
    for top in dict.fromkeys(map(repository_top, projects + near if only.project else near + projects)):
        if top and (commit := GitHistory(top).commit(typed)):
            return CommitTarget(commit.hash, top)
    return CommitTarget(typed.lower()) if is_hash else None


def _ending_with(db: Connection, ending: str, only: Filter) -> tuple[str, ...]:
    """The files here that are at this path in a project, or that a recorded path with this ending stands for."""
    paths = [os.path.normpath(os.path.join(folder, ending)) for folder in _project_folders(db, only)]
    touches = file_history(db, ending, Filter(project=only.project), limit=_MAX_TOUCHES)
    paths += [path_here(touch.path, touch.conversation) for touch in touches]
    return tuple(path for path in dict.fromkeys(paths) if os.path.isabs(path) and os.path.isfile(path))[:_MAX_FILES]


def path_here(path: str, conversation: IndexedConversation) -> str:
    """Where a path that a conversation has is on this machine, if it lies in the conversation's project."""
    project, here = conversation.project, conversation.project_here
    return rebased(path, project, here) if project and here and is_within(path, project) else path


def _project_folders(db: Connection, only: Filter) -> list[str]:
    where, values = conversations_where(Filter(project=only.project))
    query = f"SELECT c.project_main FROM conversations AS c WHERE {where} GROUP BY 1 ORDER BY max(c.updated) DESC"
    return [folder for (folder,) in db.execute(query, values) if is_folder(folder)]
