"""The options that several commands take, so that each is spelt and explained alike everywhere."""

from pathlib import Path
from typing import Annotated

import typer

Store = Annotated[Path | None, typer.Option("--store", metavar="PATH", help="Use this store. Also: HANSARD_STORE.")]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Show what would be done, and change nothing.")]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Go ahead without asking.")]
Limit = Annotated[int, typer.Option("--limit", "-n", metavar="N", min=0, help="Show at most this many; 0 for all.")]
Source = Annotated[list[str] | None, typer.Option("--source", metavar="ID", help="Only this agent. Repeatable.")]
Project = Annotated[str | None, typer.Option("--project", metavar="PATH", help="Only this project and those below it.")]
Machine = Annotated[str | None, typer.Option("--machine", metavar="NAME", help="Only this machine, by name or id.")]
Since = Annotated[
    str | None, typer.Option("--since", metavar="WHEN", help="Only from then on: 12h, 30d, 2026-03-01 or all.")
]
Until = Annotated[str | None, typer.Option("--until", metavar="WHEN", help="Only up to then, that day included.")]
At = Annotated[
    str | None,
    typer.Option("--at", metavar="WHEN", help="A snapshot's number or id, or a time. By default, the newest."),
]
Only = Annotated[
    list[str] | None,
    typer.Option("--only", metavar="KIND", help="Only history, table, memory or instructions. Repeatable."),
]
