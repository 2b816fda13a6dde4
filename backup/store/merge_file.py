"""Git's three-way merge of a text, with its conflicts as values instead of markers."""

import re
import tempfile
from pathlib import Path
from typing import NamedTuple

from backup.store.git import Git, GitError

_MOST_CONFLICTS = 127  # the exit code counts them up to this, and a higher one is a failure


class Overlap(NamedTuple):
    """Lines that both sides changed, each in its own way."""

    one: bytes
    base: bytes
    other: bytes


def merge_file(git: Git, one: bytes, base: bytes, other: bytes) -> list[bytes | Overlap]:
    """The merged text in pieces. Each of the texts must be empty or end with a line feed."""
    # The markers are longer than anything in the texts that looks like one.
    runs = (run for text in (one, base, other) for run in re.findall(rb"^[<|=>]+", text, re.M))
    size = max(map(len, runs), default=0) + 7
    with tempfile.TemporaryDirectory(prefix="hansard-") as folder:
        files = [Path(folder, name) for name in Overlap._fields]
        for file, text in zip(files, (one, base, other), strict=True):
            file.write_bytes(text)
        options = ("--stdout", "--diff3", f"--marker-size={size}", "-L", "one", "-L", "base", "-L", "other")
        process = git.start("merge-file", *options, *map(str, files), writes=False)
        output, errors = process.communicate()
    if not 0 <= process.returncode <= _MOST_CONFLICTS:
        raise GitError(git.path, errors)
    parts = re.split(rb"(?m)^[<|=>]{%d}(?: \w+)?\r?\n" % size, output)
    pieces: list[bytes | Overlap] = [parts[0]]
    for start in range(1, len(parts), 4):
        pieces += [Overlap(*parts[start : start + 3]), parts[start + 3]]
    return [piece for piece in pieces if piece]
