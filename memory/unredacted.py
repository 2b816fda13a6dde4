"""Messages with their credentials, which the index never holds, so they are read from the store again."""

from collections.abc import Iterable, Iterator
from functools import cache
from sqlite3 import Connection

from backup.context import Context
from backup.store import Store
from memory.index.records import IndexedCall, IndexedConversation, IndexedMessage
from memory.model import Message, ToolCall
from memory.readers import reader_for
from memory.redaction import REDACTED
from memory.replay.actions import complete
from memory.replay.bundles import read_unit
from memory.replay.cleaning import MAX_MESSAGE, Cleaner
from memory.replay.rows import conversations_in
from memory.replay.run import reader_families
from memory.replay.units import Unit


def with_credentials(
    context: Context, db: Connection, one: IndexedConversation, messages: Iterable[IndexedMessage]
) -> Iterator[IndexedMessage]:
    """The same messages, with each credential back in its text, reasoning or calls."""
    stored, cleaner = cache(lambda: _stored_messages(context, db, one)), Cleaner(redacting=False)
    for message in messages:
        texts = [message.text, message.reasoning, *(text for call in message.calls for text in _texts_of(call))]
        if any(REDACTED in text for text in texts) and message.position < len(stored()):
            raw = stored()[message.position]
            calls = tuple(_call(call, twin, cleaner) for call, twin in zip(message.calls, raw.calls, strict=False))
            text, reasoning = (cleaner.text(part, MAX_MESSAGE) for part in (raw.text, raw.reasoning))
            message = message._replace(text=text, reasoning=reasoning, calls=calls)
        yield message


def _texts_of(call: IndexedCall) -> list[str]:
    return [call.arguments, call.command or "", call.result or "", *(edit.diff for edit in call.edits)]


def _call(call: IndexedCall, raw: ToolCall, cleaner: Cleaner) -> IndexedCall:
    result = cleaner.text(raw.result or "") if REDACTED in (call.result or "") else call.result
    complete(raw)
    diffs = (cleaner.text(edit.diff) for edit in raw.edits if edit.path)
    edits = tuple(edit._replace(diff=next(diffs, edit.diff)) for edit in call.edits)
    command = call.command and cleaner.text(raw.command or call.command)
    return call._replace(arguments=cleaner.json(raw.arguments), command=command, result=result, edits=edits)


def _stored_messages(context: Context, db: Connection, one: IndexedConversation) -> list[Message]:
    """Read from the snapshots that the index was made from, so that the positions are the same."""
    tips = dict(db.execute("SELECT id, snapshot FROM machines"))
    query = "SELECT unit, own_id, suffix FROM conversations WHERE number = ?"
    unit, own_id, own_suffix = db.execute(query, [one.number]).fetchone()
    keys = db.execute("SELECT machine, key FROM items WHERE unit = ? ORDER BY 1, 2", [unit]).fetchall()
    reader = reader_for(reader_families(context).get(one.source, one.source))
    with Store.open(context.store_path) as store:
        items = [(machine, stored) for machine, key in keys if (stored := store.item(tips[machine], key))]
        content = read_unit(store, tips, Unit(unit, one.source, items, {}), reader)
    for suffix, merged in conversations_in(content):
        if (merged.conversation.id, suffix) == (own_id, own_suffix):
            return merged.conversation.messages
    return []
