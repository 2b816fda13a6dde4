"""`hansard verify`."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import groupby
from typing import Annotated

import msgspec
import typer

from backup.context import Context
from backup.errors import HansardError, UsageError
from backup.store import Store
from backup.store.verify import DamagedItem, Verification, verify
from hansard.cli import flags
from hansard.cli.common import command_app, examples
from hansard.terminal import PARTIAL, print_json, progress_bar, warn
from hansard.wording.text import counted, plain, size, tilde

app = command_app()


@app.command(epilog=examples("hansard verify", "hansard verify --remote nas", "hansard verify --remote nas --repair"))
def verify_command(
    remote: Annotated[
        str | None, typer.Option(metavar="NAME", help="Rebuild the store from this remote alone, and check that.")
    ] = None,
    repair: Annotated[
        bool, typer.Option("--repair", "--mend", help="With --remote: repair the local store from it.")
    ] = False,
    as_json: flags.Json = False,
    store: flags.Store = None,
) -> None:
    """Read and check every chunk of every snapshot.

    Names the items and snapshots that any damage touches, and then exits with 1.
    A sound remote that lacks some of the store's snapshots exits with 3.
    """
    context = Context.load(store)
    if remote is not None:
        _verify_remote(context, remote, repair, as_json)
        return
    if repair:
        raise UsageError("--repair needs a remote to repair from", "Add --remote NAME.")
    with Store.open(context.store_path) as opened, _progress() as advance:
        result = verify(opened, advance)
    if as_json:
        print_json(result)
    else:
        show_verification(result)
    if result.damage:
        hint = "Everything else can still be restored."
        if context.config.remotes:
            hint += f" To repair it: hansard verify --remote {next(iter(context.config.remotes))} --repair"
        raise HansardError(f"{tilde(context.store_path)} is damaged in {counted(len(result.damage), 'place')}", hint)


def _verify_remote(context: Context, name: str, repair: bool, as_json: bool) -> None:
    from backup.remotes.settings import named_remotes
    from backup.remotes.verify import verify_remote

    (remote,) = named_remotes(context, [name])
    with _progress() as advance:
        check = verify_remote(context, remote, advance, with_repair=repair)
    if as_json:
        facts = {name: getattr(check, name) for name in ("behind", "holds_forgotten", "lost")}
        facts |= {"mended": check.repaired, "unmended": check.unrepaired}
        print_json(msgspec.structs.asdict(check.remote) | {"remote": remote.name} | facts)
    else:
        show_verification(check.remote)
        _show_findings("mended", check.repaired)
        _show_findings("still damaged here", check.unrepaired)
        if repair and not (check.repaired or check.unrepaired or check.lost):
            print("The local store needed no repair.")
        if not (check.remote.damage or check.behind):
            print(f"{remote.name} alone can rebuild the store.")
    if check.remote.damage:
        way = (
            "Add a new remote in its place." if remote.plain else "`hansard push` sends anew what this store has of it."
        )
        raise HansardError(f"{remote.name} is damaged in {counted(len(check.remote.damage), 'place')}", way)
    if check.unrepaired:
        places = counted(len(check.unrepaired), "place")
        raise HansardError(f"{remote.name} does not have what would repair {places}", "The rest can still be restored.")
    if check.behind:
        warn(f"{remote.name} lacks snapshots that the store has. Run `hansard push`")
    if check.holds_forgotten:
        warn(f"{remote.name} still holds what was forgotten. Run `hansard push`")
    if check.lost:
        warn(f"this machine's snapshots are missing from the store. To fetch them, run `hansard pull {remote.name}`")
    if check.behind or check.holds_forgotten or check.lost:
        raise SystemExit(PARTIAL)


@contextmanager
def _progress() -> Iterator[Callable[[int], None]]:
    read = 0
    with progress_bar("Verifying") as progress:

        def advance(count: int) -> None:
            nonlocal read
            read += count
            progress(read, 0)

        yield advance


def _show_findings(label: str, findings: Sequence[DamagedItem]) -> None:
    for finding in findings:
        touched = f" (snapshot{'s' * (len(finding.snapshots) > 1)} {_ranges(finding.snapshots)})"
        print(plain(f"{label}: {tilde(finding.where)}: {finding.reason}{touched if finding.snapshots else ''}"))


def show_verification(result: Verification) -> None:
    _show_findings("damaged", result.damage)
    amounts = (counted(result.snapshots, "snapshot"), counted(result.items, "item"), size(result.bytes))
    print(f"Checked {', '.join(amounts)}.{'' if result.damage else ' No damage found.'}")


def _ranges(numbers: Sequence[int]) -> str:
    runs = ([number for _, number in run] for _, run in groupby(enumerate(numbers), lambda pair: pair[1] - pair[0]))
    return ", ".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)
