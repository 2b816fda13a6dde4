"""A short log of unattended runs: a line for each step."""

from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Literal

import msgspec

from backup.context import Context
from backup.files import replacing
from backup.schedule.job import folder

MAX_BYTES = 64 << 10
_MAX_TEXT = 500

Outcome = Literal["done", "incomplete", "failed"]


class LogEvent(msgspec.Struct, frozen=True):
    step: str
    outcome: Outcome
    text: str
    time: datetime = msgspec.field(default_factory=lambda: datetime.now().astimezone().replace(microsecond=0))

    @property
    def line(self) -> str:
        text = "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in self.text[:_MAX_TEXT])
        outcome = "" if self.outcome == "done" else f" {self.outcome}"
        return f"{self.time:%Y-%m-%d %H:%M:%S} {self.step}{outcome}: {text}"


def path_of(context: Context) -> Path:
    return folder(context) / "runs.log"


def append(context: Context, events: Iterable[LogEvent]) -> None:
    path = path_of(context)
    with suppress(OSError):  # a full disk must not keep its own alarm from being raised
        path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
        with path.open("ab") as out:
            out.write("".join(f"{event.line}\n" for event in events).encode())
        if path.stat().st_size > MAX_BYTES:
            newer_half = path.read_bytes()[-MAX_BYTES // 2 :].partition(b"\n")[2]
            with replacing(path, durable=False) as draft:
                draft.write(newer_half)


def tail(context: Context) -> list[str]:
    try:
        return path_of(context).read_text(encoding="utf-8", errors="replace").splitlines()
    except FileNotFoundError:
        return []
