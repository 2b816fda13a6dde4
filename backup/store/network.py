"""Git's side of the network. Unlike work on the store, this keeps the user's configuration, for their credentials."""

import os
import re
import time
from collections.abc import Iterable, Mapping
from pathlib import Path

from backup.errors import HansardError
from backup.files import remove_tree, replacing
from backup.store import upkeep
from backup.store.git import NO_FILE_MONITOR, NOTHING, Git, NoGit
from backup.store.purge import DAMAGED, drop_unreachable
from backup.store.refs import sync_transferred

HEADS = "refs/heads/"
_SETTINGS = (
    f"core.hooksPath={NOTHING}",
    "core.longpaths=true",
    NO_FILE_MONITOR,
    "core.fsync=all",
    "core.logAllRefUpdates=false",
    "core.packedGitLimit=32m",
    "core.packedGitWindowSize=8m",
    "pack.threads=1",
    "pack.windowMemory=32m",
    "gc.auto=0",
    "maintenance.auto=false",
    "fetch.unpackLimit=1",
    "fetch.writeCommitGraph=false",
    "protocol.ext.allow=never",
    "credential.interactive=false",
    "http.lowSpeedLimit=1",
    "http.lowSpeedTime=120",
)
_SSH = "ssh -o BatchMode=yes -o ConnectTimeout=30 -o ServerAliveInterval=30"
_ASKING, _SENDING = 120, 6 * 3600  # seconds before a silent server is given up
_SERVER_DAMAGE = re.compile(r"^remote: .*(is corrupt|inflate: |bad (tree )?object|unable to read \w{40})", re.M)
# A host checks each file that is asked for by id before it sends any, and may just hang up over one that is corrupt.
_BLOB_DAMAGE = re.compile(r"not our ref|corrupt|inflate: |hash mismatch|did not send all|hung up|expected 'packfile'")
_BLOBS_REFUSED = re.compile(r"unadvertised object|want \w+ not valid")
_OFFERS_FILTER = re.compile(r"packet: .*< fetch=.*\bfilter\b")
_FETCH = ("fetch", "--quiet", "--no-tags", "--no-prune", "--no-recurse-submodules", "--no-write-fetch-head")
_NOISE = re.compile(r"hint:|To |Warning: Permanently added|(remote:)?[\s=-]*$")
_LOCK_PATIENCE = 2.0


class TransferFailed(HansardError):
    """The message holds git's words, and so perhaps the address with its password. `output` has all of them."""

    def __init__(self, message: str, output: str = "") -> None:
        super().__init__(message)
        self.output = output or message


class ServerDamaged(TransferFailed):
    """The server could not read its own objects."""


class CannotSendBlobs(TransferFailed):
    """The server sends only whole branches."""


class GitServer:
    """A repository elsewhere, reached from a local one."""

    def __init__(self, address: str) -> None:
        self._address = address
        self.folder = Path(address) if os.path.isabs(address) else None
        self._environment: dict[str, str] | None = None

    def branches(self, local: Path) -> dict[str, str]:
        listing = self._run(local, "ls-remote", "--heads", "--", self._address, seconds=_ASKING)
        return {name: commit for commit, name in re.findall(rf"^(\w+)\t{HEADS}(\S+)$", listing, re.M)}

    def fetch(self, local: Path, branches: Iterable[str], *, history: bool = True) -> None:
        if refs := [HEADS + name for name in branches]:
            wanted = (f"+{ref}:{ref}" for ref in refs)
            self._run(local, *_FETCH, *(() if history else ("--depth=1",)), "--", self._address, *wanted)
            sync_transferred(local, refs)

    def fetch_outline(self, local: Path, branches: Iterable[str]) -> None:
        """The commits and folders, without any file."""
        # Git ignores a filter that the server does not offer, and fetches everything. Only its trace tells beforehand.
        trace = (local / "trace").absolute()
        tracing = {"GIT_TRACE_PACKET": str(trace)}
        self._run(local, "ls-remote", "--heads", "--", self._address, seconds=_ASKING, variables=tracing)
        if not (trace.exists() and _OFFERS_FILTER.search(trace.read_text(errors="replace"))):
            raise CannotSendBlobs("it offers no partial clone")
        if wanted := [f"+{HEADS}{name}:{HEADS}{name}" for name in branches]:
            self._run(local, *_FETCH, "--filter=blob:none", "--", self._address, *wanted)

    def fetch_blobs(self, local: Path, blobs: Iterable[str]) -> None:
        self._run(local, *_FETCH, "--", self._address, *blobs, by_id=True, variables={"LC_ALL": "C"})

    def push(self, local: Path, commits: Mapping[str, str], replacing: Mapping[str, str] = {}) -> None:
        """Move branches forward, or delete those given as "". One in `replacing` must still be at that commit."""
        Git(local).check_version()
        self._clear_locks()
        leases = [f"--force-with-lease={HEADS}{name}:{commit}" for name, commit in replacing.items()]
        options = ("--quiet", "--no-signed", "--no-verify", "--no-follow-tags", "--recurse-submodules=no", *leases)
        self._run(
            local, "push", *options, "--", self._address, *(f"{to}:{HEADS}{name}" for name, to in commits.items())
        )
        if self.folder:
            sync_transferred(self.folder, (HEADS + name for name in commits))

    def show_first(self, branch: str) -> None:
        """Give a repository that we made a default branch, so that a plain `git clone` checks something out."""
        if self.folder and branch.startswith("machines/") and b"/none" in (self.folder / "HEAD").read_bytes():
            with replacing(self.folder / "HEAD") as out:
                out.write(f"ref: {HEADS}{branch}\n".encode())

    def purge(self) -> None:
        """Free what was deleted. A host does that in its own time, so this reaches only a repository in a folder."""
        if self.folder:
            remove_tree(self.folder / DAMAGED)
            drop_unreachable(Git(self.folder))

    def _clear_locks(self) -> None:
        # Git holds such a lock for a moment. One that stays was left by a killed push, and would block every other.
        if self.folder and (locks := [*self.folder.glob("refs/**/*.lock"), *self.folder.glob("[Hp]*.lock")]):
            time.sleep(_LOCK_PATIENCE)
            for lock in locks:
                lock.unlink(missing_ok=True)
        if self.folder and (draft := self.folder / "packed-refs.new").exists():
            draft.unlink(missing_ok=True)

    def _run(
        self,
        local: Path,
        *arguments: str,
        seconds: int = _SENDING,
        variables: Mapping[str, str] = {},
        by_id: bool = False,
    ) -> str:
        if self._environment is None:
            self._environment = {"GIT_TERMINAL_PROMPT": "0", "GCM_INTERACTIVE": "never"}
            chosen = os.environ.keys() & {"GIT_SSH", "GIT_SSH_COMMAND"}
            if not (self.folder or chosen or self._run(local, "config", "--default=", "core.sshCommand")):
                self._environment["GIT_SSH_COMMAND"] = _SSH
        try:
            import git
        except ImportError:
            raise NoGit from None
        # GitPython cannot take a variable away, so those that would redirect git are set to what they should be.
        places = {"GIT_DIR": local, "GIT_COMMON_DIR": local, "GIT_OBJECT_DIRECTORY": local / "objects"}
        environment = self._environment | {name: str(path) for name, path in places.items()} | {"GIT_NAMESPACE": ""}
        settings = [word for setting in _SETTINGS for word in ("-c", setting)]
        status, output, errors = git.Git(local).execute(
            [git.Git.GIT_PYTHON_GIT_EXECUTABLE, *settings, *arguments],
            env={**environment, **variables},
            with_extended_output=True,
            with_exceptions=False,
            kill_after_timeout=seconds if os.name == "posix" else None,
        )
        if status:
            if by_id and _BLOBS_REFUSED.search(errors):
                raise CannotSendBlobs(_cause(errors))
            is_damage = (arguments[0] == "fetch" and _SERVER_DAMAGE.search(errors)) or (
                by_id and _BLOB_DAMAGE.search(errors)
            )
            raise (ServerDamaged if is_damage else TransferFailed)(_cause(errors), errors)
        return str(output)


def make_repository(path: Path) -> None:
    """An empty repository in a folder, set up to receive pushes safely."""
    upkeep.initialise(path)
    for setting, value in (("core.fsync", "all"), ("receive.unpackLimit", "1"), ("gc.auto", "6700")):
        Git(path).run("config", setting, value)
    Git(path).run("config", "gc.autoDetach", "false")


def _cause(errors: str) -> str:
    lines = [line.strip() for line in errors.splitlines() if not _NOISE.match(line)]
    return " ".join(re.sub(r"^(fatal|error): ", "", line) for line in lines[:2]) or "git was stopped"
