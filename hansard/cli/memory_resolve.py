"""`hansard memory resolve`."""

import os
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from backup.context import Context
from backup.errors import HansardError, UsageError, reason_of
from backup.files import remove_tree
from backup.machine import label
from backup.snapshots import machine_id
from backup.store import Store
from hansard.cli import flags
from hansard.cli.common import can_ask, examples
from hansard.terminal import PARTIAL, note, print_diff, print_json, styled
from hansard.wording.text import plain, quoted, tilde
from memory.versions import diff, find_by_name, text_of

if TYPE_CHECKING:
    from restore.memories.plan import TheirVersion
    from restore.sync.resolve import OpenConflict

EXAMPLES = examples("hansard memory resolve", "hansard memory resolve CLAUDE.md --theirs")
_CHOICES = ("mine", "theirs", "edit", "skip")


def resolve(
    name: Annotated[
        str | None, typer.Argument(metavar="[MEMORY]", help="Its path or the end of it. By default, each in turn.")
    ] = None,
    mine: Annotated[bool, typer.Option("--mine", help="Keep this machine's text.")] = False,
    theirs: Annotated[bool, typer.Option("--theirs", help="Take the other machine's text.")] = False,
    edit: Annotated[bool, typer.Option("--edit", help="Edit a copy that has both, in $VISUAL or $EDITOR.")] = False,
    file: Annotated[Path | None, typer.Option("--file", metavar="FILE", help="Take this file's text.")] = None,
    machine: Annotated[
        str | None, typer.Option("--machine", metavar="NAME", help="Whose text is theirs, if several differ.")
    ] = None,
    dry_run: flags.DryRun = False,
    as_json: flags.Json = False,
    store: flags.Store = None,
) -> None:
    """Settle a memory that two machines changed in the same place, or that was cut short here.

    It shows both texts and asks. The next sync passes your choice on. Exits with 3 while some are left.
    """
    from restore.sync.resolve import open_conflicts

    given = [
        choice for choice, is_set in (("mine", mine), ("theirs", theirs), ("edit", edit), ("file", file)) if is_set
    ]
    if len(given) > 1:
        raise UsageError(f"--{given[0]} and --{given[1]} contradict each other", "Give one of them.")
    context, results = Context.load(store), []
    with Store.open(context.store_path) as opened:
        conflicts = open_conflicts(context, opened)
        for conflict in _named(conflicts, name, needs_one=bool(given)):
            other = _their_side(conflict, machine, needs_one=bool(theirs or edit))
            if not as_json and (not given or dry_run):
                _show(conflict, other)
            choice = given[0] if given else _ask() if can_ask() and not as_json and not dry_run else "skip"
            if choice != "skip" and not dry_run:
                _settle(conflict, _chosen_text(conflict, other, choice, file))
            results.append(_conflict_json(conflict, None if choice == "skip" else choice))
            if not as_json:
                _conclude(conflict, other, choice, dry_run=dry_run)
    if as_json:
        print_json({"dry_run": dry_run, "conflicts": results})
    elif not conflicts:
        print("There is nothing to resolve.")
    if not all(result["resolved"] for result in results):
        raise SystemExit(PARTIAL)


def _named(conflicts: list["OpenConflict"], name: str | None, *, needs_one: bool) -> list["OpenConflict"]:
    paths = [conflict.about.path for conflict in conflicts]
    if name is not None:
        if (found := find_by_name([(one.id, one.about.path) for one in conflicts], name)) is not None:
            return [conflicts[found]]
        raise UsageError(f"`{name}` has no conflict", "These have:" if paths else "No memory has one.", paths[:20])
    if needs_one and len(conflicts) > 1:
        raise UsageError(f"{len(conflicts)} memories have a conflict", "Name one of them:", paths[:20])
    return conflicts


def _their_side(conflict: "OpenConflict", machine: str | None, *, needs_one: bool) -> "TheirVersion":
    sides = {side.entry.origin.machine: side for side in conflict.theirs if side.entry.origin}
    if machine is not None:
        return sides[machine_id({id: side.machine for id, side in sides.items()}, machine)]
    if needs_one and len(conflict.theirs) > 1:
        raise UsageError(f"{conflict.about.machines} each have a text of their own", "Choose one with --machine.")
    return conflict.theirs[0]


def _show(conflict: "OpenConflict", other: "TheirVersion") -> None:
    what = "lost most of its text here" if conflict.about.is_cut else f"differs on {conflict.about.machines}"
    print(styled(plain(f"{tilde(conflict.about.path)} {what}"), "bold"))
    lines = diff(conflict.mine.read(), other.version.read(), f"mine, on {label()}", f"theirs, on {other.machine}")
    print_diff(list(lines) or ["Only line ends or the encoding differ."])


def _ask() -> str:
    while True:
        answer = str(typer.prompt("Take [m]ine, [t]heirs, [e]dit or [s]kip?", default="skip", err=True)).strip().lower()
        if choice := next((choice for choice in _CHOICES if answer and choice.startswith(answer)), None):
            return choice


def _chosen_text(conflict: "OpenConflict", other: "TheirVersion", choice: str, file: Path | None) -> bytes:
    from restore.memories.text_merge import has_new_markers

    mine, theirs = conflict.mine.read(), other.version.read()
    if choice in ("mine", "theirs"):
        return mine if choice == "mine" else theirs
    if file is None:
        return _edited(conflict.draft(other, label()), os.path.basename(conflict.about.path), (mine, theirs))
    try:
        text = file.expanduser().read_bytes()
    except OSError as error:
        raise UsageError(f"could not read {file}: {reason_of(error)}", "Nothing was changed.") from None
    if has_new_markers(text, mine, theirs):
        raise HansardError(f"{file} still has conflict markers", "Nothing was changed. Take them out first.")
    return text


def _edited(draft: bytes, name: str, sides: tuple[bytes, bytes]) -> bytes:
    """The copy lies where no agent reads it. It is kept if it cannot be used, so that no typing is lost."""
    from restore.memories.text_merge import has_new_markers

    editor = os.environ.get("VISUAL") or os.environ.get("EDITOR") or ("notepad" if sys.platform == "win32" else "vi")
    (copy := Path(tempfile.mkdtemp(prefix="hansard-"), name)).write_bytes(draft)
    hint = f"Nothing was changed. Finish {copy}, and give it with --file."
    try:
        command = f'{editor} "{copy}"' if sys.platform == "win32" else [*shlex.split(editor), str(copy)]
        code, text = subprocess.run(command).returncode, copy.read_bytes()
    except (OSError, ValueError) as error:
        raise HansardError(f"could not run the editor `{editor}`: {reason_of(error)}", hint) from None
    if code or has_new_markers(text, *sides):
        raise HansardError(f"the editor exited with {code}" if code else "the text still has conflict markers", hint)
    remove_tree(copy.parent)
    return text


def _settle(conflict: "OpenConflict", text: bytes) -> None:
    from hansard.wording.restore import not_restorable

    if not (report := conflict.settle(text)).complete:
        raise not_restorable(report, conflict.about.path)


def _conclude(conflict: "OpenConflict", other: "TheirVersion", choice: str, *, dry_run: bool) -> None:
    path = conflict.about.path
    text = {"mine": "this machine's text", "theirs": f"the text from {other.machine}"}.get(choice, "your text")
    if choice == "skip":
        note(f"To choose: hansard memory resolve {quoted(path)} --mine, --theirs or --edit")
    elif dry_run:
        print(plain(f"{tilde(path)} would have {text}. Nothing was changed."))
    else:
        print(plain(f"{tilde(path)} has {text}. `hansard sync` passes it on."))


def _conflict_json(conflict: "OpenConflict", choice: str | None) -> dict[str, object]:
    return {
        "source": conflict.about.source,
        "path": conflict.about.path,
        "cut": conflict.about.is_cut,
        "mine": text_of(conflict.mine.read()),
        "theirs": [{"machine": side.machine, "text": text_of(side.version.read())} for side in conflict.theirs],
        "resolved": choice,
    }
