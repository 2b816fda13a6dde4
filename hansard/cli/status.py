"""`hansard status`."""

from functools import partial
from typing import Annotated

import msgspec
import typer

from backup.context import Context
from backup.errors import HansardError
from backup.sources import PROJECT
from backup.status.inventory import SourceInventory
from backup.status.overview import Overview, overview
from hansard.cli import flags
from hansard.cli.common import DamageLog, command_app, examples
from hansard.cli.reading import answered
from hansard.cli.wiring_report import wiring_facts, wiring_notices
from hansard.terminal import Styled, print_json, print_table, styled, warn
from hansard.wiring.check import Wired, wired
from hansard.wording.status import Notice, Protection, notices_of
from hansard.wording.text import ago, counted, plain, size, tilde, when
from memory.archive import count_stored
from memory.index.records import ConversationCounts

app = command_app()
_HEADINGS = (
    "source",
    "conversations",
    "subagents",
    "memories",
    "instructions",
    "size",
    "only in the store",
    "last success",
)


@app.command(epilog=examples("hansard status", "hansard status --check"))
def status(
    check: Annotated[
        bool, typer.Option("--check", help="Only say if a backup or push is overdue or failing, and then exit with 1.")
    ] = False,
    as_json: flags.Json = False,
    store: flags.Store = None,
) -> None:
    """Show what is safe, what only the store still has, and what needs attention."""
    context, damage = Context.load(store), DamageLog()
    protection = Protection(context)
    if check and not as_json:
        print("\n".join(map(plain, protection.reasons)) or "Nothing is overdue or failing.")
        raise SystemExit(1 if protection.reasons else 0)
    seen, agents = overview(context, damage.append), wired(context)
    notices, counts = notices_of(seen, protection) + wiring_notices(agents), _counts(context, seen)
    if as_json:
        print_json(_json(context, seen, counts, notices) | protection.json() | {"wiring": agents})
    else:
        _show(context, seen, counts, protection, agents)
        for notice in notices:
            print(f"\n{styled('!', 'yellow')} {plain(notice.message)}\n  {styled(plain(notice.command), 'bold')}")
    if check and protection.reasons:
        raise SystemExit(1)
    damage.finish()


def _counts(context: Context, seen: Overview) -> dict[str, ConversationCounts]:
    if not seen.machine:
        return {}
    count = partial(count_stored, machine=seen.machine.id, stored=seen.inventory.sources)
    try:
        return answered(context, count)
    except HansardError as error:  # The backup's own state matters more, and does not depend on the index.
        warn(f"subagents are not counted apart: {error.message}")
        return count(None)


def _show(
    context: Context, seen: Overview, counts: dict[str, ConversationCounts], protection: Protection, agents: list[Wired]
) -> None:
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
    if sources := sorted(seen.inventory.sources, key=lambda one: (one.source == PROJECT, one.source)):
        print()
        print_table((_row(one, counts[one.source], seen) for one in sources), _HEADINGS, right=range(1, 6))


def _row(stored: SourceInventory, counts: ConversationCounts, seen: Overview) -> tuple[str, ...]:
    gone = (
        counted(counts.gone, "conversation") if counts.gone else "",
        counted(stored.gone_memories, "memory", "memories") if stored.gone_memories else "",
    )
    success = seen.last_run.sources.get(stored.source)
    return (
        stored.source,
        *(f"{number:,}" for number in (counts.conversations, counts.subagents, stored.memories, stored.instructions)),
        size(stored.bytes),
        Styled(", ".join(filter(None, gone)), "yellow") or "-",
        ago(success) if success else "-",
    )


def _json(
    context: Context, seen: Overview, counts: dict[str, ConversationCounts], notices: list[Notice]
) -> dict[str, object]:
    run, machine = seen.last_run, seen.machine
    return {
        "store": context.store_path,
        "store_bytes": seen.store_bytes,
        "machine": machine and machine.id,
        "snapshots": machine.tip.number if machine else 0,
        "last_backup": run.finished,
        "last_success": run.succeeded,
        "sources": [
            msgspec.structs.asdict(one)
            | {"last_success": run.sources.get(one.source), "counts": counts[one.source]._asdict()}
            for one in seen.inventory.sources
        ],
        "other_machines": [
            {"id": other.id, "label": other.header.label, "last_snapshot": other.tip.time} for other in seen.others
        ],
        "notices": notices,
    }
