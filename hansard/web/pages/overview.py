"""Whether the user is safe, at a glance."""

from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import UTC, date, datetime, time
from functools import partial
from itertools import accumulate
from sqlite3 import Connection
from typing import NamedTuple

from msgspec.structs import replace
from starlette.responses import Response

from backup.capture import BackupReport
from backup.context import Context
from backup.errors import HansardError
from backup.snapshots import Machine
from backup.sources import PROJECT
from backup.status import dismissals
from backup.status.findings import Finding, FindingKind, Severity
from backup.status.health import Health
from backup.status.inventory import Inventory, SourceInventory, take_inventory
from backup.status.overview import Overview, overview
from backup.status.store_check import damage_finding
from backup.store import DamagedStore, Store
from backup.store.walk import OnDamage
from hansard import checkup
from hansard.web.charts import Chart, Period, Series, chart, period_of
from hansard.web.pages.memories import group_of
from hansard.web.rendering import Refusal, compact, told
from hansard.web.state import AppState, Flash
from hansard.web.visit import Visit, colours_of, names_of
from hansard.wiring.check import wired
from hansard.wording.backup import why_skipped
from hansard.wording.cost import cost_remarks, marked_cost
from hansard.wording.findings import link_for, short_id
from hansard.wording.health import described
from hansard.wording.status import Notice, Protection, by_kind
from hansard.wording.text import counted, size, tilde
from memory.archive import BackgroundJob, IndexNotReady, count_stored
from memory.index.filters import Filter
from memory.index.records import ConversationCounts
from memory.index.usage import Spend, UsageKey, usage
from memory.prices import PriceList

_LOST_SNAPSHOTS = (FindingKind.STORE_MISSING, FindingKind.SNAPSHOTS_MISSING)


class Spending(NamedTuple):
    chart: Chart
    tokens: int
    cost: str
    remarks: list[str]  # on the cost
    costs: list[tuple[str, str]]  # each agent's


class ShownNotice(NamedTuple):
    notice: Notice
    link: str
    more: int  # how many of its kind follow without being shown


def show(visit: Visit) -> Response:
    app_state, context, period = visit.app_state, visit.context, period_of(visit.text("period"))
    if (backup := app_state.backup) and not backup.running:
        app_state.backup = None
        app_state.flash, backup = _outcome(backup), None
    if (pull := app_state.pull) and not pull.running:
        app_state.pull = None
        app_state.flash, pull = _pull_outcome(pull), None
    seen, protection = _overview(app_state, context), Protection(context)
    damage: list[DamagedStore] = []
    spending, growth, indexing = None, None, False
    sources: Sequence[SourceInventory] = seen.inventory.sources
    counts = count_stored(None, "", sources)
    if seen.machine or seen.others:
        growth = _growth(_additions(app_state, context, seen, damage.append), period)
        try:
            with visit.index() as db:
                spending = _spending(app_state, context, db, period)
                if seen.machine:
                    count = partial(count_stored, db, seen.machine.id, sources)
                    counts = app_state.of_index(db, "counts", seen.machine.tip.commit, count)
                    sources = _with_database_memories(visit, db, seen.machine, sources)
        except IndexNotReady:
            indexing = True
        except Exception:  # among the findings; the backup's own state does not depend on the index
            pass
    health = _health(visit, seen, protection).including(context, (damage_finding(e.damage) for e in damage))
    # Before the first backup, the page's heading says that there is none.
    is_new = not (seen.machine or seen.others or seen.damage or health.has(*_LOST_SNAPSHOTS))
    findings = [one for one in health.findings if not (is_new and one.kind is FindingKind.NOT_BACKED_UP)]
    return visit.page(
        "overview.html",
        seen=seen,
        last=seen.last_run.finished,
        sources=sorted(sources, key=lambda one: (one.source == PROJECT, -counts[one.source].conversations)),
        counts=counts,
        total=ConversationCounts._make(
            sum(one[field] for one in counts.values()) for field in range(len(ConversationCounts._fields))
        ),
        protection=protection,
        schedule=protection.job and described(protection.job),
        health=health,
        notices=list(_shown(findings)),
        to_attend=sum(one.kind.severity is not Severity.NOTICE for one in findings),
        is_new=is_new,
        lost_store=health.has(FindingKind.STORE_MISSING),
        offers_pull=bool(protection.remotes) and health.has(*_LOST_SNAPSHOTS),
        backup=backup,
        pull=pull,
        indexing=indexing,
        period=period,
        growth=growth,
        spending=spending,
    )


def back_up_now(visit: Visit) -> Response:
    visit.app_state.start_backup(visit.context).finishes_soon()
    return visit.changed("/")


def pull_now(visit: Visit) -> Response:
    visit.app_state.start_pull(visit.context).finishes_soon()
    return visit.changed("/")


def dismiss(visit: Visit) -> Response:
    context = visit.context
    health = _health(visit, _overview(visit.app_state, context), Protection(context))
    finding = next((one for one in health.findings if short_id(one) == visit.text("id")), None)
    if finding is None:
        return visit.changed("/", Flash("good", "That no longer needs attention."))
    if not finding.kind.dismissible:
        raise Refusal(400, "This cannot be dismissed", "It goes once it is put right.")
    with visit.app_state.changing:
        dismissals.add(context, [finding])
    return visit.changed("/", Flash("good", "Dismissed. It comes back if it gets worse or happens again."))


def _health(visit: Visit, seen: Overview, protection: Protection) -> Health:
    found = [*checkup.schedule_findings(protection), *checkup.recall_findings(wired(visit.context))]
    try:
        if seen.machine or seen.others:
            with visit.index() as db:
                found += visit.app_state.of_index(db, "findings", None, lambda: checkup.index_findings(db))
    except IndexNotReady:
        pass
    except Exception as error:
        found.append(checkup.unreadable_index(error))
    return seen.health.including(visit.context, found)


def _shown(findings: Sequence[Finding]) -> Iterator[ShownNotice]:
    for shown, rest in by_kind(findings):
        for finding in shown:
            yield ShownNotice(Notice.of(finding), link_for(finding), len(rest) if finding is shown[-1] else 0)


def warm(app_state: AppState, context: Context) -> None:
    _additions(app_state, context, _overview(app_state, context), lambda error: None)
    with app_state.index(context) as (db, _):
        for period in ("", "year"):
            _spending(app_state, context, db, period_of(period))


def _overview(app_state: AppState, context: Context) -> Overview:
    def remembered(store: Store, machine: Machine, on_damage: OnDamage) -> Inventory:
        def read() -> tuple[Inventory, list[DamagedStore]]:
            damage: list[DamagedStore] = []
            return take_inventory(store, machine, damage.append), damage

        inventory, damage = app_state.cached("inventory", machine.tip.commit, read)
        if damage:  # it may have been repaired since
            inventory, damage = read()
        for error in damage:
            on_damage(error)
        return inventory

    return overview(context, remembered)


def _with_database_memories(
    visit: Visit, db: Connection, machine: Machine, sources: Sequence[SourceInventory]
) -> list[SourceInventory]:
    """Count as the Memories page does, which also lists those that an agent keeps in its database."""
    entries = group_of(visit.app_state, visit.context, db, machine.id).entries.values()
    in_databases = Counter((entry.source, entry.gone) for entry in entries if entry.stored is None)
    return [
        replace(
            one,
            memories=one.memories + in_databases[one.source, False] + in_databases[one.source, True],
            gone_memories=one.gone_memories + in_databases[one.source, True],
        )
        for one in sources
    ]


def _additions(app_state: AppState, context: Context, seen: Overview, on_damage: OnDamage) -> list[tuple[date, int]]:
    """What each snapshot of each machine added to the store."""
    tips = [machine.tip.commit for machine in (seen.machine, *seen.others) if machine]

    def read() -> list[tuple[date, int]]:
        with Store.open(context.store_path) as store:
            snapshots = (snapshot for tip in tips for snapshot in store.snapshots(tip))
            return [(one.time.astimezone().date(), one.summary.stored_bytes) for one in snapshots]

    try:
        return app_state.cached("additions", tips, read)
    except DamagedStore as error:
        on_damage(error)
        return []


def _growth(additions: list[tuple[date, int]], period: Period) -> Chart:
    added = period.summed(additions)
    before = list(accumulate(added[:-1], initial=sum(amount for day, amount in additions if day < period.first)))
    series = Series("Stored earlier", "held", before), Series(f"Added that {period.unit}", "added", added)
    return chart(period, series, lambda count: size(count).replace(".0 ", " "), base=1024)


def _spending(app_state: AppState, context: Context, db: Connection, period: Period) -> Spending:
    names, colours = names_of(context), colours_of(app_state, db)
    key = period, context.config.prices
    return app_state.of_index(db, f"spending {period.name}", key, lambda: _spent(context, db, period, names, colours))


def _spent(
    context: Context, db: Connection, period: Period, names: dict[str, str], colours: dict[str, int]
) -> Spending:
    recent = Filter(since=datetime.combine(period.first, time.min).astimezone(UTC).timestamp())
    try:
        prices, mistakes = PriceList.load(context), []
    except HansardError as error:
        prices, mistakes = PriceList({}), [f"Your prices are not used: {error.message}."]
    days, total = usage(db, (UsageKey.SOURCE, UsageKey.DAY), prices, recent)
    groups: dict[int, list[Spend]] = {}
    for one in days:
        if one.tokens.total:
            groups.setdefault(colours.get(one.group[0] or "", 0), []).append(one)
    series = []
    for colour, rows in groups.items():
        source, *others = {row.group[0] or "" for row in rows}
        amounts = period.summed((date.fromisoformat(day), row.tokens.total) for row in rows if (day := row.group[1]))
        series.append(Series("Others" if others else names.get(source, source), f"c{colour}", amounts))
    by_source = ((row.group[0] or "", marked_cost(row)) for row in usage(db, (UsageKey.SOURCE,), prices, recent).rows)
    costs = [(names.get(source, source), cost) for source, cost in by_source if cost]
    tokens = sum(sum(one.values) for one in series)
    return Spending(chart(period, series, compact), tokens, marked_cost(total), mistakes + cost_remarks(total), costs)


def _pull_outcome(pull: BackgroundJob[int]) -> Flash:
    try:
        snapshots = pull.result()
    except (HansardError, OSError) as error:
        return Flash("bad", "The pull failed.", told(error))
    return Flash("good" if snapshots else "warn", f"Fetched {counted(snapshots, 'snapshot')}.")


def _outcome(backup: BackgroundJob[BackupReport]) -> Flash:
    try:
        report = backup.result()
    except (HansardError, OSError) as error:
        return Flash("bad", "The backup failed.", told(error))
    text = "Nothing has changed since the last snapshot."
    if report.snapshot:
        text = f"Saved snapshot {report.snapshot.number}: {size(report.stored_bytes)} stored."
    if report.problems:
        text += f" {counted(len(report.problems), 'file')} could not be read."
    refused = tuple(f"Skipped {tilde(one.path)}, which {why_skipped(one)}." for one in report.refused)
    return Flash("warn" if report.problems or refused else "good", text, refused)
