"""`hansard install`."""

from backup.context import Context
from hansard.cli import flags
from hansard.cli.common import command_app, examples
from hansard.cli.wiring_report import TargetArgument, report
from hansard.wiring.plan import apply_plan, plan_install
from hansard.wiring.targets import target_named
from memory.index.database import current_file

app = command_app()


@app.command(epilog=examples("hansard install mcode", "hansard install claude-code-auto --dry-run"))
def install(
    name: TargetArgument, dry_run: flags.DryRun = False, as_json: flags.Json = False, store: flags.Store = None
) -> None:
    """Let an agent search the archive. With -auto, it also recalls from it unasked, and backs up as a session ends.

    Only Hansard's own entries in the agent's settings are changed.
    """
    context, target = Context.load(store), target_named(name)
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
    report(target, plan, summary, advice, dry_run=dry_run, as_json=as_json)
