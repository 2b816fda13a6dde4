"""`hansard uninstall`."""

from backup.context import Context
from hansard.cli import flags
from hansard.cli.common import command_app, examples
from hansard.cli.wiring_report import TargetArgument, report
from hansard.wiring.plan import apply_plan, plan_uninstall
from hansard.wiring.targets import target_named

app = command_app()


@app.command(epilog=examples("hansard uninstall mcode", "hansard uninstall codex-auto --dry-run"))
def uninstall(name: TargetArgument, dry_run: flags.DryRun = False, as_json: flags.Json = False) -> None:
    """Take out of an agent what install put in. The store is not touched.

    TARGET takes out everything. TARGET-auto leaves TARGET, if that was installed by itself.
    """
    context, target = Context.load(), target_named(name)
    plan = plan_uninstall(context, target)
    if not dry_run:
        apply_plan(context, plan)
    advice = [f"{target.wiring.target} stays, as it was installed by itself."] if plan.receipt.basic else []
    verb = "Would uninstall" if dry_run else "Uninstalled"
    summary = f"{verb} {target.name}." if plan.changes else f"{target.name} is not installed."
    report(target, plan, summary, advice, dry_run=dry_run, as_json=as_json)
