"""A prompt and the reply that ended its turn, which is where agents say what they found and did."""

from sqlite3 import Connection
from typing import NamedTuple

from memory.index.schema import CALL_BITS, CONVERSATION_SHIFT, span_of

_MAX_TEXT_LENGTH = 6_000
_MIN_REPLY_BYTES = 80
_MAX_TURN_MESSAGES = 400


class Exchange(NamedTuple):
    number: int  # The reply's row number in the index.
    time: float | None
    prompt: str
    reply: str

    @property
    def is_informative(self) -> bool:
        """A short reply, such as "Done, the tests pass.", is not worth recalling."""
        return len(self.reply.encode()) >= _MIN_REPLY_BYTES

    @property
    def key(self) -> str:
        """Identifies the exchange by its text, which survives a fork and a rebuild of the index."""
        return f"reply {self.reply[:500]}"


def exchange_at(db: Connection, number: int, *, final: bool = True) -> Exchange | None:
    """The exchange around a message or call. With `final` off, a reply in mid-turn is used in place of the last."""
    number = number >> CALL_BITS << CALL_BITS
    first, last = span_of(number >> CONVERSATION_SHIFT)
    reach = _MAX_TURN_MESSAGES << CALL_BITS
    first, last = max(first, number - reach), min(last, number + reach)
    prompts = "SELECT number FROM messages WHERE number BETWEEN ? AND ? AND role = 'prompt' ORDER BY number"
    (asked,) = db.execute(f"{prompts} DESC LIMIT 1", [first, number]).fetchone() or (None,)
    (end,) = db.execute(f"{prompts} LIMIT 1", [number + 1, last]).fetchone() or (last,)
    reply = db.execute(
        f"""SELECT m.number, m.time, substr(t.text, 1, {_MAX_TEXT_LENGTH})
            FROM messages AS m CROSS JOIN texts AS t ON t.number = m.number
            WHERE m.number BETWEEN ? AND ? AND m.role = 'reply' AND NOT m.removed AND t.text > ''
            ORDER BY m.number DESC LIMIT 1""",
        [number, end if final else number],
    ).fetchone()
    if reply is None:
        return None if final else exchange_at(db, number)
    query = f"SELECT substr(text, 1, {_MAX_TEXT_LENGTH}) FROM texts WHERE number = ?"
    (prompt,) = db.execute(query, [asked]).fetchone() or ("",)
    return Exchange(reply[0], reply[1], prompt or "", reply[2])
