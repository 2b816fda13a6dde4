"""Telling whether two folders are clones of one repository. Light, since hooks import it."""

import os
import re
from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import NamedTuple

from backup.paths import is_absolute, path_of_uri, path_within
from backup.projects import ProjectFilter, repository_top

# A repository's name starts with this and is otherwise like a path, so that a filter's folders can stand for it.
REPOSITORY = "repository:"
_MAX_HOPS = 8  # from a clone to the clone that it was made from
_MAX_CONFIG = 1 << 20


class Clone(NamedTuple):
    top: str
    remote: str | None = None
    root_commit: str | None = None


def same_repository(one: Clone, other: Clone) -> bool:
    """Forks share a root commit, so that decides only where a remote is missing, or its host is a private alias."""
    same_root = bool(one.root_commit) and one.root_commit == other.root_commit
    if not (one.remote and other.remote):
        return same_root
    return address_of(one.remote) == address_of(other.remote) or (same_root and may_be_alias(one.remote, other.remote))


def may_be_alias(one: str, other: str) -> bool:
    """Whether two remotes differ only in a host such as `work` or `github.com-work`, from ssh's or git's settings."""
    if not (host_and_path(one) and host_and_path(other)):
        return False
    (host, _, path), (other_host, _, other_path) = (address_of(remote).partition("/") for remote in (one, other))
    short, long = sorted((host, other_host), key=len)
    return path == other_path and ("." not in short or "." not in long or long.startswith(f"{short}-"))


@lru_cache(maxsize=4096)
def address_of(remote: str) -> str:
    """What all spellings of one remote share: `host/path`, or a folder."""
    remote = remote.strip()
    if not (address := host_and_path(remote)):
        folder = (path_of_uri(remote) if remote.startswith("file:") else None) or remote
        return folder.replace("\\", "/").rstrip("/").removesuffix(".git").rstrip("/").lower()
    address = re.sub(r"^(?:www|ssh|altssh)\.(?=[^/]+\.)", "", address.lower().removesuffix(".git"))
    # Azure DevOps spells the path differently over ssh and over https.
    return re.sub(r"^dev\.azure\.com/(?:v3/)?([^/]+/[^/]+)/(?:_git/)?", r"dev.azure.com/\1/", address)


def host_and_path(remote: str) -> str | None:
    """None for a remote that is a folder."""
    match = re.fullmatch(r"(?!file:)\w[\w+]*://(?:[^/]*@)?([^/:]+)(?::\d*)?/+(.+)", remote)
    match = match or re.fullmatch(r"(?:[^/]*@)?([^/:\\]{2,}):(?!//)/?(.+)", remote)
    return match and f"{match[1].lower()}/{match[2].rstrip('/').removesuffix('.git')}"


def repository_name(clone: Clone, repositories: Mapping[str, Clone]) -> str | None:
    """Which of these it is a clone of. One without a remote belongs to none of several forks."""
    names = [name for name, other in repositories.items() if same_repository(clone, other)]
    if len(names) > 1:
        names = [name for name in names if _address(repositories[name]) == _address(clone)]
    return names[0] if names else None


def _address(clone: Clone) -> str | None:
    return clone.remote and address_of(clone.remote)


def is_worktree(top: str) -> bool:
    return _main_top(top) != top


def original_clone(top: str, remote_of: Callable[[str], str | None]) -> Clone:
    """The clone itself or, if it was made from another work tree on this disk, that one."""
    remote = None
    for _ in range(_MAX_HOPS):
        top = _main_top(top)
        remote = remote_of(top)
        if not remote or host_and_path(remote):
            break
        folder = (path_of_uri(remote) if remote.startswith("file:") else None) or remote
        remote = folder if is_absolute(folder) else os.path.normpath(os.path.join(top, folder))
        source = os.path.normpath(remote).removesuffix(f"{os.sep}.git")
        if not os.path.lexists(os.path.join(source, ".git")):
            break
        top = source
    return Clone(top, remote)


def read_clone(top: str) -> Clone:
    """`original_clone`, from git's files alone. Starting git takes longer than a hook may, so it has no root commit."""
    return original_clone(top, _configured_remote)


def with_repository(
    wanted: ProjectFilter, repositories: Mapping[str, Clone], look: Callable[[str], Clone] = read_clone
) -> ProjectFilter:
    """Adds what a folder stands for if it lies in a clone here, even in one that no backup has seen yet."""
    folders = list(wanted.folders)
    for folder in filter(os.path.isdir, wanted.folders):
        if os.path.isabs(folder) and (top := repository_top(folder, os.path.expanduser("~"))):
            clone = look(top)
            folders.append(f"{repository_name(clone, repositories) or clone.top}/{path_within(folder, top)}")
    return wanted._replace(folders=tuple(folders))


def _configured_remote(top: str) -> str | None:
    urls: dict[str, str] = {}
    for name, settings in re.findall(r'^\s*\[remote "(.*)"\]((?:\n(?!\s*\[)|.)*)', _text(config_file(top)), re.M):
        if url := re.search(r'^\s*url\s*=\s*(?:"(.*)"|([^#;\n]*))', settings, re.M | re.I):
            urls.setdefault(name, re.sub(r"\\(.)", r"\1", (url[1] or url[2] or "").strip()))
    return urls.get("origin") or next(iter(urls.values()), None)


def config_file(top: str) -> str:
    return os.path.join(_shared_folder(top), "config")


def _main_top(top: str) -> str:
    """The work tree that a linked one was added to. The work trees of a bare repository are all equal."""
    above, name = os.path.split(_shared_folder(top))
    return above if name == ".git" and not os.path.isdir(os.path.join(top, ".git")) else top


def _shared_folder(top: str) -> str:
    """Git's folder. In a linked work tree or a submodule, `.git` is a file that says where that is."""
    folder = os.path.join(top, ".git")
    if (pointer := _text(folder)).startswith("gitdir:"):
        folder = os.path.join(top, pointer.removeprefix("gitdir:").strip())
        folder = os.path.normpath(os.path.join(folder, _text(os.path.join(folder, "commondir")).strip()))
    return folder


def _text(path: str) -> str:
    try:
        if not os.path.isfile(path):
            return ""
        with open(path, encoding="utf-8-sig", errors="surrogateescape") as file:
            return file.read(_MAX_CONFIG)
    except OSError:
        return ""
