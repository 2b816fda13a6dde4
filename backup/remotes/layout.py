"""The names of an encrypted remote's files, and what a listing of them says. See docs/remote-format.md."""

import os
import re
from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

from backup.remotes.carriers import FOLDERS

FORMAT = 1
MARKER = f"hansard-{FORMAT}.age"
README_FILE = "README.md"
EPOCH_FILE = "epoch.age"
PART_SIZE = 16 << 20
MAX_FILE = 50_000_000  # a larger one is not ours, and is never read

_MARKER = re.compile(r"hansard-(\d{1,9})\.age")
_FOLDER = re.compile(rf"{FOLDERS}/([\w-]{{1,64}})/(\d{{6}})-[0-9a-f]{{8}}", re.A)
_PART = re.compile(r"((\d{6})-([0-9a-f]{40})-[0-9a-f]{8})-(\d{6})-(\d{6})-(\d{1,8})\.age", re.A)

# A new epoch sends everything again, so it waits until the chain has cost as much, counting a file as at least this.
_FILE_COST = 64 << 10
_LONG, _LONGEST = 200, 2500  # git hosts ask for at most 3,000 files in a folder


class RemoteBundle(NamedTuple):
    number: int
    stem: str
    commit: str
    parts: tuple[str, ...]  # those that are there with their full size
    total: int
    size: int

    @property
    def is_whole(self) -> bool:
        return len(self.parts) == self.total


class Epoch(NamedTuple):
    folder: str
    chain: tuple[RemoteBundle, ...]  # whole bundles, from the first up to any gap
    beyond: tuple[RemoteBundle, ...]  # those whose last file was written, but which are not whole or lie past a gap

    @property
    def number(self) -> int:
        return int(self.folder.rpartition("/")[2][:6])

    @property
    def length(self) -> int:
        return self.chain[-1].number if self.chain else 0

    @property
    def bundles(self) -> tuple[RemoteBundle, ...]:
        return (*self.chain, *self.beyond)

    @property
    def has_gap(self) -> bool:
        return any(bundle.number > self.length + 1 for bundle in self.beyond)

    @property
    def is_worn(self) -> bool:
        later = sum(max(bundle.size, _FILE_COST) for bundle in self.chain[1:])
        return self.length >= _LONGEST or (self.length >= _LONG and later >= self.chain[0].size)


def newest_format(files: Mapping[str, int]) -> int | None:
    """The format of the remote that these files make up, or None if they are not one."""
    versions = [int(match[1]) for name in files if (match := _MARKER.fullmatch(name))]
    return max(versions, default=FORMAT if any(_FOLDER.match(name) for name in files) else None)


def epochs_of(files: Mapping[str, int]) -> dict[str, list[Epoch]]:
    """Each machine's epochs, oldest first. Files of other names are ignored."""
    folders: dict[str, dict[str, int]] = {}
    for path, size in files.items():
        folder, _, name = path.rpartition("/")
        folders.setdefault(folder, {})[name] = size
    machines: dict[str, list[Epoch]] = {}
    for folder in sorted(folders):
        if match := _FOLDER.fullmatch(folder):
            machines.setdefault(match[1], []).append(_epoch(folder, frozenset(folders[folder].items())))
    return machines


def current(epochs: list[Epoch]) -> Epoch:
    """The epoch that counts: the newest whose first bundle is whole."""
    return max(epochs, key=lambda epoch: (bool(epoch.chain), bool(epoch.beyond), epoch.folder))


def may_fork(epochs: list[Epoch]) -> bool:
    """One writer leaves one epoch, with one bundle of each number."""
    numbers = [bundle.number for epoch in epochs for bundle in epoch.bundles]
    return len(set(numbers)) < len(numbers) or sum(bool(epoch.bundles) for epoch in epochs) > 1


@lru_cache(maxsize=16)  # a sync lists a remote up to three times, and an epoch can have thousands of files
def _epoch(folder: str, listing: frozenset[tuple[str, int]]) -> Epoch:
    files = dict(listing)
    parts: dict[str, list[re.Match[str]]] = {}
    for name in sorted(files):
        if match := _PART.fullmatch(name):
            parts.setdefault(match[1], []).append(match)
    chain: list[RemoteBundle] = []
    beyond: list[RemoteBundle] = []
    for stem, found in parts.items():
        last = found[-1]
        if last[4] != last[5]:
            continue  # a push that has not finished
        sound = [part for part in found if files[part[0]] == int(part[6]) <= MAX_FILE]
        names = tuple(f"{folder}/{part[0]}" for part in sound)
        bundle = RemoteBundle(int(last[2]), stem, last[3], names, int(last[5]), sum(int(part[6]) for part in sound))
        follows = bundle.number <= (chain[-1].number if chain else 0) + 1
        (chain if bundle.is_whole and follows else beyond).append(bundle)
    length = chain[-1].number if chain else 0
    return Epoch(folder, tuple(chain), tuple(bundle for bundle in beyond if bundle.number > length))


def new_folder(machine: str, epochs: list[Epoch]) -> str:
    return f"{FOLDERS}/{machine}/{(epochs[-1].number if epochs else 0) + 1:06d}-{os.urandom(4).hex()}"


def new_stem(number: int, commit: str) -> str:
    return f"{number:06d}-{commit}-{os.urandom(4).hex()}"


def part_name(stem: str, part: int, count: int, size: int) -> str:
    return f"{stem}-{part:06d}-{count:06d}-{size}.age"


README = b"""# An encrypted Hansard remote

These are backups of coding agents' conversations and memories. Reading them takes the recovery sheet that
`hansard key export` made, saved as `hansard-key.txt`.

With Hansard: `hansard restore --from THIS-LOCATION --key hansard-key.txt`.

Without it, `age`, `git` and `zstd` are enough. First get the files into a folder named `remote`: copy them or,
if this is a git repository, run:

    git clone --quiet --mirror "$URL" remote.git
    mkdir remote
    for branch in $(git --git-dir=remote.git for-each-ref --format='%(refname:lstrip=2)' refs/heads/sealed); do
        git --git-dir=remote.git archive --prefix="$branch/" "$branch" | tar -x -C remote
    done

Then rebuild the store, and check out each machine's newest snapshot:

    git init --quiet --bare --object-format=sha1 store.git
    for bundle in $(ls remote/sealed/*/*/0*.age | sed 's/-[0-9]*-[0-9]*-[0-9]*.age$//' | uniq); do
        for part in "$bundle"-*.age; do age -d -i hansard-key.txt "$part"; done > next.bundle
        git --git-dir=store.git fetch --quiet next.bundle '+refs/heads/*:refs/heads/*' || echo "skipped $bundle"
    done
    for branch in $(git --git-dir=store.git for-each-ref --format='%(refname:lstrip=2)'); do
        git clone --quiet --config core.autocrlf=false --branch "$branch" store.git "recovered/$branch"
    done

In each folder under `recovered/machines`, README.md says how to get a file back with `zstd`.
"""
