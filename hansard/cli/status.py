"""`hansard status`."""

from sqlite3 import Connection
from typing import Annotated

import msgspec
import typer

from backup.context import Context
from backup.exclusions.entries import list_exclusions, recorded_projects
from backup.exclusions.patterns import unmatched_patterns
from backup.sources import PROJECT
from backup.status.findings import Finding, Severity
from backup.status.health import Health
from backup.status.inventory import SourceInventory
from backup.status.overview import Overview, overview
from hansard import checkup
from hansard.cli import flags
from hansard.cli.common import DamageLog, command_app, examples
from hansard.cli.reading import answered
from hansard.cli.wiring_report import wiring_facts
from hansard.terminal import Styled, print_json, print_table, styled
from hansard.wiring.check import wired
from hansard.wording.exclusions import exclusion_facts
from hansard.wording.findings import capitalised
from hansard.wording.status import Notice, Protection, by_kind, health_json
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
_MARKS = {Severity.ALARM: ("!", "red"), Severity.WARNING: ("!", "yellow"), Severity.NOTICE: ("-", "dim")}


class StatusReport:
    """Everything that `status` gathers. The index is asked last, as the backup's own state does not depend on it."""

    def __init__(self, context: Context) -> None:
        self.seen, self.protection, self.agents = overview(context), Protection(context), wired(context)
        found = [*checkup.schedule_findings(self.protection), *checkup.recall_findings(self.agents)]
        self.exclusions = list_exclusions(context, recorded_projects(context))
        self.counts: dict[str, ConversationCounts] = {}
        if machine := self.seen.machine:

            def ask(db: Connection) -> tuple[dict[str, ConversationCounts], list[Finding]]:
                return count_stored(db, machine.id, self.seen.inventory.sources), checkup.index_findings(db)

            try:
                self.counts, of_index = answered(context, ask)
            except Exception as error:
                self.counts = count_stored(None, machine.id, self.seen.inventory.sources)
                of_index = [checkup.unreadable_index(error)]
            found += of_index
        self.health = self.seen.health.including(context, found)


@app.command(epilog=examples("hansard status", "hansard status --check"))
def status(
    check: Annotated[
        bool, typer.Option("--check", help="Only give the reasons why history is not safe, and then exit with 1.")
    ] = False,
    as_json: flags.Json = False,
    store: flags.Store = None,
) -> None:
    """Show what is safe, what only the store still has, and what needs attention."""
    context = Context.load(store)
    if check and not as_json:
        raise SystemExit(_check(overview(context).health))
    report = StatusReport(context)
    if as_json:
        facts = _json(context, report.seen, report.counts) | health_json(report.health) | report.protection.json()
        excluded = {
            "projects": report.exclusions,
            "patterns": context.config.exclude.patterns,
            "unmatched_patterns": unmatched_patterns(context),
        }
        print_json(facts | {"wiring": report.agents, "exclusions": excluded})
    else:
        _show(context, report)
        _show_findings(report.health)
    if check and not report.health.is_safe:
        raise SystemExit(1)
    DamageLog(report.seen.damage).finish()


def _check(health: Health) -> int:
    for shown, rest in by_kind(health.alarms):
        print(*(plain(capitalised(finding)) for finding in shown), sep="\n")
        if rest:
            print(f"There are {len(rest):,} more like that.")
    if health.is_safe:
        print("Nothing is overdue or failing.")
    return 0 if health.is_safe else 1


def _show_findings(health: Health) -> None:
    for shown, rest in by_kind(health.findings):
        for notice in map(Notice.of, shown):
            print(f"\n{styled(*_MARKS[notice.severity])} {plain(notice.message)}")
            print(f"  {styled(plain(notice.command), 'bold')}")
            if notice.dismissible and notice.id not in notice.command:
                print(styled(f"  If that is as it should be: hansard dismiss {notice.id}", "dim"))
        if rest:
            way_out = f" To accept them all: hansard dismiss {rest[0].kind}" if rest[0].kind.dismissible else ""
            print(f"\n... and {len(rest):,} more like that, which --json lists.{way_out}")


def _verdict(health: Health) -> str:
    dismissed = f" ({len(health.dismissed):,} dismissed)" if health.dismissed else ""
    if health.is_safe:
        return Styled(f"safe, as of the last backup{dismissed}", "green")
    return Styled(f"not safe, for {counted(len(health.alarms), 'reason')} below{dismissed}", "red")


def _show(context: Context, report: StatusReport) -> None:
    seen, counts = report.seen, report.counts
    run, machine = seen.last_run, seen.machine
    stored = f"{counted(machine.tip.number, 'snapshot')}, {size(seen.store_bytes)}" if machine else "no snapshot"
    if run.finished:
        last = f"{when(run.finished)} ({ago(run.finished)}){', incomplete' if run.problems else ''}"
    else:  # An import, or a backup of some agents only, makes a snapshot too.
        last = f"none recorded; the last snapshot was {ago(machine.tip.time)}" if machine else "never"
    facts = [
        ("History", _verdict(report.health)),
        ("Store", f"{tilde(context.store_path)} ({stored})"),
        ("Last backup", last),
        *report.protection.facts(),
        *wiring_facts(report.agents),
        *exclusion_facts(report.exclusions, context.config.exclude.patterns, unmatched_patterns(context)),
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


def _json(context: Context, seen: Overview, counts: dict[str, ConversationCounts]) -> dict[str, object]:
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
    }
