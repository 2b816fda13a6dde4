"""A project's git history, as far as blame needs it.

A repository's configuration can name programs for diffs, filters and signatures. So only stored objects are compared,
never the work tree, and each of those programs is turned off.
"""

import re
from typing import NamedTuple

from backup.repositories import Repository

MAX_COMMITS = 1000  # of one file
_NO_PROGRAMS = ("--no-ext-diff", "--no-textconv")
_LOG = ("--literal-pathspecs", "log", "-z", "--no-show-signature", "--no-color", "--encoding=UTF-8", *_NO_PROGRAMS)
_FORMAT = "--format=%x01%H %at %ct %s"


class GitCommit(NamedTuple):
    hash: str
    authored: int  # A rebase or an amendment keeps this time.
    committed: int
    subject: str


class Revision(NamedTuple):
    """A commit that changed a file, and the file's path in it."""

    commit: GitCommit
    path: str


class FileHistory(NamedTuple):
    revisions: list[Revision]  # newest first
    names: dict[str, float | None]  # each path that the file has had, and when it was renamed from that


class GitHistory:
    """Paths are from the top of the work tree, with `/`. Each answer is empty where git cannot give one."""

    def __init__(self, top: str) -> None:
        self._ask = Repository(top).ask

    def commit(self, revision: str) -> GitCommit | None:
        hash = self._ask("rev-parse", "--verify", "--quiet", "--end-of-options", f"{revision}^{{commit}}").strip()
        return self._newest(hash, "--") if re.fullmatch("[0-9a-f]{40,64}", hash) else None

    def previous_change(self, commit: GitCommit, path: str) -> GitCommit | None:
        return self._newest(f"{commit.hash}^", "--", path)

    def of_file(self, path: str) -> FileHistory:
        """Across renames. A file that this branch never had is looked for on the others."""
        history = FileHistory([], {path: None})
        path = self.committed_name(path)
        history.names.setdefault(path, None)
        follow = (*_LOG, _FORMAT, f"--max-count={MAX_COMMITS}", "--follow", "--name-status")
        log = self._ask(*follow, "HEAD", "--", path) or self._ask(*follow, "--all", "--", path)
        for entry in re.split("(?:^|\0)\x01", log)[1:]:
            heading, _, change = entry.partition("\0")
            status, *paths = change.strip("\n\0").split("\0")
            if not (commit := _parsed(heading)) or not paths:
                continue
            history.revisions.append(Revision(commit, paths[-1]))
            if status.startswith("R"):
                history.names.setdefault(paths[0], commit.committed)
            elif status.startswith("C"):  # Git would go on with the original, which is another file.
                break
        return history

    def committed_name(self, path: str) -> str:
        """Another than its own after a rename that is staged, and not yet committed."""
        staged = self._ask("diff-index", "--cached", "-z", "-M", "--diff-filter=R", "--name-status", "HEAD", "--")
        fields = staged.split("\0")
        return dict(zip(fields[2::3], fields[1::3], strict=False)).get(path, path)

    def committed_text(self, path: str) -> str:
        return self._ask("cat-file", "blob", f"HEAD:{path}")

    def origins(self, path: str, first: int, last: int) -> dict[int, GitCommit]:
        """The commit that last changed each of these lines of the committed file, apart from its spacing."""
        options = ("--line-porcelain", "-w", "--no-textconv", "--no-ignore-revs-file", "--encoding=UTF-8")
        output = self._ask("blame", *options, f"-L{first},{last}", "HEAD", "--", path)
        origins = {}
        for entry in re.split(r"(?m)^\t.*\n?", output)[:-1]:
            heading, *rest = entry.split("\n")
            facts = dict(line.partition(" ")[::2] for line in rest)
            hash, _, line, *_ = heading.split()
            origins[int(line)] = GitCommit(
                hash, int(facts["author-time"]), int(facts["committer-time"]), facts["summary"]
            )
        return origins

    def changed_paths(self, commit: GitCommit) -> list[str]:
        """None for a merge, whose changes are those of other commits."""
        return self._diff(commit, "-z", "--name-only").split("\0")[:-1]

    def patch(self, commit: GitCommit, path: str) -> str:
        """Its hunks, without the heading."""
        return self._diff(commit, "--patch", "--unified=0", paths=(path,)).partition("\n@@")[2]

    def _diff(self, commit: GitCommit, *options: str, paths: tuple[str, ...] = ()) -> str:
        command = ("--literal-pathspecs", "diff-tree", "-r", "--root", "--no-commit-id", *_NO_PROGRAMS)
        return self._ask(*command, *options, commit.hash, "--", *paths)

    def _newest(self, *arguments: str) -> GitCommit | None:
        return _parsed(self._ask(*_LOG, _FORMAT, "--max-count=1", *arguments).strip("\x01\0"))


def _parsed(heading: str) -> GitCommit | None:
    found = re.fullmatch(r"([0-9a-f]+) (\d+) (\d+) (.*)", heading, re.S)
    return GitCommit(found[1], int(found[2]), int(found[3]), found[4]) if found else None
