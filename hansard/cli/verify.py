"""`hansard verify`."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Annotated

import msgspec
import typer

from backup.context import Context
from backup.errors import HansardError
from backup.repair.checks import check_whole_store
from backup.repair.report import RepairReport
from backup.store import Store
from backup.store.verify import Verification
from hansard.cli import flags
from hansard.cli.common import command_app, examples
from hansard.terminal import PARTIAL, print_json, progress_bar, warn
from hansard.wording.repair import damage_lines, repair_lines, way_to_repair
from hansard.wording.text import counted, plain, size, tilde

app = command_app()


@app.command(epilog=examples("hansard verify", "hansard verify --repair", "hansard verify --remote nas"))
def verify_command(
    remote: Annotated[
        str | None, typer.Option(metavar="NAME", help="Rebuild the store from this remote alone, and check that.")
    ] = None,
    repair: Annotated[
        bool, typer.Option("--repair", "--mend", help="Repair the store from the live files and the remotes.")
    ] = False,
    as_json: flags.Json = False,
    store: flags.Store = None,
) -> None:
    """Read and check every chunk of every snapshot.

    Names the items and snapshots that any damage touches, and then exits with 1.
    Exits with 3 if a repair had to set something aside, or a sound remote lacks some of the store's snapshots.
    """
    context = Context.load(store)
    if remote is not None:
        _verify_remote(context, remote, repair, as_json)
        return
    if repair:
        _repair(context, as_json)
        return
    with Store.open(context.store_path) as opened, _progress() as advance:
        result = check_whole_store(context, opened, advance)
    if as_json:
        print_json(result)
    else:
        show_verification(result)
    if result.damage:
        hint = "Everything else can still be restored. To repair it: hansard verify --repair"
        raise HansardError(f"{tilde(context.store_path)} is damaged in {counted(len(result.damage), 'place')}", hint)


def _repair(context: Context, as_json: bool) -> None:
    from backup.repair.run import repair_store

    with _progress() as advance:
        report = repair_store(context, advance)
    if as_json:
        print_json(msgspec.structs.asdict(report.after) | _repair_json(report))
    else:
        _show_repair(report)
        print(_amounts(report.after) + ("" if report.after.damage else " The store is sound."))
    _raise_if_unrepaired(report)
    if report.set_aside:
        raise SystemExit(PARTIAL)


def _repair_json(report: RepairReport | None) -> dict[str, object]:
    if report is None:
        return {"mended": (), "unmended": ()}
    return {"mended": report.repaired, "unmended": report.after.damage, "set_aside": report.set_aside}


def _show_repair(report: RepairReport) -> None:
    for line in repair_lines(report):
        print(plain(line))
    if report.set_aside:
        print("Run `hansard backup` to store again whatever the agents still have of that.")


def _raise_if_unrepaired(report: RepairReport | None) -> None:
    if report and report.after.damage:
        message = f"the store is still damaged in {counted(len(report.after.damage), 'place')}"
        raise HansardError(message, f"The rest can still be restored. {way_to_repair(report)}")


def _verify_remote(context: Context, name: str, repair: bool, as_json: bool) -> None:
    from backup.remotes.settings import named_remotes
    from backup.remotes.verify import verify_remote
    from hansard.wording.remote_damage import replacing_remote

    (remote,) = named_remotes(context, [name])
    with _progress() as advance:
        check = verify_remote(context, remote, advance, with_repair=repair)
    if as_json:
        facts = {name: getattr(check, name) for name in ("behind", "holds_forgotten", "lost")}
        facts |= _repair_json(check.repair)
        print_json(msgspec.structs.asdict(check.remote) | {"remote": remote.name} | facts)
    else:
        show_verification(check.remote)
        if check.repair:
            _show_repair(check.repair)
            if not (repair_lines(check.repair) or check.lost):
                print("The local store needed no repair.")
        if not (check.remote.damage or check.behind):
            print(f"{remote.name} alone can rebuild the store.")
    if check.remote.damage:
        way = "`hansard push` sends anew what this store has of it."
        if remote.plain and remote.place.kind != "folder":
            way = f"Git cannot overwrite it, so {replacing_remote(remote.name, plain=True)}."
        raise HansardError(f"{remote.name} is damaged in {counted(len(check.remote.damage), 'place')}", way)
    _raise_if_unrepaired(check.repair)
    if check.behind:
        warn(f"{remote.name} lacks snapshots that the store has. Run `hansard push`")
    if check.holds_forgotten:
        warn(f"{remote.name} still holds what was forgotten. Run `hansard push`")
    if check.lost:
        warn(f"this machine's snapshots are missing from the store. To fetch them, run `hansard pull {remote.name}`")
    if check.behind or check.holds_forgotten or check.lost or (check.repair and check.repair.set_aside):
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


def show_verification(result: Verification) -> None:
    for line in damage_lines("damaged", result.damage):
        print(plain(line))
    print(_amounts(result) + ("" if result.damage else " No damage found."))


def _amounts(result: Verification) -> str:
    return f"Checked {counted(result.snapshots, 'snapshot')}, {counted(result.items, 'item')}, {size(result.bytes)}."
