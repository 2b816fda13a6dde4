"""Stores a unit's rows in place of its old ones, touching only the messages that changed."""

from sqlite3 import Connection
from typing import Any

from memory.index.filters import marks
from memory.index.schema import number_of, span_of
from memory.index.terms import call_text, message_words, searchable
from memory.replay.rows import ConversationRows, Piece, UnitRows

_MAYBE = "nullif(?, '')"
# {base} is the conversation's first number.
_INSERTS = {
    "messages": f"messages VALUES ({{base}} + ?, ?, ?, ?, {', '.join([_MAYBE] * 10)}, ?, {_MAYBE}, 0)",
    "texts": "texts VALUES ({base} + ?, ?, ?)",
    "text_words": "text_words (rowid, text) VALUES ({base} + ?, ?)",
    "calls": f"calls VALUES ({{base}} + ?, ?, {_MAYBE}, ?, {_MAYBE}, {_MAYBE}, ?, ?)",
    "call_words": "call_words (rowid, text) VALUES ({base} + ?, ?)",
    "files": "files VALUES ({base} + ?, ?, ?, ?, ?)",
    "commits": "commits VALUES ({base} + ?, ?, ?, ?)",
    "secrets": "secrets VALUES ({conversation}, {base} + ?, NULL, ?, ?, ?)",
}


class IndexWriter:
    """Leaves in `temp.touched` the own ids that it changed, and in `temp.keys` the messages that it removed."""

    def __init__(self, db: Connection) -> None:
        self.db = db
        self.new = self.changed = 0
        db.execute("CREATE TEMP TABLE touched (id TEXT PRIMARY KEY) WITHOUT ROWID")
        db.execute("CREATE TEMP TABLE keys (key INTEGER PRIMARY KEY)")

    def write(self, rows: UnitRows) -> None:
        db, unit = self.db, rows.number
        had = db.execute("SELECT own_id, suffix, number FROM conversations WHERE unit = ?", [unit])
        old = {(id, suffix): number for id, suffix, number in had}
        for conversation in rows.conversations:
            columns = conversation.columns
            self._conversation(unit, conversation, old.pop((columns["own_id"], columns["suffix"]), None))
        for (id, _), number in old.items():
            self._touch(id)
            self._drop_conversation(number)
        self._labels(rows)
        self._memories(rows)
        db.execute("DELETE FROM skips WHERE unit = ?", [unit])
        db.executemany("INSERT INTO skips VALUES (?, ?, ?, ?, ?)", [(unit, *skip) for skip in rows.skips])
        db.execute("DELETE FROM neighbours WHERE unit = ?", [unit])
        db.executemany("INSERT INTO neighbours VALUES (?, ?)", [(unit, path) for path in rows.neighbours])

    def _conversation(self, unit: int, rows: ConversationRows, number: int | None) -> None:
        db, columns = self.db, rows.columns
        self._touch(columns["own_id"])
        is_new, is_changed = number is None, False
        if number is None:
            number = self._insert("conversations", {**columns, "unit": unit})
        else:
            settings = ", ".join(f"{name} = ?" for name in columns)
            db.execute(f"UPDATE conversations SET {settings} WHERE number = ?", [*columns.values(), number])
            db.execute("DELETE FROM secrets WHERE conversation = ? AND message IS NULL", [number])
        db.execute("INSERT OR REPLACE INTO metadata VALUES (?, ?)", [number, rows.metadata or "{}"])
        db.executemany("INSERT INTO secrets VALUES (?, NULL, NULL, ?, ?, ?)", [(number, *row) for row in rows.secrets])
        for piece in rows.pieces:
            is_changed = is_changed or bool(piece.stale or piece.tables["messages"])
            self._piece(number, piece)
        self.new += is_new
        self.changed += is_changed and not is_new

    def _piece(self, conversation: int, piece: Piece) -> None:
        for first, last in _runs(piece.stale):
            self._drop_messages(conversation, number_of(conversation, first), number_of(conversation, last + 1) - 1)
        for table, values in piece.tables.items():
            if values:
                target = _INSERTS[table].format(base=number_of(conversation), conversation=conversation)
                self.db.executemany(f"INSERT INTO {target}", values)

    def _drop_conversation(self, number: int) -> None:
        self._drop_messages(number, *span_of(number))
        (title,) = self.db.execute("SELECT searched_title FROM conversations WHERE number = ?", [number]).fetchone()
        if title:
            unindex(self.db, "title_words", number, searchable(title))
        self.db.execute("DELETE FROM conversations WHERE number = ?", [number])
        for table in ("metadata", "spend", "secrets"):
            self.db.execute(f"DELETE FROM {table} WHERE conversation = ?", [number])

    def _drop_messages(self, conversation: int, *span: int) -> None:
        db, within = self.db, "number BETWEEN ? AND ?"
        for number, text, reasoning in db.execute(f"SELECT * FROM texts WHERE {within}", span):
            unindex(db, "text_words", number, message_words(text, reasoning))
        for number, *call in db.execute(f"SELECT number, name, arguments, result FROM calls WHERE {within}", span):
            unindex(db, "call_words", number, searchable(call_text(*call)))
        db.execute(f"INSERT OR IGNORE INTO temp.keys SELECT key FROM messages WHERE {within}", span)
        for table in ("messages", "texts", "calls"):
            db.execute(f"DELETE FROM {table} WHERE {within}", span)
        for table in ("files", "commits"):
            db.execute(f"DELETE FROM {table} WHERE call BETWEEN ? AND ?", span)
        db.execute("DELETE FROM secrets WHERE conversation = ? AND message BETWEEN ? AND ?", [conversation, *span])

    def _labels(self, rows: UnitRows) -> None:
        old = set(self.db.execute("SELECT id, title, project, started FROM labels WHERE unit = ?", [rows.number]))
        for id, *_ in old ^ rows.labels:
            self._touch(id)
        for id, *_ in old - rows.labels:
            self.db.execute("DELETE FROM labels WHERE id = ? AND +unit = ?", [id, rows.number])
        for label in rows.labels - old:
            self.db.execute("INSERT INTO labels VALUES (?, ?, ?, ?, ?, ?)", [rows.number, rows.source, *label])

    def _memories(self, rows: UnitRows) -> None:
        db = self.db
        for number, text in db.execute("SELECT number, text FROM memories WHERE unit = ?", [rows.number]).fetchall():
            unindex(db, "memory_words", number, searchable(text))
            db.execute("DELETE FROM memories WHERE number = ?", [number])
            db.execute("DELETE FROM secrets WHERE memory = ?", [number])
        for columns, secrets in rows.memories:
            number = self._insert("memories", {**columns, "unit": rows.number})
            db.execute("INSERT INTO memory_words (rowid, text) VALUES (?, ?)", [number, searchable(columns["text"])])
            db.executemany("INSERT INTO secrets VALUES (NULL, NULL, ?, ?, ?, ?)", [(number, *row) for row in secrets])

    def _insert(self, table: str, columns: dict[str, Any]) -> int:
        statement = f"INSERT INTO {table} ({', '.join(columns)}) VALUES ({marks(len(columns))})"
        return self.db.execute(statement, list(columns.values())).lastrowid or 0

    def _touch(self, id: str) -> None:
        self.db.execute("INSERT OR IGNORE INTO temp.touched VALUES (?)", [id])


def unindex(db: Connection, table: str, number: int, words: str) -> None:
    """The full-text tables keep no text, so they must be told exactly what a row held."""
    db.execute(f"INSERT INTO {table} ({table}, rowid, text) VALUES ('delete', ?, ?)", [number, words])


def _runs(positions: list[int]) -> list[list[int]]:
    runs: list[list[int]] = []
    for position in positions:
        if runs and runs[-1][1] == position - 1:
            runs[-1][1] = position
        else:
            runs.append([position, position])
    return runs
