"""`hansard ls`."""

from datetime import UTC, datetime, timedelta
from typing import Annotated

import typer

from backup.context import Context
from backup.identity.known import KnownProjects
from backup.snapshots import named_sources, one_machine, snapshot_at, stored_sources
from backup.store import Item, Store
from hansard.cli import flags
from hansard.cli.common import DamageLog, command_app, examples, kinds_of, limited
from hansard.cli.reading import answered
from hansard.terminal import Styled, note, print_json, print_table
from hansard.wording.text import size, tilde
from memory.archive import FilterOptions, is_last, one_conversation

app = command_app()


@app.command(epilog=examples("hansard ls --source codex --gone", "hansard ls --at 2026-12-01 --only memory"))
def ls(
    source: flags.Source = None,
    only: flags.Only = None,
    project: flags.Project = None,
    conversation: Annotated[
        str | None,
        typer.Option("--conversation", metavar="ID", help="Only this conversation: its id, its start, or `last`."),
    ] = None,
    gone: Annotated[bool, typer.Option("--gone", help="Only what the agents no longer have.")] = False,
    at: flags.At = None,
    machine: flags.Machine = None,
    limit: flags.Limit = 0,
    as_json: flags.Json = False,
    store: flags.Store = None,
) -> None:
    """List the files and rows that a snapshot holds."""
    context, damage = Context.load(store), DamageLog()
    if conversation and is_last(conversation):
        options = FilterOptions(source, project, machine)
        conversation = answered(context, lambda db: one_conversation(db, "last", options.parse(context, db))).id
    with Store.open(context.store_path) as opened:
        chosen = one_machine(context, opened, machine)
        snapshot = snapshot_at(opened, chosen.tip.commit, at)
        sources, kinds = named_sources(context, source or (), stored_sources(context, opened)), kinds_of(only)
        found = opened.items(snapshot.commit, kinds=kinds, sources=sources, on_damage=damage.append)
        items = [
            item
            for item in (stored.item for stored in found)
            if (not gone or item.gone)
            and (not conversation or (item.conversation or "").lower().startswith(conversation.strip().lower()))
        ]
        if project:
            known = KnownProjects.load(context, opened)
            wanted = known.filter(project)
            items = [item for item in items if known.matches(wanted, chosen.id, item.project)]
    shown = limited(sorted(items, key=lambda item: (item.source, item.label)), limit)
    if as_json:
        print_json([item_json(item) for item in shown])
    else:
        rows = (
            (i.source, i.kind, size(i.size), Styled("gone" * bool(i.gone), "yellow"), tilde(i.label)) for i in shown
        )
        print_table(rows, right=(2,))
    if not items:
        note(f"Nothing in snapshot {snapshot.number} matches.")
    damage.finish()


def item_json(item: Item) -> dict[str, object]:
    return {
        "source": item.source,
        "kind": item.kind,
        "path": item.location,
        "root": item.root,
        "part": item.part,
        "conversation": item.conversation,
        "scope": item.scope,
        "project": item.project,
        "size": item.size,
        "modified": datetime.fromtimestamp(0, UTC) + timedelta(seconds=item.mtime_ns // 10**9),
        "generation": item.generation,
        "gone": item.gone is not None,
        "gone_since": item.gone.since if item.gone else None,
    }
