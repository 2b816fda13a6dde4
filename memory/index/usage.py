"""Tokens and their cost, in which a message counts once however many conversations hold it."""

from collections import defaultdict
from collections.abc import Sequence
from enum import StrEnum
from sqlite3 import Connection
from typing import TYPE_CHECKING, NamedTuple

from memory.index.filters import EVERYTHING, Filter, conversations_where, time_where

if TYPE_CHECKING:
    from memory.prices import PriceList
from memory.index.records import Tokens
from memory.index.schema import SPEND_SECONDS


class UsageKey(StrEnum):
    DAY = "day"
    WEEK = "week"
    MONTH = "month"
    MODEL = "model"
    PROJECT = "project"
    SOURCE = "source"
    MACHINE = "machine"
    CONVERSATION = "conversation"


PERIODS = (UsageKey.DAY, UsageKey.WEEK, UsageKey.MONTH)
_LOCAL_TIME = "s.time, 'unixepoch', 'localtime'"
_COLUMNS = {
    UsageKey.DAY: f"date({_LOCAL_TIME})",
    UsageKey.WEEK: f"date({_LOCAL_TIME}, '-6 days', 'weekday 1')",
    UsageKey.MONTH: f"strftime('%Y-%m', {_LOCAL_TIME})",
    UsageKey.MODEL: "s.model",
    UsageKey.PROJECT: "c.project_main",
    UsageKey.SOURCE: "c.source",
    UsageKey.MACHINE: "c.machines",
    UsageKey.CONVERSATION: "c.id",
}
# Two projects can have one path, if only one of them is on this machine, and two agents' conversations one id.
_TIE_BREAKERS = {UsageKey.PROJECT: "c.project_id", UsageKey.CONVERSATION: "c.number"}


class Spend(NamedTuple):
    group: tuple[str | None, ...]  # a value for each key. A machine's is the ids of all that have the conversation.
    conversations: frozenset[int]  # their numbers
    replies: int
    tokens: Tokens
    cost: float | None  # as the agents reported it
    estimated_cost: float | None  # of the calls for which they reported none
    priced_replies: int  # those that either cost covers
    unpriced_models: tuple[str | None, ...]  # whose tokens neither covers. None is a model that was not recorded.
    uncounted_replies: int  # those without tokens or a cost

    @property
    def total_cost(self) -> float | None:
        costs = [cost for cost in (self.cost, self.estimated_cost) if cost is not None]
        return round(sum(costs), 9) if costs else None


class UsageReport(NamedTuple):
    rows: list[Spend]
    total: Spend


class _PricedRow(NamedTuple):
    conversation: int
    model: str | None
    replies: int  # 0 for usage that belongs to no message
    tokens: Tokens
    cost: float | None
    estimate: float | None

    @property
    def is_priced(self) -> bool:
        return self.cost is not None or self.estimate is not None


def usage(db: Connection, by: Sequence[UsageKey], prices: "PriceList", only: Filter = EVERYTHING) -> UsageReport:
    """Sorted by each key in turn: periods in order, and the others largest first. Times count by the quarter hour."""
    where, values = conversations_where(only)
    since = only.since and only.since // SPEND_SECONDS * SPEND_SECONDS
    during, times = time_where("s.time", only._replace(since=since))
    keys = [*(_COLUMNS[key] for key in by), *(_TIE_BREAKERS[key] for key in by if key in _TIE_BREAKERS)]
    found = db.execute(
        f"""SELECT s.conversation, s.model, s.replies, s.time, s.context_size, s.cost,
                   s.input, s.output, s.cache_read, s.cache_write, s.reasoning_tokens, {", ".join(keys)}
            FROM spend AS s JOIN conversations AS c ON c.number = s.conversation WHERE {where} AND {during}""",
        [*values, *times],
    )
    groups: defaultdict[tuple[str | None, ...], list[_PricedRow]] = defaultdict(list)
    for row in found:
        (conversation, model, replies, time, context_size, cost), tokens = row[:6], Tokens._make(row[6:11])
        # Agents report 0 for a model whose price they do not know.
        rates = prices.rates(model, time, context_size) if tokens.total and not cost else None
        estimate = rates.cost_of(tokens.input, tokens.output, tokens.cache_read, tokens.cache_write) if rates else None
        groups[row[11:]].append(_PricedRow(conversation, model, replies, tokens, cost, estimate))
    everything = [row for rows in groups.values() for row in rows]
    # Some agents count nothing for a reply, and keep one total for the conversation.
    totals = {row.conversation: row.is_priced for row in everything if not row.replies}
    spends = [_summed(group[: len(by)], rows, totals) for group, rows in groups.items()]
    return UsageReport(_in_order(spends, by), _summed((), everything, totals))


def _summed(group: tuple[str | None, ...], rows: list[_PricedRow], totals: dict[int, bool]) -> Spend:
    priced = uncounted = 0
    unpriced: set[str | None] = set()
    for row in rows:
        if row.is_priced or (not row.tokens.total and totals.get(row.conversation)):
            priced += row.replies
        elif row.tokens.total:
            unpriced.add(row.model)
        elif row.conversation not in totals:
            uncounted += row.replies
    costs = [row.cost for row in rows if row.cost is not None]
    estimates = [row.estimate for row in rows if row.estimate is not None]
    return Spend(
        group,
        frozenset(row.conversation for row in rows),
        sum(row.replies for row in rows),
        Tokens(*map(sum, zip(*(row.tokens for row in rows), strict=True))),
        round(sum(costs), 9) if costs else None,
        round(sum(estimates), 9) if estimates else None,
        priced,
        tuple(sorted(unpriced, key=lambda model: (model is None, model))),
        uncounted,
    )


def _in_order(spends: list[Spend], by: Sequence[UsageKey]) -> list[Spend]:
    sizes: defaultdict[tuple[str | None, ...], float] = defaultdict(float)
    for spend in spends:
        for depth in range(1, len(by) + 1):
            sizes[spend.group[:depth]] += spend.tokens.total

    def rank(spend: Spend) -> list[tuple[float, str]]:
        return [
            (0 if key in PERIODS else -sizes[spend.group[: at + 1]], spend.group[at] or "") for at, key in enumerate(by)
        ]

    return sorted(spends, key=rank)
