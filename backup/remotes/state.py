"""What this machine keeps for its remotes: notes, caches and a work folder. Losing them costs only time."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path

import msgspec

from backup.context import Context
from backup.errors import Problem
from backup.files import load_state, remove_tree, save_state
from backup.remotes.settings import Remote, list_remotes
from backup.repair import damage
from backup.store.lock import locked
from backup.store.store import DEFAULT_WAIT


class RemoteNotes(msgspec.Struct):
    last_push: datetime | None = None
    last_attempt: datetime | None = None
    last_error: str | None = None
    last_hint: str = ""
    failures: int = 0  # in a row
    found_nothing: bool = False  # that error was that no remote is there
    tips: dict[str, str] = {}  # the store's branches, as of when the remote was known to hold them
    # For each branch, the remote's newest commit and its stamp, by which it is still known after a `forget`.
    sent: dict[str, tuple[str, str]] = {}
    damaged: list[str] = []  # branches that `verify` could not read back, which the next push sends anew
    unagreed: bool = False
    holds_forgotten: bool = False  # a push has seen that it does, and none has succeeded since
    size: int = 0  # of an encrypted remote's files


class RemoteState(msgspec.Struct, frozen=True):
    remote: Remote
    last_push: datetime | None
    last_attempt: datetime | None
    last_error: str | None
    failures: int
    behind: bool  # the store has something that the remote is not known to
    unagreed: bool  # another machine has forgotten something that this store still holds
    found_nothing: bool
    holds_forgotten: bool
    last_hint: str


def remote_states(context: Context, tips: Mapping[str, str]) -> tuple[RemoteState, ...]:
    states = []
    for remote in list_remotes(context):
        n = load_notes(context, remote)
        behind = bool(n.damaged) or any(n.tips.get(machine) != tip for machine, tip in tips.items())
        of_pushes = (n.last_push, n.last_attempt, n.last_error, n.failures)
        states.append(
            RemoteState(remote, *of_pushes, behind, n.unagreed, n.found_nothing, n.holds_forgotten, n.last_hint)
        )
    return tuple(states)


def load_notes(context: Context, remote: Remote) -> RemoteNotes:
    return load_state(notes_file(context, remote), RemoteNotes) or RemoteNotes()


def save_notes(context: Context, remote: Remote, notes: RemoteNotes) -> None:
    save_state(notes_file(context, remote), notes)


def notes_file(context: Context, remote: Remote) -> Path:
    return context.state_dir / "remotes" / f"{_key(remote)}.json"


def cache_folder(context: Context, remote: Remote) -> Path:
    return context.cache_dir / "remotes" / _key(remote)


def _key(remote: Remote) -> str:
    # By place, so that a name given to another location does not inherit its record.
    return hashlib.sha256(f"{remote.plain} {remote.shown}".encode(errors="surrogatepass")).hexdigest()[:12]


@contextmanager
def workspace(context: Context, purpose: str) -> Iterator[Path]:
    """Yield an empty folder, to one run at a time. The lock is not the store's, so a long push stops no backup.

    What a killed run left in the folder may be decrypted history, so the next run deletes it.
    """
    folder = context.state_dir / "remotes"
    folder.mkdir(parents=True, exist_ok=True, mode=0o700)
    with locked(folder / "lock", purpose, DEFAULT_WAIT):
        remove_tree(work := folder / "work")
        work.mkdir(mode=0o700)
        try:
            yield work
        finally:
            remove_tree(work)


def mark_damaged(context: Context, remote: Remote, problems: Sequence[Problem]) -> None:
    """Put damage in a remote on record, and have the next push send anew the branches that it touches."""
    if problems:
        notes = load_notes(context, remote)
        notes.damaged = sorted({*notes.damaged, *(problem.source for problem in problems if problem.source)})
        save_notes(context, remote, notes)
        damage.note_remote_damage(context, remote.name, [*damage.remote_damage(context, remote.name), *problems])


def in_every_branch(context: Context, remote: Remote, where: str, reason: str) -> list[Problem]:
    """Damage of which nothing tells whose snapshots it touches."""
    return [Problem(machine, where, reason) for machine in sorted(load_notes(context, remote).sent) or [""]]
