"""The last step of `hansard setup`: offering recall to the agents that are here."""

from contextlib import suppress
from functools import partial

from backup.context import Context
from hansard.cli.common import confirm
from hansard.cli.install import install_one
from hansard.cli.wiring_report import report_each
from hansard.terminal import note
from hansard.wiring.receipts import load_receipts
from hansard.wiring.targets import present_targets

_WHY = (
    "Agents can search the archive and recall from it unasked. What they recall goes to their models.",
    "This adds an MCP server and hooks to their settings, which `hansard uninstall --all` takes out.",
)


def offer_recall(context: Context, wanted: bool | None, *, may_ask: bool, dry_run: bool) -> bool:
    """Only a yes to this very question changes an agent's settings. Returns False if something could not be done."""
    wired = {receipt.launch.source for receipt in load_receipts(context)}
    present = present_targets(context, automatic=True)
    targets = [target for target in present if wanted or target.source not in wired]
    if not targets:
        print("It is installed already." if present else "None of the agents that can recall is here.")
        return True
    if wanted is None and may_ask:
        for line in _WHY:
            note(line)
        wanted = confirm(f"Install it in {', '.join(target.wiring.target for target in targets)}?")
    if not wanted:
        print("Skipped. `hansard install --all --auto` lets the agents recall from the archive.")
        return True
    with suppress(SystemExit):  # it has named what is left
        if not dry_run:
            _build_index(context)
        report_each(targets, partial(install_one, context, dry_run=dry_run), dry_run=dry_run, as_json=False)
        return True
    return False


def _build_index(context: Context) -> None:
    """Or there would be nothing to recall."""
    from hansard.cli.reading import answered

    answered(context, lambda db: None)
