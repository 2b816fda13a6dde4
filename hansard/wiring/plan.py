"""Plans what an install or an uninstall changes, and then does just that."""

import hashlib
import os
import stat
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from backup.context import Context
from backup.errors import HansardError, Problem, reason_of
from backup.files import replacing
from hansard.wiring.launch import Launch
from hansard.wiring.parts import OwnFile, Part
from hansard.wiring.receipts import Receipt, load_receipts, save_receipt
from hansard.wiring.settings import UNCHANGED, Settings
from hansard.wiring.targets import Target, wirable

MAX_BYTES = 64 << 20


class SettingsChange(NamedTuple):
    path: Path
    what: tuple[str, ...]
    before: bytes | None  # None for no file
    after: bytes | None

    @property
    def action(self) -> str:
        return "create" if self.before is None else "delete" if self.after is None else "edit"


class WiringPlan(NamedTuple):
    receipt: Receipt  # as it will be
    changes: tuple[SettingsChange, ...]
    kept: tuple[Problem, ...]


def plan_install(context: Context, target: Target) -> WiringPlan:
    folder, launch = str(target.folder(context)), Launch.here(context, target.source)
    for text in (folder, launch.python, launch.store, launch.cache, *launch.variables.values()):
        if not text.isprintable() and text.encode(errors="replace").decode() != text:
            raise HansardError(f"{text} is not UTF-8, so settings cannot name it", f"{UNCHANGED} Rename it first.")
    old = next((one for one in _receipts_of(context, target) if one.folder == folder), Receipt(folder, launch))
    automatic, basic = old.automatic or target.automatic, old.basic or not target.automatic
    return plan_for(replace(old, launch=launch, basic=basic, automatic=automatic))


def plan_uninstall(context: Context, target: Target) -> WiringPlan:
    """TARGET takes the hooks out too, as they build on it. Entries are recognised even where the receipt is lost."""
    folder, receipts = str(target.folder(context)), _receipts_of(context, target)
    here = [receipt for receipt in receipts if receipt.folder == folder]
    # If there is only one installation, the user means it, even if this shell lacks the variable that chose its folder.
    old = (here or (receipts if len(receipts) == 1 else [Receipt(folder, Launch.here(context, target.source))]))[0]
    return plan_for(replace(old, basic=old.basic and target.automatic, automatic=False), removing=True)


def parts_of(receipt: Receipt) -> Iterator[tuple[Part, bool]]:
    """Every part that the agent can have, and whether it should."""
    wiring, folder = wirable()[receipt.launch.source], Path(receipt.folder)
    yield from ((part, receipt.basic or receipt.automatic) for part in wiring.basic(folder, receipt.launch))
    yield from ((part, receipt.automatic) for part in wiring.automatic(folder, receipt.launch))


def plan_for(receipt: Receipt, *, removing: bool = False) -> WiringPlan:
    made, digests = set(receipt.made), dict(receipt.digests)
    changes: dict[Path, SettingsChange] = {}
    kept = []
    parts = [part for part, wanted in parts_of(receipt) if wanted != removing]
    for part in reversed(parts) if removing else parts:
        before = read(part.path)
        change = changes.get(part.path, SettingsChange(part.path, (), before, before))
        if not isinstance(part, OwnFile):
            settings = Settings(part.path, change.after, made)
            (settings.remove if removing else settings.put)(part)
            after = settings.content
        elif before is None or _is_ours(part, before, digests.get(str(part.path))):
            after = None if removing else part.content
            digests[str(part.path)] = _digest(part.content)
        else:
            kept.append(Problem(receipt.launch.source, str(part.path), "it is not as `hansard install` wrote it"))
            continue
        if after != change.after:
            changes[part.path] = change._replace(what=(*change.what, part.what), after=after)
        if before is None and after is not None:
            made.update(str(path) for path in (part.path, *part.path.parents) if not os.path.lexists(path))
    return WiringPlan(replace(receipt, made=tuple(sorted(made)), digests=digests), tuple(changes.values()), tuple(kept))


def apply_plan(context: Context, plan: WiringPlan) -> None:
    for change in plan.changes:
        real = change.path.resolve()
        place = next(folder for folder in real.parents if folder.exists())
        if not os.access(place, os.W_OK) or (real.exists() and not real.stat().st_mode & stat.S_IWUSR):
            raise HansardError(f"{real} is read-only", f"{UNCHANGED} Make it writable and try again.")
    # The receipt is there for as long as anything that it describes, so an interrupted run can be repeated or undone.
    if plan.receipt.basic or plan.receipt.automatic:
        save_receipt(context, plan.receipt)
    for change in plan.changes:
        _write(change)
    for change in plan.changes:
        for folder in change.path.parents if change.after is None else ():
            if str(folder) in plan.receipt.made:
                with suppress(OSError):  # something else is in it now
                    folder.rmdir()
    save_receipt(context, plan.receipt)


def read(path: Path) -> bytes | None:
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode) or status.st_size > MAX_BYTES:
            raise HansardError(f"{path} is not a file of at most {MAX_BYTES >> 20} MiB", UNCHANGED)
        return path.read_bytes()
    except FileNotFoundError:
        return None
    except OSError as error:
        raise HansardError(f"could not read {path}: {reason_of(error)}", UNCHANGED) from None


def _write(change: SettingsChange) -> None:
    def check() -> None:
        if read(change.path) != change.before:
            hint = "It was left as it is. Run the command again, with the agent closed if this happens again."
            raise HansardError(f"{change.path} was changed by another program just now", hint)

    if change.after is None:
        check()
        change.path.unlink()
        return
    real = change.path.resolve()  # a link stays a link
    with replacing(real, 0o600 if change.before is None else stat.S_IMODE(real.stat().st_mode)) as out:
        out.write(change.after)
        check()


def _receipts_of(context: Context, target: Target) -> list[Receipt]:
    return [receipt for receipt in load_receipts(context) if receipt.launch.source == target.source]


def _is_ours(part: OwnFile, content: bytes, written: str | None) -> bool:
    return content == part.content or (_digest(content) == written if written else part.mark in content)


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
