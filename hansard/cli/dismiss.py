"""`hansard dismiss`."""

from collections.abc import Sequence
from typing import Annotated

import typer

from backup.context import Context
from backup.errors import HansardError, UsageError
from backup.status import dismissals
from backup.status.findings import Finding
from hansard.cli import flags
from hansard.cli.common import command_app, examples
from hansard.cli.status import StatusReport
from hansard.terminal import print_json
from hansard.wording.findings import capitalised, command_for, sentence
from hansard.wording.status import Notice
from hansard.wording.text import plain

app = command_app()
_SHORTEST_ID = 4


@app.command(epilog=examples("hansard dismiss 3fa91c07", "hansard dismiss deleted", "hansard dismiss --undo wipe"))
def dismiss(
    names: Annotated[
        list[str], typer.Argument(metavar="ID...", help="An id from `hansard status`, or a kind for all of that kind.")
    ],
    undo: Annotated[bool, typer.Option("--undo", help="Show dismissed ones again.")] = False,
    as_json: flags.Json = False,
    store: flags.Store = None,
) -> None:
    """Accept something that `status` has found. It comes back if it gets worse or happens again.

    Failures, and damage that a restore would meet, cannot be dismissed.
    """
    context = Context.load(store)
    health = StatusReport(context).health
    among = health.dismissed if undo else health.findings + health.dismissed
    chosen = {finding.id: finding for name in names for finding in _named(name, among)}
    if refused := next((finding for finding in chosen.values() if not finding.kind.dismissible), None):
        hint = f"Nothing was changed. It goes once it is put right: {command_for(refused)}"
        raise HansardError(f"this cannot be dismissed: {sentence(refused)}", hint)
    if undo:
        dismissals.drop(context, chosen.keys())
    else:
        dismissals.add(context, chosen.values())
    if as_json:
        print_json({"shown_again" if undo else "dismissed": [Notice.of(finding) for finding in chosen.values()]})
        return
    for finding in chosen.values():
        print(plain(f"{'Shown again' if undo else 'Dismissed'}: {capitalised(finding)}"))


def _named(name: str, among: Sequence[Finding]) -> list[Finding]:
    typed = name.strip().lower()
    if of_kind := [finding for finding in among if finding.kind == typed]:
        return of_kind
    found = [finding for finding in among if len(typed) >= _SHORTEST_ID and finding.id.startswith(typed)]
    if len(found) > 1:
        raise UsageError(f"several findings have an id that starts with `{name}`", "Give all of it.")
    if not found:
        raise UsageError(f"there is no such finding: `{name}`", "Nothing was changed. `hansard status` shows the ids.")
    return found
