"""What a user should know before the store goes to a remote. Free of typer, for the sake of `hansard sync`."""

from collections.abc import Sequence

from backup.context import Context
from backup.errors import HansardError
from backup.remotes.growth import large_remotes
from backup.remotes.settings import Remote
from backup.remotes.state import load_notes
from backup.status.health import judge
from backup.store import Store
from hansard.terminal import warn
from hansard.wording.findings import in_one_line
from hansard.wording.text import counted


def warn_before_push(context: Context, remotes: Sequence[Remote]) -> None:
    if not Store.exists(context.store_path):
        return
    for finding in judge(context, None, large_remotes(context, remotes)).findings:
        warn(in_one_line(finding))
    if new := [remote.name for remote in remotes if remote.plain and not load_notes(context, remote).last_push]:
        _warn_of_credentials(context, ", ".join(new))


def _warn_of_credentials(context: Context, remotes: str) -> None:
    from hansard.cli.reading import answered
    from memory.index.omissions import count_holders_of_credentials

    try:
        conversations, memories = answered(context, count_holders_of_credentials)
    except HansardError as error:  # which is no reason to go without a backup
        warn(f"could not count the credentials that go to {remotes} unencrypted: {error.message}")
        return
    holders = [counted(conversations, "conversation")] if conversations else []
    holders += [counted(memories, "memory", "memories")] if memories else []
    if holders:
        verb = "holds" if conversations + memories == 1 else "hold"
        facts = f"{' and '.join(holders)} {verb} credentials, which a push sends to {remotes} unencrypted"
        warn(f"{facts}. `hansard secrets` shows them")
