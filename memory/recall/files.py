"""Recall for a file that the agent is about to use."""

from memory.index.conversations import by_number
from memory.index.filters import storable
from memory.index.schema import CALL_BITS, CONVERSATION_SHIFT, position_of
from memory.recall.exchanges import exchange_at
from memory.recall.quoting import Quote, Recalled, cited, one_line, within_budget
from memory.recall.scope import RecallScope

_MAX_EDITS = 300


def file_line(scope: RecallScope, path: str) -> Recalled | None:
    """One line on which conversation last edited the file, and why. Reads of the file are not reported."""
    path, project = (storable(one).replace("\\", "/") for one in (path, scope.project))
    if (key := f"file {path}") in scope.told:
        return None
    relative = path.removeprefix(project.rstrip("/") + "/")
    (others, other_values), (here, here_values) = scope.others(), scope.here()
    # Match the absolute path, or the path relative to this project, which may have moved since the edit.
    edits = scope.db.execute(
        f"""SELECT f.call, m.time FROM files AS f
            CROSS JOIN conversations AS c ON c.number = f.call >> {CONVERSATION_SHIFT}
            CROSS JOIN messages AS m ON m.number = f.call >> {CALL_BITS} << {CALL_BITS}
            WHERE f.name = ? AND f.action = 'edit' AND NOT m.copy AND {others} AND (
                ? IN (replace(f.path, '\\', '/'), replace(c.project || '/' || f.path, '\\', '/'))
                OR {here} AND replace(f.path, '\\', '/') IN (?, replace(c.project, '\\', '/') || '/' || ?))
            ORDER BY m.time DESC, f.call DESC LIMIT {_MAX_EDITS}""",
        [path.rpartition("/")[2], *other_values, path, *here_values, relative, relative],
    ).fetchall()
    if not edits:
        return None
    call, time = edits[0]
    count = len({number >> CONVERSATION_SHIFT for number, _ in edits})
    conversation, exchange = by_number(scope.db, call >> CONVERSATION_SHIFT), exchange_at(scope.db, call)
    often = f"in {count}{'+' * (len(edits) == _MAX_EDITS)} conversations, last " if count > 1 else ""
    line = f"{one_line(relative, 120)} was changed {often}in {cited(conversation, time, position_of(call))}: "
    line += one_line((exchange and exchange.prompt) or conversation.title, 90)
    if exchange and exchange.key not in scope.told:
        line += f" => {one_line(exchange.reply, 200)}"
    return within_budget("file", "", [Quote(line, (key,))])
