"""Token totals, in which a message counts once however many conversations hold it."""

from sqlite3 import Connection

from memory.index.filters import EVERYTHING, Filter, conversations_where, time_where
from memory.index.records import Spend, Tokens
from memory.index.schema import SPEND_SECONDS

GROUPS = {
    "day": "date(s.time, 'unixepoch', 'localtime')",
    "model": "s.model",
    "project": "c.project_main",
    "source": "c.source",
}


def usage(db: Connection, by: str | None, only: Filter = EVERYTHING) -> list[Spend]:
    """Days in order and other groups largest first, or with `by` None the total. Times count by the quarter hour."""
    where, values = conversations_where(only)
    since = only.since and only.since // SPEND_SECONDS * SPEND_SECONDS
    during, times = time_where("s.time", only._replace(since=since))
    # Two projects can have one path, if only one of them is on this machine.
    groups = "1, c.project_id" if by == "project" else "1"
    order = "1" if by == "day" else "total(s.input + s.output + s.cache_read + s.cache_write) DESC, 1"
    rows = db.execute(
        f"""SELECT {GROUPS[by] if by else "NULL"}, count(DISTINCT s.conversation), sum(s.replies),
                   round(sum(s.cost), 9),
                   sum(s.input), sum(s.output), sum(s.cache_read), sum(s.cache_write), sum(s.reasoning_tokens)
            FROM spend AS s JOIN conversations AS c ON c.number = s.conversation
            WHERE {where} AND {during} GROUP BY {groups} ORDER BY {order}""",
        [*values, *times],
    )
    return [Spend(group, count, replies, Tokens(*tokens), cost) for group, count, replies, cost, *tokens in rows]
