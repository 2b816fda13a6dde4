"""Whether the user is safe, at a glance."""

from collections import Counter
from collections.abc import Sequence
from datetime import UTC, date, datetime, time
from itertools import accumulate
from sqlite3 import Connection
from typing import NamedTuple

from msgspec.structs import replace
from starlette.responses import Response

from backup.agents.roots import is_present
from backup.capture import BackupReport
from backup.context import Context
from backup.errors import HansardError
from backup.snapshots import Machine
from backup.sources import PROJECT
from backup.status.inventory import Inventory, SourceInventory, take_inventory
from backup.status.overview import Overview, overview
from backup.store import DamagedStore, Store
from backup.store.walk import OnDamage
from hansard.cli.health import described
from hansard.cli.notices import notices_of
from hansard.cli.protection import Notice, Protection
from hansard.web.archive import Archive, Flash, Indexing
from hansard.web.charts import Chart, Period, Series, chart, period_of
from hansard.web.pages.memories import group_of
from hansard.web.rendering import capital, compact, told
from hansard.web.visit import Visit, colours_of, names_of
from hansard.web.work import BackgroundJob
from hansard.wording.backup import why_skipped
from hansard.wording.text import counted, size, tilde
from memory.index.conversations import facet
from memory.index.filters import Filter
from memory.index.omissions import list_skips
from memory.index.usage import usage

_GRAVE = ("failed", "wipe", "damage", "push-failing")


class Spending(NamedTuple):
    chart: Chart
    tokens: int
    cost: float


def show(visit: Visit) -> Response:
    archive, period = visit.archive, period_of(visit.text("period"))
    if (backup := archive.backup) and not backup.running:
        archive.backup = None
        archive.flash, backup = _outcome(backup), None
    damage: list[DamagedStore] = []
    seen, protection = _overview(archive, visit.context, damage.append), Protection(visit.context)
    notices, spending, growth, indexing = notices_of(seen, protection), None, None, False
    held: Sequence[SourceInventory] = seen.inventory.sources
    if seen.machine or seen.others:
        growth = _growth(_additions(archive, visit.context, seen, damage.append), period)
        try:
            with visit.index() as db:
                spending = _spending(archive, visit.context, db, period)
                notices += archive.of_index(db, "omissions", None, lambda: _omissions(db))
                held = _as_listed(visit, db, seen.machine, held) if seen.machine else held
        except Indexing:
            indexing = True
        except HansardError as error:  # the backup's own state matters more, and does not depend on the index
            notices.append(Notice("index", f"{capital(error.message)}.", "hansard replay --rebuild"))
    notices += [Notice("damage", f"{capital(error.message)}.", "hansard verify") for error in damage[:1]]
    if not seen.others:  # the page's heading says it
        notices = [notice for notice in notices if notice.kind != "empty"]
    return visit.page(
        "overview.html",
        seen=seen,
        last=seen.last_run.finished or (seen.machine and seen.machine.tip.time),
        take_inventory=sorted(held, key=lambda one: (one.source == PROJECT, -one.conversations)),
        protection=protection,
        schedule=protection.job and described(protection.job),
        notices=sorted(notices, key=lambda notice: notice.kind not in _GRAVE),
        grave=_GRAVE,
        backup=backup,
        indexing=indexing,
        period=period,
        growth=growth,
        spending=spending,
    )


def back_up_now(visit: Visit) -> Response:
    visit.archive.start_backup(visit.context).finishes_soon()
    return visit.changed("/")


def warm(archive: Archive, context: Context) -> None:
    _additions(archive, context, _overview(archive, context, lambda error: None), lambda error: None)
    with archive.index(context) as (db, _):
        for period in ("", "year"):
            _spending(archive, context, db, period_of(period))


def _overview(archive: Archive, context: Context, on_damage: OnDamage) -> Overview:
    def remembered(store: Store, machine: Machine, on_damage: OnDamage) -> Inventory:
        def read() -> tuple[Inventory, list[DamagedStore]]:
            damage: list[DamagedStore] = []
            return take_inventory(store, machine, damage.append), damage

        # A wipe shows as soon as a root is missing, and stops showing as it ages.
        key = machine.tip.commit, [is_present(root.path) for root in machine.header.roots], date.today()
        held, damage = archive.memo.get("holdings", key, read)
        for error in damage:
            on_damage(error)
        return held

    return overview(context, on_damage, remembered)


def _as_listed(
    visit: Visit, db: Connection, machine: Machine, held: Sequence[SourceInventory]
) -> list[SourceInventory]:
    """The counts of the other pages. One stored item can hold several conversations, or a database's memories."""

    def count() -> tuple[dict[str, int], dict[str, int]]:
        here = Filter(machine=machine.id)
        return dict(facet(db, "source", here)), dict(facet(db, "source", here._replace(gone=True)))

    listed, gone = visit.archive.of_index(db, "listed", machine.id, count)
    entries = group_of(visit.archive, visit.context, db, machine.id).entries.values()
    in_databases = Counter((entry.source, entry.gone) for entry in entries if entry.stored is None)
    return [
        replace(
            one,
            conversations=listed.get(one.source, one.conversations),  # a source without a reader is only stored
            gone_conversations=gone.get(one.source, 0) if one.source in listed else one.gone_conversations,
            memories=one.memories + in_databases[one.source, False] + in_databases[one.source, True],
            gone_memories=one.gone_memories + in_databases[one.source, True],
        )
        for one in held
    ]


def _additions(archive: Archive, context: Context, seen: Overview, on_damage: OnDamage) -> list[tuple[date, int]]:
    """What each snapshot of each machine added to the store."""
    tips = [machine.tip.commit for machine in (seen.machine, *seen.others) if machine]

    def read() -> list[tuple[date, int]]:
        with Store.open(context.store_path) as store:
            snapshots = (snapshot for tip in tips for snapshot in store.snapshots(tip))
            return [(one.time.astimezone().date(), one.summary.stored_bytes) for one in snapshots]

    try:
        return archive.memo.get("additions", tips, read)
    except DamagedStore as error:
        on_damage(error)
        return []


def _growth(additions: list[tuple[date, int]], period: Period) -> Chart:
    added = period.summed(additions)
    before = list(accumulate(added[:-1], initial=sum(amount for day, amount in additions if day < period.first)))
    series = Series("Stored earlier", "held", before), Series(f"Added that {period.unit}", "added", added)
    return chart(period, series, lambda count: size(count).replace(".0 ", " "), base=1024)


def _spending(archive: Archive, context: Context, db: Connection, period: Period) -> Spending:
    names, colours = names_of(context), colours_of(archive, db)
    return archive.of_index(db, f"spending {period.name}", period, lambda: _spent(db, period, names, colours))


def _spent(db: Connection, period: Period, names: dict[str, str], colours: dict[str, int]) -> Spending:
    recent = Filter(since=datetime.combine(period.first, time.min).astimezone(UTC).timestamp())
    spent = usage(db, "source", recent)
    groups: dict[int, list[str]] = {}
    for one in spent:
        if one.group and one.tokens.total:
            groups.setdefault(colours.get(one.group, 0), []).append(one.group)
    series = []
    for colour, sources in groups.items():
        days = usage(db, "day", recent._replace(sources=tuple(sources)))
        amounts = period.summed((date.fromisoformat(day.group), day.tokens.total) for day in days if day.group)
        series.append(
            Series(names.get(sources[0], sources[0]) if len(sources) == 1 else "Others", f"c{colour}", amounts)
        )
    tokens = sum(sum(one.values) for one in series)
    return Spending(chart(period, series, compact), tokens, sum(one.cost or 0 for one in spent))


def _omissions(db: Connection) -> list[Notice]:
    if not (paths := {skip.path for skip in list_skips(db) if skip.serious}):
        return []
    message = f"Search misses all or part of {counted(len(paths), 'stored file')}. The store has every byte."
    return [Notice("skipped", message, "hansard import --explain-skips")]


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
