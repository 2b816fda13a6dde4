"""Changing refs so that a power cut leaves each with its old value or its new one.

Every git syncs the packs that it writes, and we have it write no loose objects. Only from 2.36 does it sync a ref, and
none syncs a folder.
"""

import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from backup.files import sync_folder
from backup.store.git import SYNCS_REFS, Git, GitError
from backup.system import sync_file

ABSENT = "0" * 40  # as the expected value of a ref that must be new


def move_ref(git: Git, ref: str, commit: str, expected: str = "") -> None:
    """Point a ref at a commit, provided that it is at `expected` if that is given. The commit's pack is kept first."""
    if git.is_lasting:
        sync_folder(git.path / "objects/pack")
    _transact(git, {ref: f"update {ref} {commit} {expected}".rstrip()})


def delete_refs(git: Git, refs: Iterable[str], expected: str = "") -> None:
    if commands := {ref: f"delete {ref} {expected}".rstrip() for ref in refs}:
        _transact(git, commands)


def sync_transferred(repository: Path, refs: Iterable[str]) -> None:
    """Keep what a push or a fetch has written. These move their refs themselves, so it can only be done afterwards."""
    names = list(refs)
    sync_folder(repository / "objects/pack")
    _sync_files(repository / name for name in (*names, "packed-refs"))
    _sync_folders(repository, names)


def _transact(git: Git, commands: Mapping[str, str]) -> None:
    given = os.fsencode("".join(f"{command}\n" for command in commands.values()))
    arguments = ("update-ref", "--no-deref", "--stdin")
    if not git.is_lasting:
        git.run("-c", "core.fsync=none", *arguments, given=given)
        return
    if git.check_version() >= SYNCS_REFS:
        git.run(*arguments, given=given)
    else:
        with git.start(*arguments) as process:
            assert process.stdin and process.stdout
            with suppress(BrokenPipeError):  # git says why below
                process.stdin.write(b"start\n" + given + b"prepare\n")
                process.stdin.flush()
            # Once prepared, git has written the files that `commit` renames into place. Without that word it aborts.
            is_prepared = b"prepare: ok\n" in process.stdout
            _sync_files(git.path / name for name in (*(f"{ref}.lock" for ref in commands), "packed-refs.new"))
            errors = process.communicate(b"commit\n" if is_prepared else b"")[1]
        if process.returncode or not is_prepared:
            raise GitError(git.path, errors)
    _sync_folders(git.path, commands)


def _sync_files(files: Iterable[Path]) -> None:
    for file in files:
        # Windows syncs only a file that is open for writing.
        with suppress(FileNotFoundError), open(file, "rb" if os.name == "posix" else "r+b") as opened:
            sync_file(opened.fileno())


def _sync_folders(repository: Path, refs: Iterable[str]) -> None:
    for folder in {folder for ref in refs for folder in Path(ref).parents}:
        with suppress(FileNotFoundError):  # git removes one that it has emptied
            sync_folder(repository / folder)
