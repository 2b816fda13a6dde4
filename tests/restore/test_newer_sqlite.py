"""An agent brings its own SQLite, which may be newer than Python's."""

import sqlite3
from contextlib import closing

import pytest

from restore.rows.sql import open_to_write


def test_rows_are_held_to_a_constraint_that_counts_bytes(tmp_path):
    path = str(tmp_path / "agent.db")
    with closing(sqlite3.connect(path)) as db:
        db.create_function("octet_length", 1, len)
        db.execute("CREATE TABLE events (text CHECK (octet_length(text) <= 2))")

    with closing(open_to_write(path, "OpenClaw")) as db:
        db.executemany("INSERT INTO events VALUES (?)", [("é",), (b"ab",), (None,)])
        with pytest.raises(sqlite3.IntegrityError):
            db.execute("INSERT INTO events VALUES ('éé')")
