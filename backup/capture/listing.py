"""Walking a root, entering only folders that could hold something allowed."""

import os
import stat
import time
from collections.abc import Callable, Iterator
from functools import reduce
from operator import attrgetter

import msgspec

from backup.agents.allowlist import Allowlist, PatternTails, could_end, descend, is_fixed
from backup.agents.declaration import Database, Files
from backup.agents.left_out import LeftOut
from backup.agents.links import LinkFault, LinkRules
from backup.agents.roots import FoundRoot
from backup.capture.report import BackupReport, SkippedPath, SkipReason
from backup.errors import Problem, reason_of
from backup.system import is_link, is_out_of_reach

MAX_DEPTH = 64
_DANGLING = "is a link that leads nowhere"
_LINK_REASONS = {
    LinkFault.CREDENTIAL: SkipReason.LINK_TO_CREDENTIAL,
    LinkFault.NOT_ALLOWED: SkipReason.LINK_NOT_ALLOWED,
    LinkFault.LOOPS: SkipReason.LINK_LOOPS,
}


class Listed(msgspec.Struct, gc=False):
    path: str
    signature: str
    size: int
    mtime_ns: int
    linked: bool  # reached through a link, which must be vetted
    fault: SkippedPath | None = None  # why it cannot be stored, whatever its name


class _PendingFolder(msgspec.Struct, gc=False):
    path: str  # empty, or ending in `/`
    tails: PatternTails
    links: tuple[tuple[str, str], ...]  # the path and the target of each that was followed to get here


class Lister:
    def __init__(self, found: FoundRoot, allowlist: Allowlist, report: BackupReport, *, trusts_links: bool) -> None:
        self._found, self._allowlist, self._report = found, allowlist, report
        self._source, self._root = found.source.id, os.path.join(found.path, "")
        self._links = LinkRules(found.path, allowlist, trusted=trusts_links)
        self.unlisted: list[str] = []  # what the walk passed by in an agent's own folder; a folder's path ends in `/`

    def walk(self, enter: Callable[[str, bool], bool] | None = None) -> Iterator[Listed]:
        """Files whose names might be allowed. `enter` is given a folder, and whether a pattern names it."""
        folders = [_PendingFolder("", self._allowlist.top, ())]
        for folder in folders:
            for entry in self._scan(folder.path):
                path = folder.path + entry.name
                try:
                    is_folder = entry.is_dir()
                except OSError:  # a link that loops
                    is_folder = False
                if is_folder:
                    if not (tails := descend(folder.tails, entry.name)) or entry.name == ".git":
                        self._pass_by(f"{path}/")
                        continue
                    inner = _PendingFolder(f"{path}/", tails, folder.links)
                    if enter is None or enter(path, is_fixed(folder.tails, entry.name)):
                        folders += self._follow(inner) if is_link(entry) else self._within_depth(inner)
                elif could_end(folder.tails, entry.name):
                    is_vetted = self._links.trusted or not folder.links
                    if listed := self._look(path, linked=entry.is_symlink() or not is_vetted):
                        yield listed
                elif entry.is_symlink() and self._leads_to_missing_folder(folder, entry):
                    self._report.problems.append(Problem(self._source, self.full_path(path), _DANGLING))
                else:
                    self._pass_by(path)

    def look_up(self, path: str) -> Iterator[Listed]:
        """A file that the walk might not reach."""
        try:
            linked = self.real_path(path) != os.path.join(self.real_path(""), os.path.normpath(path))
        except ValueError:  # a stored name that no file can have
            return
        if listed := self._look(path, linked=linked):
            yield listed

    def full_path(self, path: str) -> str:
        return self._root + os.path.normpath(path)

    def real_path(self, path: str) -> str:
        return os.path.realpath(self._root + path)

    def link_fault(self, path: str, rule: Files | Database) -> SkippedPath | None:
        """Why a link to a file must not be followed."""
        fault = self._links.file_fault(path, rule)
        return fault and self._refusal(path, _LINK_REASONS[fault], self.real_path(path))

    def refuse(self, fault: SkippedPath, *, is_history: bool, was_stored: bool = False) -> None:
        """What a link keeps out makes the backup incomplete, unless it is a stranger's way to an instruction file."""
        is_missed = is_history or self._links.trusted
        if is_missed and fault.reason in (SkipReason.LINK_NOT_ALLOWED, SkipReason.LINK_TO_CREDENTIAL):
            what = (
                "may hold a credential" if fault.reason is SkipReason.LINK_TO_CREDENTIAL else "has no allowlisted name"
            )
            why = f"which {what}" if self._links.trusted else "and such a link in a project is not followed"
            self._report.problems.append(Problem(self._source, fault.path, f"is a link to {fault.detail}, {why}"))
        # A link to instructions that never led anywhere is a dotfile manager's leftover.
        elif fault.reason is SkipReason.LINK_BROKEN and (is_history or (is_missed and was_stored)):
            self._report.problems.append(Problem(self._source, fault.path, _DANGLING))
        else:
            self._report.refused.append(fault)

    def _leads_to_missing_folder(self, folder: _PendingFolder, link: os.DirEntry[str]) -> bool:
        return self._links.trusted and is_fixed(folder.tails, link.name) and not os.path.exists(link.path)

    def _scan(self, path: str) -> list[os.DirEntry[str]]:
        try:
            with os.scandir(self._root + path) as entries:
                return sorted(entries, key=attrgetter("name"))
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

    def _look(self, path: str, *, linked: bool) -> Listed | None:
        try:
            status = os.stat(self._root + path)
        except OSError as error:
            if os.path.islink(self._root + path):
                return Listed(path, "", 0, 0, linked, self._refusal(path, SkipReason.LINK_BROKEN, reason_of(error)))
            if isinstance(error, FileNotFoundError | NotADirectoryError):
                self._not_found(path)
            else:
                self._report.unreadable(self._source, self._root + path, error)
            return None
        fault = None if stat.S_ISREG(status.st_mode) else self._refusal(path, SkipReason.NOT_REGULAR)
        return Listed(path, signature_of(status), status.st_size, status.st_mtime_ns, linked, fault)

    def _not_found(self, path: str) -> None:
        if is_out_of_reach(self._root + path):
            reason = "its path is too long; turn on LongPathsEnabled in Windows"
            self._report.problems.append(Problem(self._source, self._root + path, reason))

    def _follow(self, folder: _PendingFolder) -> list[_PendingFolder]:
        path, target = folder.path[:-1], os.path.join(self.real_path(folder.path), "")
        is_again = any(target == earlier for _, earlier in folder.links)
        fault = LinkFault.LOOPS if is_again else self._links.folder_fault(path)
        if fault is not LinkFault.LOOPS and self._is_listed_anyway(folder, target):
            return []
        if fault:
            self.refuse(self._refusal(path, _LINK_REASONS[fault], target), is_history=True)
            return []
        return self._within_depth(msgspec.structs.replace(folder, links=(*folder.links, (folder.path, target))))

    def _is_listed_anyway(self, folder: _PendingFolder, target: str) -> bool:
        """Whether a link is a second name for a folder of transcripts, as people make after a project has moved."""
        for path, real in (("", os.path.join(self.real_path(""), "")), *folder.links):
            if target.startswith(real):
                names = (path + target.removeprefix(real).replace(os.sep, "/")).split("/")[:-1]
                is_alike = folder.tails <= reduce(descend, names, self._allowlist.top)
                # Two projects that share their memories each have them.
                return is_alike and not self._allowlist.holds_only_text(folder.path)
        return False

    def _within_depth(self, folder: _PendingFolder) -> list[_PendingFolder]:
        if folder.path.count("/") <= MAX_DEPTH:
            return [folder]
        reason = f"is nested more than {MAX_DEPTH} folders deep"
        self._report.problems.append(Problem(self._source, self._root + folder.path, reason))
        return []

    def _refusal(self, path: str, reason: SkipReason, detail: str = "") -> SkippedPath:
        return SkippedPath(self._source, self.full_path(path), reason, detail)

    def _pass_by(self, path: str) -> None:
        # A project or a home is full of things that nobody would expect here, and a database's log is read with it.
        if self._found.root.in_projects or self._found.place == "~" or path.endswith(("-wal", "-shm")):
            return
        self.unlisted.append(path)
        if self._report.explain:
            self._report.skip(self._source, self._root + path, why_not_allowed(self._allowlist, path))


def why_not_allowed(allowlist: Allowlist, path: str) -> SkipReason:
    state = allowlist.left_out_as(path)
    if state is LeftOut.CREDENTIAL:
        return SkipReason.CREDENTIAL
    if allowlist.forbids(path):
        return SkipReason.FORBIDDEN
    return SkipReason.UNWANTED if state is LeftOut.UNWANTED else SkipReason.NOT_ALLOWED


def signature_of(status: os.stat_result) -> str:
    """What changes whenever a file does. Empty while it could still change within the same tick of its clock."""
    now, modified, changed = time.time_ns(), status.st_mtime_ns, status.st_ctime_ns
    tick = 2_000_000_000 if modified % 10_000_000 == 0 == changed % 10_000_000 else 20_000_000
    if -tick < now - changed < tick or -tick < now - modified < tick:
        return ""
    return f"{status.st_size} {modified} {changed} {status.st_ino}"
