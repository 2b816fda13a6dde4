"""Which links below a root a backup and a restore follow.

A link in an agent's own folder is the user's wish: a dotfile manager or a second disk. One in a project may be a
stranger's, since a cloned repository can ship `AGENTS.md -> .env`.
"""

import os
import posixpath
from collections.abc import Container
from enum import Enum, auto
from pathlib import Path

from backup.agents.allowlist import Allowlist, is_credential
from backup.agents.declaration import Database, Files, Root
from backup.agents.left_out import LeftOut, is_database_file, is_secret_folder, is_settings_file
from backup.paths import is_within

_MARKDOWN = (".md", ".markdown", ".mdc")


class LinkFault(Enum):
    CREDENTIAL = auto()
    NOT_ALLOWED = auto()
    LOOPS = auto()


def is_agents_own(root: Root, folder: str, home: Path, projects: Container[str]) -> bool:
    """False for a project's folder, and for a root that a variable has moved into one."""
    if root.in_projects:
        return False
    for above in Path(folder).parents:
        if home.is_relative_to(above):
            break
        # People keep folders such as `~/.config` in git, and start agents there.
        is_dotfiles = above.parent == home and above.name.startswith(".")
        if not is_dotfiles and (str(above) in projects or os.path.lexists(above / ".git")):
            return False
    return True


class LinkRules:
    """The links below one root. Paths start at that root, and the allowlist applies to them as if there were none."""

    def __init__(self, folder: str, allowlist: Allowlist, *, trusted: bool) -> None:
        self._folder, self._allowlist, self.trusted = folder, allowlist, trusted

    def target(self, path: str) -> str:
        return os.path.realpath(os.path.join(self._folder, path))

    def folder_fault(self, path: str) -> LinkFault | None:
        target = self.target(path)
        if is_within(self.target(posixpath.dirname(path)), target) or is_within(self._folder, target):
            return LinkFault.LOOPS
        if is_secret_folder(os.path.basename(target)) or self._is_credential_of_root(target, "/"):
            return LinkFault.CREDENTIAL
        return None if self.trusted or self._allowlist.could_hold_text(path) else LinkFault.NOT_ALLOWED

    def file_fault(self, path: str, rule: Files | Database) -> LinkFault | None:
        target = self.target(path)
        folder, name = os.path.split(target)
        if is_credential(name) or is_secret_folder(os.path.basename(folder)):
            return LinkFault.CREDENTIAL
        if isinstance(rule, Files) and rule.kind.is_text and name.lower().endswith(_MARKDOWN):
            return None
        if (inside := self.path_in_root(target)) and type(self._allowlist.rule_for(inside)) is type(rule):
            return None
        if not self.trusted:
            return LinkFault.NOT_ALLOWED
        # Some patterns take any name in their folder, so a name that the link does not share is checked for itself.
        under_its_own_name = posixpath.join(posixpath.dirname(path), name)
        is_private = is_settings_file(name) or (isinstance(rule, Files) and is_database_file(name))
        if (is_private and under_its_own_name != path) or self._is_credential_of_root(target):
            return LinkFault.CREDENTIAL
        return None if type(self._allowlist.rule_for(under_its_own_name)) is type(rule) else LinkFault.NOT_ALLOWED

    def path_in_root(self, target: str) -> str | None:
        root = os.path.join(self.target(""), "")
        return target[len(root) :].replace(os.sep, "/") if target.startswith(root) else None

    def _is_credential_of_root(self, target: str, ending: str = "") -> bool:
        inside = self.path_in_root(target)
        return inside is not None and self._allowlist.left_out_as(inside + ending) is LeftOut.CREDENTIAL
