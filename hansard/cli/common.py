"""What the commands share: asking, limiting a list, and laying out help."""

import os
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TypeVar

import typer

from backup.context import Context
from backup.errors import UsageError
from backup.store import DamagedStore, Kind
from hansard.terminal import PARTIAL, is_terminal, note, warn
from hansard.wording.remedies import hint_of
from hansard.wording.text import tilde

T = TypeVar("T")


def can_ask() -> bool:
    return is_terminal(sys.stdin) and is_terminal(sys.stderr)


def confirm(question: str, *, default: bool = False) -> bool:
    """Ask on the terminal. Check `can_ask` first."""
    return typer.confirm(question, default=default, err=True)


def limited(things: Iterable[T], limit: int) -> Sequence[T]:
    """The first `limit` of them, with a remark if there are more."""
    things = list(things)
    if limit and len(things) > limit:
        note(f"Showing {limit:,} of {len(things):,}. Use --limit 0 for all.")
    return things[: limit or None]


def command_app(summary: str | None = None) -> typer.Typer:
    """The `app` of a command's module: with one command on it, that command; with a summary and several, a group."""
    return typer.Typer(help=summary, add_completion=False, no_args_is_help=summary is not None)


def examples(*lines: str) -> str:
    """The end of a command's help."""
    from_shell = "\n".join(f"  {line}" for line in lines).replace("[", "\\[")
    return f"Example{'s' * (len(lines) > 1)}:\n\n{from_shell}"


class DamageLog(list[DamagedStore]):
    """Lets a listing go on past damage in the store: pass `.append` as `on_damage`, and call `finish` at the end."""

    def finish(self) -> None:
        for error in self:
            warn(error.message)
        if self:
            note(hint_of(self[0]))
            raise SystemExit(PARTIAL)


def kinds_of(names: list[str] | None) -> tuple[Kind, ...]:
    spellings = {"tables": "table", "memories": "memory", "instruction": "instructions"}
    typed = [part.strip().lower() for name in names or () for part in name.split(",")]
    for name in typed:
        if spellings.get(name, name) not in tuple(Kind):
            raise UsageError(f"unknown kind `{name}`", f"The kinds are {', '.join(Kind)}.")
    return tuple(Kind(spellings.get(name, name)) for name in typed)


def context_to_configure(store: Path | None = None) -> Context:
    """For a command that may create the configuration. A mistyped HANSARD_CONFIG must not pass unseen."""
    context = Context.load(store, may_create=True)
    if context.environ.get("HANSARD_CONFIG") and not os.path.exists(context.config_file):
        warn(f"HANSARD_CONFIG names {tilde(context.config_file)}, which does not exist, so this is a new configuration")
    return context
