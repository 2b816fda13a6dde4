"""Works out all that depends on other conversations, for those that a replay touched and their relatives."""

from sqlite3 import Connection

from memory.index.schema import CALL_BITS, CONTEXT_TIERS, CONVERSATION_SHIFT, SPEND_SECONDS
from memory.index.terms import searchable
from memory.replay.writer import unindex

_DIRTY = "number IN temp.dirty"
_OWNER = f">> {CONVERSATION_SHIFT}"
_CONTEXT_SIZE = "iif(m.role = 'charge', 0, coalesce(m.input + m.cache_read + m.cache_write, 0))"
_CONTEXT_TIER = " + ".join(f"({_CONTEXT_SIZE} > {start})" for start in CONTEXT_TIERS)


def _within(conversation: str) -> str:
    shift = f"<< {CONVERSATION_SHIFT}"
    return f"m.number >= {conversation} {shift} AND m.number < ({conversation} + 1) {shift}"


def _label(column: str) -> str:
    its = "l.id = conversations.own_id AND l.source = conversations.source"
    return f"(SELECT max(l.{column}) FROM labels AS l WHERE {its})"


_DESCRIBE = (
    "CREATE TEMP TABLE dirty (number INTEGER PRIMARY KEY)",
    "INSERT INTO temp.dirty SELECT number FROM conversations WHERE own_id IN temp.touched",
    # A child is updated too when its parent's id begins or ceases to collide with another's.
    """INSERT OR IGNORE INTO temp.dirty
        SELECT number FROM conversations WHERE suffix <> '' AND own_parent IN temp.touched""",
    # A handoff is too, since its parent may arrive after it.
    """INSERT OR IGNORE INTO temp.dirty
        SELECT number FROM conversations WHERE carried > 0 AND own_parent IN temp.touched""",
    f"""UPDATE conversations SET id = own_id || CASE WHEN EXISTS (
            SELECT 1 FROM conversations AS o WHERE o.own_id = conversations.own_id AND o.source = conversations.source
                AND o.fallback = conversations.fallback AND o.suffix <> conversations.suffix) THEN suffix ELSE '' END
        WHERE {_DIRTY} AND suffix <> ''""",
    f"""UPDATE conversations SET
            title = coalesce({_label("title")}, own_title, opening),
            project = coalesce({_label("project")}, own_project),
            started = coalesce({_label("started")}, own_started),
            hidden = number <> (
                SELECT o.number FROM conversations AS o WHERE o.own_id = conversations.own_id
                    AND (o.source = conversations.source AND o.id = conversations.id
                        OR conversations.fallback > o.fallback)
                ORDER BY o.fallback, o.gone, o.messages DESC, o.path, o.own_project)
        WHERE {_DIRTY}""",
)

_COUNT_ONCE = (
    f"""INSERT OR IGNORE INTO temp.keys SELECT m.key
        FROM temp.dirty AS d CROSS JOIN messages AS m ON {_within("d.number")}
        WHERE EXISTS (SELECT 1 FROM messages AS o WHERE o.key = m.key AND o.number <> m.number)""",
    "CREATE TEMP TABLE ranked (number INTEGER PRIMARY KEY, copy INTEGER)",
    # Where a fork is as old as its parent, because it has no time of its own, the one that ended first is the parent.
    f"""INSERT INTO temp.ranked SELECT m.number, 1 < row_number() OVER (
            PARTITION BY m.key ORDER BY c.hidden, c.started, c.own_parent IS NOT NULL AND NOT c.carried,
                c.updated, c.messages, c.id)
        FROM temp.keys AS k CROSS JOIN messages AS m ON m.key = k.key
        CROSS JOIN conversations AS c ON c.number = m.number {_OWNER}""",
    """UPDATE messages SET copy = NOT copy WHERE number IN (
            SELECT number FROM temp.ranked AS r CROSS JOIN messages AS m USING (number) WHERE r.copy <> m.copy)""",
    f"INSERT OR IGNORE INTO temp.dirty SELECT DISTINCT number {_OWNER} FROM temp.ranked",
    # Where ids collide, the parent is the one that began like the child, or is on its machines and in its project.
    # Some agents record no parent for a fork. It is where the last of its copied messages comes from.
    f"""UPDATE conversations SET parent = coalesce((
            SELECT p.id FROM conversations AS c CROSS JOIN conversations AS p
            WHERE c.number = conversations.number AND p.own_id = c.own_parent AND p.source = c.parent_source
                AND NOT p.hidden
            ORDER BY p.suffix = c.suffix DESC, p.machines = c.machines DESC,
                p.project IS c.project DESC, p.id), own_parent, (
            SELECT p.id FROM messages AS m CROSS JOIN messages AS o ON o.key = m.key AND NOT o.copy
            CROSS JOIN conversations AS p ON p.number = o.number {_OWNER}
            WHERE {_within("conversations.number")} AND m.copy AND p.id <> conversations.id ORDER BY m.number DESC))
        WHERE {_DIRTY}""",
    f"""UPDATE conversations SET relation = CASE WHEN own_parent IS NOT NULL THEN own_relation
            WHEN parent IS NOT NULL THEN 'fork' END WHERE {_DIRTY}""",
    # What a handoff carried is a copy for as long as the parent is here.
    f"""UPDATE messages SET copy = 1 WHERE number IN (
            SELECT m.number FROM temp.dirty AS d CROSS JOIN conversations AS c USING (number)
            CROSS JOIN messages AS m ON m.number >= c.number << {CONVERSATION_SHIFT}
                AND m.number < (c.number << {CONVERSATION_SHIFT}) + (c.carried << {CALL_BITS})
            WHERE c.carried > 0 AND c.relation = 'handoff'
                AND EXISTS (SELECT 1 FROM conversations AS p WHERE p.id = c.parent AND p.source = c.parent_source))""",
    "DELETE FROM spend WHERE conversation IN temp.dirty",
    f"""INSERT INTO spend SELECT
            c.number, CAST(coalesce(m.time, c.updated) / {SPEND_SECONDS} AS INTEGER) * {SPEND_SECONDS},
            m.model, sum(m.role = 'reply'), total(m.input), total(m.output), total(m.cache_read), total(m.cache_write),
            total(m.reasoning_tokens), sum(m.cost), max({_CONTEXT_SIZE})
        FROM temp.dirty AS d CROSS JOIN conversations AS c USING (number)
        CROSS JOIN messages AS m ON {_within("c.number")}
        WHERE NOT m.copy AND (m.role = 'reply' OR m.input IS NOT NULL)
        GROUP BY 1, 2, 3, m.role = 'reply', m.cost > 0, {_CONTEXT_SIZE} + coalesce(m.output, 0) > 0, {_CONTEXT_TIER}""",
)


def update_relations(db: Connection) -> None:
    for statement in (*_DESCRIBE, *_COUNT_ONCE):
        db.execute(statement)
    _index_titles(db)


def _index_titles(db: Connection) -> None:
    """A title that is only the first prompt is found there."""
    query = f"""SELECT number, searched_title, nullif(title, opening) FROM conversations
                WHERE {_DIRTY} AND searched_title IS NOT nullif(title, opening) ORDER BY number"""
    for number, old, new in db.execute(query).fetchall():
        if old:
            unindex(db, "title_words", number, searchable(old))
        if new:
            db.execute("INSERT INTO title_words (rowid, text) VALUES (?, ?)", [number, searchable(new)])
        db.execute("UPDATE conversations SET searched_title = ? WHERE number = ?", [new, number])
