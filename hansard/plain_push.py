"""Telling the user how many credentials a remote's first plain push lets out."""

from collections.abc import Callable, Iterable

from backup.context import Context
from backup.errors import HansardError
from backup.remotes.settings import Remote
from backup.remotes.state import load_notes
from hansard.wording.text import counted


def new_plain_remotes(context: Context, remotes: Iterable[Remote]) -> list[str]:
    return [remote.name for remote in remotes if remote.plain and not load_notes(context, remote).last_push]


def credentials_warning(remotes: list[str], count_holders: Callable[[], tuple[int, int]]) -> str | None:
    """`count_holders` gives the numbers of conversations and of memories that hold any."""
    names = ", ".join(remotes)
    try:
        conversations, memories = count_holders()
    except HansardError as error:  # which is no reason to go without a backup
        return f"could not count the credentials that go to {names} unencrypted: {error.message}"
    holders = [counted(conversations, "conversation")] if conversations else []
    holders += [counted(memories, "memory", "memories")] if memories else []
    if not holders:
        return None
    verb = "holds" if conversations + memories == 1 else "hold"
    facts = f"{' and '.join(holders)} {verb} credentials, which a push sends to {names} unencrypted"
    return f"{facts}. `hansard secrets` shows them"
