"""Walking a root, entering only folders that could hold something allowed."""

import os
import stat
import time
from collections.abc import Callable, Iterator
from typing import NamedTuple

from backup.agents.allowlist import Allowlist, PatternTails, could_end, descend, is_credential, is_fixed
from backup.agents.declaration import Database, Files
from backup.agents.roots import FoundRoot
from backup.capture.report import BackupReport, SkippedPath, SkipReason
from backup.errors import Problem, reason_of
from backup.system import is_link, is_out_of_reach

MAX_DEPTH = 64
_MARKDOWN = (".md", ".markdown", ".mdc")


class Listed(NamedTuple):
    path: str
    signature: str
    size: int
    mtime_ns: int
    linked: bool  # reached through a link, which must be vetted
    fault: SkippedPath | None = None  # why it cannot be stored, whatever its name


class _PendingFolder(NamedTuple):
    path: str  # empty, or ending in `/`
    tails: PatternTails
    fixed: bool  # every name so far is spelt out by a pattern
    links: tuple[str, ...]  # the targets of those followed to get here


class Lister:
    def __init__(self, found: FoundRoot, allowlist: Allowlist, report: BackupReport) -> None:
        self._found, self._allowlist, self._report = found, allowlist, report
        self._source, self._root = found.source.id, os.path.join(found.path, "")

    def walk(self, enter: Callable[[str, bool], bool] | None = None) -> Iterator[Listed]:
        """Files whose names might be allowed. `enter` is given a folder, and whether a pattern names it."""
        folders = [_PendingFolder("", self._allowlist.top, not self._found.root.in_projects, ())]
        for folder in folders:
            for entry in self._scan(folder.path):
                path = folder.path + entry.name
                try:
                    is_folder = entry.is_dir()
                except OSError:  # a link that loops
                    is_folder = False
                if is_folder:
                    if not (tails := descend(folder.tails, entry.name)) or entry.name == ".git":
                        self._not_allowed(f"{path}/")
                        continue
                    fixed = is_fixed(folder.tails, entry.name)
                    inner = _PendingFolder(f"{path}/", tails, folder.fixed and fixed, folder.links)
                    if enter is None or enter(path, fixed):
                        folders += self._follow(inner) if is_link(entry) else self._within_depth(inner)
                elif could_end(folder.tails, entry.name):
                    yield from self._look(path, linked=bool(folder.links) or entry.is_symlink())
                else:
                    self._not_allowed(path)

    def look_up(self, path: str) -> Iterator[Listed]:
        """A file that the walk might not reach."""
        try:
            linked = self.real_path(path) != os.path.join(self.real_path(""), os.path.normpath(path))
        except ValueError:  # a stored name that no file can have
            return
        yield from self._look(path, linked=linked)

    def real_path(self, path: str) -> str:
        return os.path.realpath(self._root + path)

    def link_fault(self, path: str, rule: Files | Database) -> SkippedPath | None:
        """Why a link must not be followed: a cloned repository can ship `AGENTS.md -> .env`."""
        target, root = self.real_path(path), os.path.join(self.real_path(""), "")
        if is_credential(os.path.basename(target)):
            return self._refusal(path, SkipReason.LINK_TO_CREDENTIAL)
        if isinstance(rule, Files) and rule.kind.is_text and target.lower().endswith(_MARKDOWN):
            return None
        if target.startswith(root) and self._allowlist.rule_for(target[len(root) :].replace(os.sep, "/")):
            return None
        return self._refusal(path, SkipReason.LINK_NOT_ALLOWED, target)

    def _scan(self, path: str) -> list[os.DirEntry[str]]:
        try:
            with os.scandir(self._root + path) as entries:
                return sorted(entries, key=lambda entry: entry.name)
        except FileNotFoundError:
            self._not_found(path)
            return []
        except OSError as error:
            # Deep in a project, such a folder is a database's or a container's, and nothing of ours is missed.
            if path and self._found.root.in_projects:
                self._report.skip(self._source, self._root + path, SkipReason.UNREADABLE, reason_of(error))
            else:
                self._report.unreadable(self._source, self._root + path, error)
            return []

    def _look(self, path: str, *, linked: bool) -> Iterator[Listed]:
        try:
            status = os.stat(self._root + path)
        except OSError as error:
            if os.path.islink(self._root + path):
                yield Listed(path, "", 0, 0, linked, self._refusal(path, SkipReason.LINK_BROKEN, reason_of(error)))
            elif isinstance(error, FileNotFoundError | NotADirectoryError):
                self._not_found(path)
            else:
                self._report.unreadable(self._source, self._root + path, error)
            return
        fault = None if stat.S_ISREG(status.st_mode) else self._refusal(path, SkipReason.NOT_REGULAR)
        yield Listed(path, signature_of(status), status.st_size, status.st_mtime_ns, linked, fault)

    def _not_found(self, path: str) -> None:
        if is_out_of_reach(self._root + path):
            reason = "its path is too long; turn on LongPathsEnabled in Windows"
            self._report.problems.append(Problem(self._source, self._root + path, reason))

    def _follow(self, folder: _PendingFolder) -> list[_PendingFolder]:
        target = os.path.join(self.real_path(folder.path), "")
        holder = os.path.join(self.real_path(os.path.dirname(folder.path[:-1])), "")
        if holder.startswith(target) or target in folder.links:
            return self._refuse(folder.path, SkipReason.LINK_LOOPS)
        # A fixed folder such as `sessions` may have been moved to another disk, as a root itself may.
        if folder.fixed:
            return [folder]
        if self._allowlist.could_hold_text(folder.path):
            return self._within_depth(folder._replace(links=(*folder.links, target)))
        if target.startswith(os.path.join(self.real_path(""), "")):
            return []  # listed under its real name, if that is allowed
        return self._refuse(folder.path, SkipReason.LINK_NOT_ALLOWED, target)

    def _within_depth(self, folder: _PendingFolder) -> list[_PendingFolder]:
        if folder.path.count("/") <= MAX_DEPTH:
            return [folder]
        reason = f"is nested more than {MAX_DEPTH} folders deep"
        self._report.problems.append(Problem(self._source, self._root + folder.path, reason))
        return []

    def _refusal(self, path: str, reason: SkipReason, detail: str = "") -> SkippedPath:
        return SkippedPath(self._source, self._root + os.path.normpath(path), reason, detail)

    def _refuse(self, path: str, reason: SkipReason, detail: str = "") -> list[_PendingFolder]:
        self._report.refused.append(SkippedPath(self._source, self._root + path, reason, detail))
        return []

    def _not_allowed(self, path: str) -> None:
        # A project or a home is full of things that nobody would expect here, and a database's log is read with it.
        is_agents_own = not self._found.root.in_projects and self._found.place != "~"
        if self._report.explain and is_agents_own and not path.endswith(("-wal", "-shm")):
            self._report.skip(self._source, self._root + path, why_not_allowed(self._allowlist, path))


def why_not_allowed(allowlist: Allowlist, path: str) -> SkipReason:
    if is_credential(path):
        return SkipReason.CREDENTIAL
    return SkipReason.FORBIDDEN if allowlist.forbids(path) else SkipReason.NOT_ALLOWED


def signature_of(status: os.stat_result) -> str:
    """What changes whenever a file does. Empty while it could still change within the same tick of its clock."""
    tick = 2_000_000_000 if status.st_mtime_ns % 10_000_000 == 0 == status.st_ctime_ns % 10_000_000 else 20_000_000
    if abs(time.time_ns() - status.st_ctime_ns) < tick or abs(time.time_ns() - status.st_mtime_ns) < tick:
        return ""
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns} {status.st_ino}"
