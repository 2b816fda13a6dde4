"""Recall at the start of a session, and after its context has been compacted."""

from collections.abc import Iterator

from memory.index.conversations import by_number, find_conversations
from memory.index.schema import CALL_BITS, position_of, span_of
from memory.recall.exchanges import Exchange, exchange_at
from memory.recall.quoting import Quote, Recalled, cited, one_line, within_budget
from memory.recall.scope import RecallScope

_MAX_CONVERSATIONS = 12
_MAX_TURNS = 8
_OUTCOME_LENGTH = 220
_MIN_TASK_BYTES = 25  # A shorter prompt, such as "go on", states no task.


def digest(scope: RecallScope) -> Recalled | None:
    """The request and the outcome of each of this project's latest conversations."""
    return within_budget("digest", "What this project's latest conversations settled:", _outcomes(scope))


def task_of(scope: RecallScope) -> Recalled | None:
    """The asking session's first request and its latest ones, in the user's own words."""
    for conversation in find_conversations(scope.db, scope.session, limit=1):
        rows = scope.db.execute(
            """SELECT m.number, m.time, substr(t.text, 1, 5000) FROM messages AS m CROSS JOIN texts AS t USING (number)
               WHERE m.number BETWEEN ? AND ? AND m.role = 'prompt' AND t.text > '' ORDER BY m.number""",
            span_of(conversation.number),
        ).fetchall()
        rows = [row for row in rows if len(row[2].encode()) >= _MIN_TASK_BYTES] or rows
        entries = (
            Quote(f"{cited(conversation, time, position_of(number))} {one_line(text, 350 if place else 450)}")
            for place, (number, time, text) in enumerate(rows[:1] + rows[:0:-1][:3])
        )
        if conversation.id == scope.session:
            return within_budget("task", "Before compaction, this session's first request, then its latest:", entries)
    return None


def _outcomes(scope: RecallScope) -> Iterator[Quote]:
    (others, other_values), (here, here_values) = scope.others(), scope.here()
    numbers = scope.db.execute(
        f"""SELECT c.number FROM conversations AS c
            WHERE {here} AND {others} AND NOT c.scheduled AND c.relation IS NOT 'subagent' AND c.replies
            ORDER BY c.updated DESC LIMIT {_MAX_CONVERSATIONS}""",
        [*here_values, *other_values],
    ).fetchall()
    shown = set()
    for (number,) in numbers:
        if (exchange := _outcome(scope, number)) and exchange.key not in shown and exchange.key not in scope.told:
            shown.add(exchange.key)
            place = cited(by_number(scope.db, number), exchange.time, position_of(exchange.number))
            outcome = one_line(exchange.reply, _OUTCOME_LENGTH)
            # A truncated reply is not marked as told, so that a later prompt can still recall it in full.
            keys = () if outcome.endswith("…") else (exchange.key,)
            yield Quote(f"{place} {one_line(exchange.prompt, 90)} => {outcome}", keys)


def _outcome(scope: RecallScope, conversation: int) -> Exchange | None:
    """The last exchange with an informative reply, preferring one that edited a file."""
    first, last = span_of(conversation)
    prompts = scope.db.execute(
        f"""SELECT number FROM messages WHERE number BETWEEN ? AND ? AND role = 'prompt' AND NOT copy AND NOT removed
            ORDER BY number DESC LIMIT {_MAX_TURNS}""",
        [first, last],
    ).fetchall()
    fallback = None
    for (number,) in prompts:
        if (exchange := exchange_at(scope.db, number)) and exchange.is_informative:
            edits = "SELECT 1 FROM files WHERE call BETWEEN ? AND ? AND action = 'edit'"
            if scope.db.execute(edits, [number, exchange.number + (1 << CALL_BITS) - 1]).fetchone():
                return exchange
            fallback = fallback or exchange
    return fallback
