"""How `install`, `uninstall` and `status` word what is wired."""

from collections.abc import Iterator
from typing import Annotated

import typer

from hansard.terminal import PARTIAL, print_json, print_table, warn_of
from hansard.wiring.check import Wired
from hansard.wiring.plan import WiringPlan
from hansard.wiring.targets import AUTO, Target, wirable
from hansard.wording.text import ago, plain, tilde

_TARGETS = ", ".join(wiring.target for wiring in wirable().values())
TargetArgument = Annotated[
    str, typer.Argument(metavar="TARGET", help=f"One of {_TARGETS}; or that name with {AUTO}, for the hooks too.")
]


def report(target: Target, plan: WiringPlan, summary: str, advice: list[str], *, dry_run: bool, as_json: bool) -> None:
    warn_of(plan.kept, "kept")
    if as_json:
        changes = [{"action": one.action, "path": one.path, "parts": one.what} for one in plan.changes]
        print_json(
            {"target": target.name, "dry_run": dry_run, "changes": changes, "problems": plan.kept, "advice": advice}
        )
    else:
        print_table((change.action, tilde(change.path), ", ".join(change.what)) for change in plan.changes)
        print("\n".join(map(plain, [summary, *advice])))
    if plan.kept:
        raise SystemExit(PARTIAL)


def wiring_facts(agents: list[Wired]) -> Iterator[tuple[str, str]]:
    for one in agents:
        hooks = f", last hook {ago(one.last_hook)}" if one.last_hook else ", no hook has run yet"
        hooks += f" (it gave up: {one.last_hook_error})" if one.last_hook_error else ""
        state = "broken" if one.faults else "in place" + hooks * one.target.endswith(AUTO)
        yield "Recall", f"{one.target} in {tilde(one.folder)}: {state}"
