"""Whether what was installed still works."""

import subprocess
import sys
from collections.abc import Iterator
from datetime import UTC, datetime
from functools import cache
from pathlib import Path

import msgspec

from backup.context import Context
from backup.errors import HansardError
from backup.store import Store
from hansard.hooks.notes import last_call
from hansard.wiring.parts import SKILL, Hooks, McpServer, OwnFile
from hansard.wiring.plan import parts_of, plan_for, read
from hansard.wiring.receipts import Receipt, load_receipts
from hansard.wiring.settings import Settings
from hansard.wiring.targets import Target, wirable
from memory.index.database import current_file


class Wired(msgspec.Struct, frozen=True):
    target: str
    source: str
    folder: str
    store: str
    parts: tuple[str, ...]
    faults: tuple[str, ...]
    indexed: bool  # whether there is anything to recall from
    last_hook: datetime | None
    last_hook_error: str | None  # why that call gave up, if it did


def wired(context: Context) -> list[Wired]:
    return [_checked(receipt) for receipt in load_receipts(context) if receipt.launch.source in wirable()]


def _checked(receipt: Receipt) -> Wired:
    launch = receipt.launch
    time, error = last_call(launch.cache, launch.source) if receipt.automatic else (None, None)
    parts: tuple[str, ...] = ()
    try:
        parts = tuple(dict.fromkeys(part.what for part, wanted in parts_of(receipt) if wanted))
        faults = tuple(_faults(receipt))
    except (HansardError, OSError) as problem:
        faults = (str(problem),)
    when = datetime.fromtimestamp(int(time), UTC) if time else None
    name = Target(launch.source, receipt.automatic).name
    indexed = Store.exists(Path(launch.store)) and current_file(Path(launch.cache, "index")) is not None
    return Wired(name, launch.source, receipt.folder, launch.store, parts, faults, indexed, when, error)


def _faults(receipt: Receipt) -> Iterator[str]:
    if not _has_hansard(receipt.launch.python, receipt.launch.options):
        yield f"{receipt.launch.python} no longer runs Hansard"
    for change in plan_for(receipt).changes:
        if change.before is not None and change.path.match(SKILL):
            continue  # an earlier release's words still work
        state = "is missing" if change.before is None else f"lacks the current {' and '.join(change.what)}"
        yield f"{change.path} {state}"
    for part, wanted in parts_of(receipt):
        if wanted and not isinstance(part, OwnFile) and _is_switched_off(part):
            yield f"{part.path} switches the {part.what} off (switch that on first)"


def _is_switched_off(part: McpServer | Hooks) -> bool:
    settings = Settings(part.path, read(part.path), set())
    if isinstance(part, McpServer):
        return (settings.server(part) or {}).get("enabled") is False
    config = settings.data.get("hooksConfig")
    return settings.data.get("disableAllHooks") is True or (isinstance(config, dict) and config.get("enabled") is False)


@cache
def _has_hansard(python: str, options: tuple[str, ...]) -> bool:
    if python == sys.executable:
        return True
    try:
        return not subprocess.run(
            [python, *options, "-c", "import hansard.hooks"], capture_output=True, timeout=10
        ).returncode
    except (OSError, subprocess.TimeoutExpired):
        return False
