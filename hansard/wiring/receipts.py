"""What was installed on this machine, so that it can be checked and taken out again."""

from pathlib import Path

import msgspec

from backup.context import Context
from backup.files import load_state, save_state
from hansard.wiring.launch import Launch


class Receipt(msgspec.Struct, frozen=True):
    """What was installed into one settings folder of one agent."""

    folder: str
    launch: Launch
    basic: bool = False  # TARGET was installed by itself, so uninstalling TARGET-auto leaves it
    automatic: bool = False
    made: tuple[str, ...] = ()  # the files, folders and JSON or TOML containers that we created
    digests: dict[str, str] = {}  # of whole files, as written


def load_receipts(context: Context) -> list[Receipt]:
    return load_state(_path(context), list[Receipt]) or []


def save_receipt(context: Context, receipt: Receipt) -> None:
    place = receipt.launch.source, receipt.folder
    receipts = [other for other in load_receipts(context) if (other.launch.source, other.folder) != place]
    receipts += [receipt] if receipt.basic or receipt.automatic else []
    if receipts:
        save_state(_path(context), sorted(receipts, key=lambda one: (one.launch.source, one.folder)), durable=True)
    else:
        _path(context).unlink(missing_ok=True)


def _path(context: Context) -> Path:
    return context.machine_dir / "wiring.json"
