"""What git knows of a user's project. It is only ever asked, never changed."""

import os
import re

from backup.identity.repositories import Clone, original_clone, read_clone
from backup.store.git import NO_FILE_MONITOR, git_program

# A partial clone fetches what it lacks, and its configuration can allow a protocol that runs a program.
_NO_FETCHING = {"GIT_ALLOW_PROTOCOL": "none", "GIT_NO_LAZY_FETCH": "1"}


class Repository:
    """Each answer is empty where git cannot give one."""

    def __init__(self, folder: str) -> None:
        self._folder = folder
        self._index: set[str] | None = None

    def remote(self, only: str | None = None) -> str | None:
        """The URL of `origin`, or else of the first remote, without credentials. `only` names the one to take."""
        urls = dict(re.findall(r"^remote\.(.*)\.url (.*)$", self.ask("config", "--get-regexp", r"^remote\."), re.M))
        url = urls.get(only) if only else urls.get("origin") or next(iter(urls.values()), None)
        return without_credentials(url) if url else None

    def identifying_remote(self) -> str | None:
        """Its remote or, if it was cloned from another work tree on this disk, that one's."""
        return original_clone(self._folder, lambda top: Repository(top).remote()).remote

    def root_commit(self) -> str | None:
        return min(self.ask("rev-list", "--max-parents=0", "HEAD").split(), default=None)

    def markdown_files(self) -> list[str]:
        """Those that are tracked, or are new and not ignored."""
        listing = self.ask("ls-files", "-z", "--cached", "--others", "--exclude-standard", "--", ":(icase)*.md")
        return listing.split("\0")[:-1]

    def tracks(self, path: str) -> bool:
        """Whether its index has the file at this whole path."""
        if self._index is None:
            self._index = set(self.ask("ls-files", "-z", "--cached").split("\0"))
        return os.path.relpath(path, self._folder).replace(os.sep, "/") in self._index

    def ever_tracked(self, path: str) -> bool:
        """Whether any commit that this clone knows of has the file."""
        return bool(self.ask("--literal-pathspecs", "rev-list", "-1", "--all", "--", path))

    def work_trees(self) -> list[str]:
        """The top of each, with those that were deleted and not yet pruned."""
        command = ("worktree", "list", "--porcelain")
        # Git has `-z` only from 2.36. Without it, a path with a line break is cut short.
        fields = (self.ask(*command, "-z") or self.ask(*command).replace("\n", "\0")).split("\0")
        return [os.path.normpath(one.removeprefix("worktree ")) for one in fields if one.startswith("worktree ")]

    def ask(self, *arguments: str) -> str:
        """Git's output. A command that compares files must itself turn off the programs that can be named for that."""
        import shutil

        if not shutil.which(git_program()):
            return ""
        from git import CommandError, Git

        # A repository's own configuration can name a program for git to run as its file monitor.
        place = (f"--git-dir={os.path.join(self._folder, '.git')}", f"--work-tree={self._folder}")
        command = [git_program(), *place, "-c", NO_FILE_MONITOR, "-c", "protocol.allow=never", *arguments]
        try:
            output = Git(self._folder).execute(command, stdout_as_string=False, env=_NO_FETCHING)
        except (CommandError, OSError):
            return ""
        return os.fsdecode(output)


def identified_clone(top: str) -> Clone:
    """`read_clone`, with the root commit where there is no remote to go by."""
    clone = read_clone(top)
    return clone if clone.remote else clone._replace(root_commit=Repository(top).root_commit())


def without_credentials(url: str) -> str:
    """A git URL without a password or token. An ssh user name is neither, and cloning needs it."""
    if not (match := re.match(r"(.*?://)(?:([^/]*)@)?([^?#]*)", url, re.S)):
        return url
    scheme, login, rest = match.groups()
    user = f"{login.partition(':')[0]}@" if login and "ssh" in scheme else ""
    return scheme + user + rest
