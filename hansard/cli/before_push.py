"""What a user should know before the store goes to a remote. Free of typer, for the sake of `hansard sync`."""

from collections.abc import Sequence

from backup.context import Context
from backup.remotes.growth import large_remotes
from backup.remotes.settings import Remote
from backup.status.health import judge
from backup.store import Store
from hansard.plain_push import credentials_warning, new_plain_remotes
from hansard.terminal import warn
from hansard.wording.findings import in_one_line


def warn_before_push(context: Context, remotes: Sequence[Remote]) -> None:
    if not Store.exists(context.store_path):
        return
    for finding in judge(context, None, large_remotes(context, remotes)).findings:
        warn(in_one_line(finding))
    if new := new_plain_remotes(context, remotes):
        from hansard.cli.reading import answered
        from memory.index.omissions import count_holders_of_credentials

        if warning := credentials_warning(new, lambda: answered(context, count_holders_of_credentials)):
            warn(warning)
