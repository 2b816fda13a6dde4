"""`hansard uninstall`."""

from functools import partial
from typing import Annotated

import typer

from backup.context import Context
from hansard.cli import flags
from hansard.cli.common import command_app, examples
from hansard.cli.wiring_report import TargetArgument, WiringOutcome, chosen_target, report, report_each
from hansard.wiring.plan import apply_plan, plan_uninstall
from hansard.wiring.receipts import load_receipts
from hansard.wiring.targets import Target, present_targets, wirable

app = command_app()
EXAMPLES = examples("hansard uninstall mcode", "hansard uninstall codex-auto --dry-run", "hansard uninstall --all")


@app.command(epilog=EXAMPLES)
def uninstall(
    name: TargetArgument = None,
    everywhere: Annotated[bool, typer.Option("--all", help="Every target that is installed.")] = False,
    dry_run: flags.DryRun = False,
    as_json: flags.Json = False,
) -> None:
    """Take out of an agent what install put in. The store is not touched.

    TARGET takes out everything. TARGET-auto leaves TARGET, if that was installed by itself.
    """
    target, context = chosen_target(name, everywhere), Context.load()
    if target:
        report(_uninstall_one(context, target, dry_run=dry_run), dry_run=dry_run, as_json=as_json)
        return
    # One agent may have been wired in several folders, and one whose receipt is lost is still recognised.
    receipts = [one for one in load_receipts(context) if one.launch.source in wirable()]
    known = [Target(one.launch.source, False, one.folder) for one in receipts]
    here = (one._replace(settings_folder=str(one.folder(context))) for one in present_targets(context))
    targets = list(dict.fromkeys([*known, *here]))
    report_each(targets, partial(_uninstall_one, context, dry_run=dry_run), dry_run=dry_run, as_json=as_json)
    if not (targets or as_json):
        print("Nothing is installed.")


def _uninstall_one(context: Context, target: Target, *, dry_run: bool) -> WiringOutcome:
    plan = plan_uninstall(context, target)
    if not dry_run:
        apply_plan(context, plan)
    advice = [f"{target.wiring.target} stays, as it was installed by itself."] if plan.receipt.basic else []
    verb = "Would uninstall" if dry_run else "Uninstalled"
    summary = f"{verb} {target.name}." if plan.changes else f"{target.name} is not installed."
    return WiringOutcome(target, plan, summary, advice)
