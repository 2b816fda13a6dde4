"""How `install`, `uninstall` and `status` word what is wired."""

from collections.abc import Callable, Iterator, Sequence
from typing import Annotated, NamedTuple

import typer

from backup.errors import HansardError, UsageError, message_of
from hansard.terminal import PARTIAL, print_json, print_table, show_error, warn_of
from hansard.wiring.check import Wired
from hansard.wiring.plan import WiringPlan
from hansard.wiring.targets import AUTO, Target, target_named, wirable
from hansard.wording.remedies import hint_of
from hansard.wording.text import ago, plain, tilde

_TARGETS = ", ".join(wiring.target for wiring in wirable().values())
TargetArgument = Annotated[
    str | None,
    typer.Argument(metavar="[TARGET]", help=f"One of {_TARGETS}; or that name with {AUTO}, for the hooks too."),
]


class WiringOutcome(NamedTuple):
    target: Target
    plan: WiringPlan
    summary: str
    advice: list[str]


def chosen_target(name: str | None, everywhere: bool) -> Target | None:
    """None stands for all."""
    if (name is not None) == everywhere:
        raise UsageError("name one target, or use --all", f"The targets are {_TARGETS}, and each of those with {AUTO}.")
    return None if name is None else target_named(name)


def report(outcome: WiringOutcome, *, dry_run: bool, as_json: bool) -> None:
    warn_of(outcome.plan.kept, "kept")
    if as_json:
        print_json(_json(outcome, dry_run))
    else:
        _show(outcome, outcome.advice)
    if outcome.plan.kept:
        raise SystemExit(PARTIAL)


def report_each(
    targets: Sequence[Target], act: Callable[[Target], WiringOutcome], *, dry_run: bool, as_json: bool
) -> None:
    """One agent's unreadable settings do not keep the others from their turn."""
    done, failed = [], []
    for target in targets:
        try:
            done.append(outcome := act(target))
        except (HansardError, OSError) as error:
            message = error.message if isinstance(error, HansardError) else message_of(error)
            show_error(f"{target.name}: {message}", hint_of(error) if isinstance(error, HansardError) else "")
            failed.append({"target": target.name, "error": message})
            continue
        warn_of(outcome.plan.kept, "kept")
        if not as_json:
            _show(outcome, [])
    if as_json:
        print_json({"dry_run": dry_run, "targets": [_json(one, dry_run) for one in done], "failed": failed})
    else:
        for line in dict.fromkeys(line for one in done for line in one.advice):
            print(plain(line))
    if failed or any(one.plan.kept for one in done):
        raise SystemExit(PARTIAL if done else 1)


def _show(outcome: WiringOutcome, advice: list[str]) -> None:
    print_table((change.action, tilde(change.path), ", ".join(change.what)) for change in outcome.plan.changes)
    print("\n".join(map(plain, [outcome.summary, *advice])))


def _json(outcome: WiringOutcome, dry_run: bool) -> dict[str, object]:
    target, plan, _, advice = outcome
    changes = [{"action": one.action, "path": one.path, "parts": one.what} for one in plan.changes]
    return {"target": target.name, "dry_run": dry_run, "changes": changes, "problems": plan.kept, "advice": advice}


def wiring_facts(agents: list[Wired]) -> Iterator[tuple[str, str]]:
    for one in agents:
        hooks = f", last hook {ago(one.last_hook)}" if one.last_hook else ", no hook has run yet"
        hooks += f" (it gave up: {one.last_hook_error})" if one.last_hook_error else ""
        state = "broken" if one.faults else "in place" + hooks * one.target.endswith(AUTO)
        yield "Recall", f"{one.target} in {tilde(one.folder)}: {state}"
