"""`hansard status`."""

from typing import Annotated

import msgspec
import typer

from backup.context import Context
from backup.sources import PROJECT
from backup.status.inventory import SourceInventory
from backup.status.overview import Overview, overview
from hansard.cli.common import DamageLog, JsonOption, StoreOption, command_app, examples
from hansard.cli.notices import notices_of
from hansard.cli.protection import Notice, Protection
from hansard.cli.wiring_report import wiring_facts, wiring_notices
from hansard.terminal import Styled, print_json, print_table, styled
from hansard.wiring.check import Wired, wired
from hansard.wording.text import ago, counted, plain, size, tilde, when

app = command_app()


@app.command(epilog=examples("hansard status", "hansard status --check"))
def status(
    check: Annotated[
        bool, typer.Option("--check", help="Only say if a backup or push is overdue or failing, and then exit with 1.")
    ] = False,
    as_json: JsonOption = False,
    store: StoreOption = None,
) -> None:
    """Show what is safe, what only the store still has, and what needs attention."""
    context, damage = Context.load(store), DamageLog()
    protection = Protection(context)
    if check and not as_json:
        print("\n".join(map(plain, protection.reasons)) or "Nothing is overdue or failing.")
        raise SystemExit(1 if protection.reasons else 0)
    seen, agents = overview(context, damage.append), wired(context)
    notices = notices_of(seen, protection) + wiring_notices(agents)
    if as_json:
        print_json(_json(context, seen, notices) | protection.json() | {"wiring": agents})
    else:
        _show(context, seen, protection, agents)
        for notice in notices:
            print(f"\n{styled('!', 'yellow')} {plain(notice.message)}\n  {styled(plain(notice.command), 'bold')}")
    if check and protection.reasons:
        raise SystemExit(1)
    damage.finish()


def _show(context: Context, seen: Overview, protection: Protection, agents: list[Wired]) -> None:
    run, machine = seen.last_run, seen.machine
    stored = f"{counted(machine.tip.number, 'snapshot')}, {size(seen.store_bytes)}" if machine else "no snapshot"
    last = run.finished or (machine.tip.time if machine else None)
    incomplete = ", incomplete" if run.problems else ""
    facts = [
        ("Store", f"{tilde(context.store_path)} ({stored})"),
        ("Last backup", f"{when(last)} ({ago(last)}){incomplete}" if last else "never"),
        *protection.facts(),
        *wiring_facts(agents),
        *(("Also holds", f"{other.name}, backed up {ago(other.tip.time)}") for other in seen.others),
    ]
    print_table((Styled(name, "dim"), value) for name, value in facts)
    if holdings := sorted(seen.inventory.sources, key=lambda holding: (holding.source == PROJECT, holding.source)):
        print()
        headings = ("source", "conversations", "memories", "instructions", "size", "only in the store", "last success")
        print_table((_row(holding, seen) for holding in holdings), headings, right=(1, 2, 3, 4))


def _row(holding: SourceInventory, seen: Overview) -> tuple[str, ...]:
    gone = (
        counted(holding.gone_conversations, "conversation") if holding.gone_conversations else "",
        counted(holding.gone_memories, "memory", "memories") if holding.gone_memories else "",
    )
    success = seen.last_run.sources.get(holding.source)
    counts = (f"{number:,}" for number in (holding.conversations, holding.memories, holding.instructions))
    only = ", ".join(filter(None, gone))
    return (
        holding.source,
        *counts,
        size(holding.bytes),
        Styled(only, "yellow") or "-",
        ago(success) if success else "-",
    )


def _json(context: Context, seen: Overview, notices: list[Notice]) -> dict[str, object]:
    run, machine = seen.last_run, seen.machine
    return {
        "store": context.store_path,
        "store_bytes": seen.store_bytes,
        "machine": machine and machine.id,
        "snapshots": machine.tip.number if machine else 0,
        "last_backup": run.finished,
        "last_success": run.succeeded,
        "sources": [
            msgspec.structs.asdict(holding) | {"last_success": run.sources.get(holding.source)}
            for holding in seen.inventory.sources
        ],
        "other_machines": [
            {"id": other.id, "label": other.header.label, "last_snapshot": other.tip.time} for other in seen.others
        ],
        "notices": notices,
    }
