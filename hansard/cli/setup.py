"""`hansard setup`."""

import sys
from collections.abc import Iterator
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated

import msgspec
import typer

from backup.context import Context
from backup.errors import UsageError
from backup.remotes.locations import parse
from backup.schedule.interval import parse_interval
from backup.status.findings import FindingKind
from backup.status.overview import overview
from hansard.cli import flags
from hansard.cli.common import can_ask, command_app, examples
from hansard.cli.schedule import EveryOption
from hansard.cli.setup_steps import SetupOptions, SetupSteps
from hansard.terminal import PARTIAL, print_json, styled
from hansard.wording.findings import capitalised, command_for
from hansard.wording.health import described
from hansard.wording.status import Protection
from hansard.wording.text import plain, quoted

app = command_app()
# These leave one of the usual steps open, and so need no line of their own.
_ON_CHECKLIST = (FindingKind.NOT_BACKED_UP, FindingKind.UNREADABLE, FindingKind.PUSH_FAILING, FindingKind.PUSH_OVERDUE)


class SetupCheck(msgspec.Struct, frozen=True):
    step: str
    done: bool
    text: str
    command: str | None = None  # for a step that is left open


@app.command(epilog=examples("hansard setup", "hansard setup --yes --remote /mnt/nas/hansard --export-key key.txt"))
def setup(
    every: EveryOption = None,
    no_schedule: Annotated[bool, typer.Option("--no-schedule", help="Leave the scheduler alone.")] = False,
    remote: Annotated[
        str | None, typer.Option("--remote", metavar="LOCATION", help="A folder, a git URL or rclone:REMOTE:PATH.")
    ] = None,
    key: Annotated[
        Path | None, typer.Option("--key", metavar="FILE", help="The recovery sheet of a remote that exists.")
    ] = None,
    export_key: Annotated[
        Path | None, typer.Option("--export-key", metavar="FILE", help="Save the recovery sheet here.")
    ] = None,
    sync: Annotated[
        bool | None,
        typer.Option("--sync/--no-sync", help="Whether to sync with your other machines, now and on the schedule."),
    ] = None,
    recall: Annotated[
        bool | None,
        typer.Option("--recall/--no-recall", help="Whether the agents here get recall."),
    ] = None,
    yes: flags.Yes = False,
    dry_run: flags.DryRun = False,
    as_json: flags.Json = False,
    store: flags.Store = None,
) -> None:
    """Set up hourly, encrypted, off-site backups, and list what is left to do. Harmless to repeat.

    Without a terminal it backs up and does what the options ask. --yes adds the schedule, but no syncing or recall.
    A failed step gives exit 3.
    """
    if every is not None and no_schedule:
        raise UsageError("--every and --no-schedule contradict each other", "Leave one out.")
    may_ask = can_ask() and not (yes or dry_run or as_json)
    if remote is not None:
        parse(remote)  # a mistake should not wait for the first backup
    elif key and not may_ask:
        raise UsageError("--key opens a remote, and none was named", "Add --remote LOCATION.")
    options = SetupOptions(
        every=None if every is None else parse_interval(every),
        schedule=False if no_schedule else (yes or every is not None or (dry_run and can_ask())) or None,
        remote=remote,
        key=key,
        export_key=export_key,
        sync=sync,
        recall=recall,
        may_ask=may_ask,
        dry_run=dry_run,
    )
    steps = SetupSteps(Context.load(store), options)
    with redirect_stdout(sys.stderr if as_json else sys.stdout):
        steps.run()
    checks = list(_checks(steps))
    if store:
        suffix = f" --store {quoted(steps.context.store_path)}"
        checks = [msgspec.structs.replace(c, command=c.command and c.command + suffix) for c in checks]
    if as_json:
        print_json({"dry_run": dry_run, "checklist": checks})
    else:
        _show(checks)
    if steps.in_part:
        raise SystemExit(PARTIAL)


def _checks(steps: SetupSteps) -> Iterator[SetupCheck]:
    protection, seen = Protection(steps.context), overview(steps.context)
    run = seen.last_run
    if not run.finished:
        yield SetupCheck("backup", False, "Take a first backup", "hansard backup")
    elif run.problems:
        yield SetupCheck("backup", False, "Put right what the backup could not read", "hansard status")
    else:
        yield SetupCheck("backup", True, "Backed up" if run.sources else "Found nothing to back up yet")

    if protection.job and not protection.job_faults():
        yield SetupCheck("schedule", True, f"Runs {described(protection.job)}")
    elif protection.runner == "watch":
        yield SetupCheck("schedule", True, "Runs through `hansard watch`")
    else:
        command = "hansard watch" if steps.no_scheduler else "hansard schedule install"
        yield SetupCheck("schedule", False, "Back up regularly", command)

    if not protection.remotes:
        yield SetupCheck("remote", False, "Keep a copy off this machine", "hansard remote add offsite LOCATION")
    elif open_ := [state.remote.name for state in protection.remotes if state.last_error or not state.last_push]:
        yield SetupCheck("remote", False, f"Push to {', '.join(open_)}", "hansard push")
    else:
        caveats = {state.remote.name: protection.caveat(state) for state in protection.remotes}
        names = (f"{name} ({caveat})" if caveat else name for name, caveat in caveats.items())
        yield SetupCheck("remote", True, f"Pushed to {', '.join(names)}")

    if protection.key == "exported":
        yield SetupCheck("key", True, "The key has been exported")
    elif protection.key == "missing":
        yield SetupCheck("key", False, "Give this machine the key", protection.key_command)
    elif protection.key or not protection.remotes:
        yield SetupCheck("key", False, "Keep the key somewhere else", "hansard key export")

    if steps.context.config.sync.automatic:
        yield SetupCheck("sync", True, "Each run syncs with your other machines")

    for finding in seen.health.alarms:
        if finding.kind not in _ON_CHECKLIST:
            yield SetupCheck("health", False, capitalised(finding).removesuffix("."), command_for(finding))


def _show(checks: list[SetupCheck]) -> None:
    print(styled("Checklist", "bold"))
    for check in checks:
        mark = styled("[x]", "green") if check.done else styled("[ ]", "yellow")
        print(f"{mark} {plain(check.text)}" + (f": {styled(plain(check.command), 'bold')}" if check.command else ""))
    if all(check.done for check in checks):
        print("\nAll set. `hansard status` shows how it is going.")
