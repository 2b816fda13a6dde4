"""opencode resumes in `session.directory`, and lists by the project's id and the path within its work tree."""

import hashlib
import os
import re
from pathlib import Path
from typing import NamedTuple

from backup.identity.repositories import host_and_path
from backup.paths import is_folder
from backup.projects import repository_top
from backup.repositories import Repository
from backup.store import Project
from restore.entry import Entry
from restore.fixes import Fields, Fixes, Values
from restore.forking import Forking, Renaming

_GLOBAL = "global"
_ROW_ID = re.compile(r'(?<=")(?:msg|prt)_[0-9A-Za-z]{26}(?=")')


class _Checkout(NamedTuple):
    top: str
    id: str  # as the agent would work it out here
    root_commit: str | None


class Opencode(Fixes):
    def row(self, entry: Entry, table: str, values: Values) -> Values:
        new = super().row(entry, table, values)
        directory = new.get("directory")
        if table != "session" or not isinstance(directory, str):
            return new
        if directory == values["directory"] and not entry.is_foreign and not entry.arrived:
            return new
        new, top = dict(new), None
        if is_folder(directory):
            checkout = entry.planning.once((self, directory), lambda: _checkout(directory))
            top = checkout and checkout.top
            if not _is_known_by_root_commit(entry, values, checkout):
                new["project_id"] = checkout.id if checkout else _GLOBAL
        if isinstance(new.get("path"), str) and top:
            new["path"] = "/".join(Path(directory).relative_to(top).parts)
        elif isinstance(new.get("path"), str) and new.get("project_id") == _GLOBAL:
            new["path"] = re.sub(r"^(?:[A-Za-z]:)?/", "", directory.replace(os.sep, "/"))
        return new

    def missing_row(self, entry: Entry, table: str, referrer: Values) -> Values | None:
        if table != "project" or not isinstance(directory := referrer.get("directory"), str):
            return None
        top = None if referrer["project_id"] == _GLOBAL else repository_top(directory)
        times = dict.fromkeys(("time_created", "time_updated"), referrer.get("time_created", 0))
        return {"id": referrer["project_id"], "worktree": top or "/", "vcs": top and "git", "sandboxes": "[]", **times}


class OpencodeForking(Forking):
    def row(self, table: str, values: Values, renaming: Renaming) -> Values:
        """A reply names its prompt, and a revert or a compaction the message at which it starts."""
        values = super().row(table, values, renaming)
        for column in ("data", "revert"):
            if isinstance(text := values.get(column), str):
                values[column] = _ROW_ID.sub(lambda match: renaming.row_id(match[0]), text)
        return values | {"share_url": None} if values.get("share_url") else values


def _checkout(directory: str) -> _Checkout | None:
    if (top := repository_top(directory)) is None:
        return None
    repository = Repository(top)
    address, root_commit = host_and_path(repository.remote(only="origin") or ""), repository.root_commit()
    if address:
        id = hashlib.sha1(f"git-remote:{address}".encode(), usedforsecurity=False).hexdigest()
        return _Checkout(top, id, root_commit)
    try:
        remembered = Path(top, ".git", "opencode").read_text("ascii").strip()
    except (OSError, ValueError):
        remembered = ""
    return _Checkout(top, remembered or root_commit or _GLOBAL, root_commit)


def _is_known_by_root_commit(entry: Entry, session: Values, checkout: _Checkout | None) -> bool:
    """Versions that name a project by its root commit although it has a remote will do so here too."""
    recorded = entry.origin and entry.origin.header.projects.get(entry.item.project or "")
    has_remote = bool(host_and_path((recorded or Project()).remote or ""))
    return has_remote and checkout is not None and session.get("project_id") == checkout.root_commit


FIXES = Opencode(
    columns={"session": ("directory",), "project": ("worktree", "sandboxes."), "workspace": ("directory",)},
    fields=(Fields("storage/session/**/*.json", ("directory",), document=True),),
    parents={"session": "parent_id"},
    own_tables=("project",),
    swept=("tool-output/*",),
    forking=OpencodeForking(
        row_ids={
            "message": ("id",),
            "part": ("id", "message_id"),
            "session_message": ("id",),
            "session_input": ("id",),
        },
        titles={"session": "title"},
    ),
    sign_in="opencode auth login",
)
