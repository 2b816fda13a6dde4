"""`hansard install`."""

from functools import partial
from typing import Annotated

import typer

from backup.context import Context
from backup.errors import UsageError
from hansard.cli import flags
from hansard.cli.common import command_app, examples
from hansard.cli.wiring_report import TargetArgument, WiringOutcome, chosen_target, report, report_each
from hansard.wiring.plan import apply_plan, plan_install
from hansard.wiring.targets import Target, present_targets
from memory.index.database import current_file

app = command_app()
EXAMPLES = examples(
    "hansard install mcode", "hansard install claude-code-auto --dry-run", "hansard install --all --auto"
)


@app.command(epilog=EXAMPLES)
def install(
    name: TargetArgument = None,
    everywhere: Annotated[bool, typer.Option("--all", help="Every target whose agent is on this machine.")] = False,
    automatic: Annotated[bool, typer.Option("--auto", help="The same as -auto after each target's name.")] = False,
    dry_run: flags.DryRun = False,
    as_json: flags.Json = False,
    store: flags.Store = None,
) -> None:
    """Let an agent search the archive. With -auto, it also recalls from it unasked, and backs up as a session ends.

    Only Hansard's own entries in the agent's settings are changed.
    """
    target, context = chosen_target(name, everywhere), Context.load(store)
    if target:
        target = target._replace(automatic=target.automatic or automatic)
        report(install_one(context, target, dry_run=dry_run), dry_run=dry_run, as_json=as_json)
    elif targets := present_targets(context, automatic=automatic):
        report_each(targets, partial(install_one, context, dry_run=dry_run), dry_run=dry_run, as_json=as_json)
    else:
        raise UsageError("none of the agents that can recall has a folder here", "Start one once, or name its target.")


def install_one(context: Context, target: Target, *, dry_run: bool) -> WiringOutcome:
    plan = plan_install(context, target)
    if not dry_run:
        apply_plan(context, plan)
    advice = [target.wiring.advice] if plan.receipt.automatic and target.wiring.advice else []
    if not current_file(context.cache_dir / "index"):
        advice.append("There is nothing to recall yet. `hansard import` backs up and indexes what the agents have.")
    if not plan.changes:
        summary = f"{target.name} is already installed."
    elif dry_run:
        summary = f"Would install {target.name}."
    else:
        summary = f"Installed {target.name}. It takes effect when the agent next starts."
    return WiringOutcome(target, plan, summary, advice)
