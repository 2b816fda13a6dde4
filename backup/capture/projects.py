"""Projects: where they are, what git knows of them, and which of their files to look at."""

import os
import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress

from backup.agents.allowlist import Allowlist
from backup.agents.declaration import Source
from backup.agents.roots import FoundRoot, is_present
from backup.capture.catalog import SEARCHED
from backup.capture.draft import SnapshotDraft
from backup.capture.listing import Listed, Lister
from backup.capture.report import BackupOptions, BackupReport, SkippedPath, SkipReason
from backup.capture.scanner import Scanner
from backup.context import Context
from backup.paths import comparable, is_windows, is_within, usual_spelling
from backup.projects import repository_top
from backup.repositories import Repository
from backup.sources import PROJECT
from backup.store import Kind, Project
from backup.system import is_link

# Every run looks through this many of a project's folders, nearest first. A thorough search is made once a day,
# and whenever git's index has changed.
QUICK_FOLDERS, THOROUGH_FOLDERS = 100, 20_000
_NOT_THE_PROJECTS_OWN = frozenset(
    ("node_modules", "vendor", "venv", "site-packages", "__pycache__", "target", "build", "dist", "skills", "Library")
)


def project_folders(context: Context, report: BackupReport, recorded: set[str], roots: list[FoundRoot]) -> list[str]:
    """The projects that exist here: those that conversations record, and those that the user or an agent lists."""
    named = {context.configured_path(path) for path in context.config.projects}
    for path in sorted(named):
        if not is_present(path):
            report.refused.append(SkippedPath(PROJECT, path, SkipReason.PROJECT_MISSING))
    for found in roots:
        with suppress(OSError, ValueError, RecursionError):
            named.update(found.source.projects(found.path) if found.source.projects else ())
    # An agent's scratch workspace is no project, and what lies there is not ours to take.
    homes = {found.path for found in roots if not is_within(str(context.home), found.path)}
    wanted = named | {path for path in recorded if not any(is_within(path, home) for home in homes)}
    # Agents spell one Windows folder in several ways, and what is in it must be stored once.
    on_windows = sorted(filter(is_windows, wanted), reverse=True)
    wanted.difference_update(on_windows)
    wanted.update({comparable(path): usual_spelling(path) or path for path in on_windows}.values())
    return [path for path in sorted(wanted) if os.path.isabs(path) and is_present(path) and not os.path.isfile(path)]


class ProjectSearch:
    """Finds instruction files, and what agents keep there, in the folders of known projects."""

    def __init__(self, draft: SnapshotDraft, home: str, projects: list[str], options: BackupOptions) -> None:
        self._draft, self._home, self._projects, self._options = draft, home, projects, options
        self._searched: dict[str, str] = {}
        # Each folder to search, with the projects that it stands for: a repository's instructions apply throughout.
        self.folders: dict[str, list[str]] = {}
        for project in projects:
            self.folders.setdefault(repository_top(project, home) or project, []).append(project)

    def scan(self, scanner: Scanner, sources: Iterable[Source]) -> None:
        stored: dict[str, list[str]] = {}
        for entry in self._draft.entries[PROJECT].values():
            stored.setdefault(entry.root, []).append(entry.path)
        names = self._names_in_folders()
        in_projects = [(source, root) for source in sources for root in source.roots if root.in_projects]
        for source, root in in_projects:
            allowlist, listed = scanner.allowlist(root), scanner.listed[source.id]
            has_own = bool(listed)
            if source.id == PROJECT:
                for folder in self.folders:
                    found = FoundRoot(source, root, folder, PROJECT)
                    files = self._files(folder, scanner.lister(found), allowlist, stored.get(folder, ()))
                    scanner.add_root(found, files)
                continue
            for folder, inside in names.items():
                if not allowlist.could_start_with(inside):
                    listed.add(folder)
                elif folder != self._home or not has_own:  # there, they are the agent's global files
                    scanner.add_root(FoundRoot(source, root, folder, PROJECT))

    def finish(self) -> None:
        """A thorough search counts only if what it found was stored."""
        if not self._options.only or Kind.INSTRUCTIONS in self._options.only:
            failed = [problem.path for problem in self._draft.report.problems if problem.source == PROJECT]
            for folder, state in self._searched.items():
                if not any(is_within(path, folder) for path in failed):
                    self._draft.catalog.set_note(SEARCHED + folder, state)

    def _names_in_folders(self) -> dict[str, list[str]]:
        names = {}
        for folder in sorted({*self._projects, *self.folders}):
            try:
                names[folder] = os.listdir(folder)
            except OSError as error:  # named once, not for each agent that might keep something there
                self._draft.report.unreadable(PROJECT, os.path.join(folder, ""), error)
        return names

    def _files(self, folder: str, lister: Lister, allowlist: Allowlist, known: Collection[str]) -> Iterator[Listed]:
        has_git = repository_top(folder, self._home) == folder
        state = f"{self._draft.machine} {self._draft.now.date()} {_git_state(folder) if has_git else ''}"
        due = self._options.full or self._draft.catalog.note(SEARCHED + folder) != state
        # A `forget` takes a repository's identity out of the header, and new work there needs it again.
        due |= has_git and not self._draft.projects.get(folder, Project()).repository
        budget = THOROUGH_FOLDERS if due and not has_git else QUICK_FOLDERS
        is_wide = is_within(self._home, folder)  # the home or above: its folders are not one project's

        def enter(path: str, named: bool) -> bool:
            nonlocal budget
            if is_wide or named:
                return not is_wide
            name, full = path.rpartition("/")[2], os.path.join(folder, os.path.normpath(path))
            if budget <= 0 or name.startswith(".") or name in _NOT_THE_PROJECTS_OWN or full in self.folders:
                return False
            budget -= 1
            return not is_link(full) and not os.path.lexists(os.path.join(full, ".git"))

        remaining = set(known)
        if due:
            self._searched[folder] = state
            if has_git:
                # Git may have begun or ceased to track a file that has not changed.
                self._draft.read_again(lambda entry: entry.root == folder, PROJECT)
                remaining.update(filter(allowlist.could_match, self._ask_git(folder)))
        for listed in lister.walk(enter):
            remaining.discard(listed.path)
            yield listed
        for path in sorted(remaining):
            yield from lister.look_up(path)

    def _ask_git(self, folder: str) -> list[str]:
        """Record the repository's identity, and return the Markdown files that it tracks."""
        repository = Repository(folder)
        was = self._draft.projects.get(folder) or Project()
        facts = Project(
            folder, repository.identifying_remote() or was.remote, repository.root_commit() or was.root_commit
        )
        for project in (folder, *self.folders[folder]):
            self._draft.projects[project] = facts
        return [path for path in repository.markdown_files() if not re.search(r"(^|/)node_modules/", path)]


def _git_state(folder: str) -> str:
    stamps = []
    for name in (".git/index", ".git/config"):
        try:
            stamps.append(os.stat(os.path.join(folder, name)).st_mtime_ns)
        except OSError:  # a linked work tree keeps them elsewhere
            stamps.append(0)
    return str(stamps)
