"""OpenClaw lists no session at all while one row of its list is marked as unchecked."""

from fixtures.agents import openclaw
from fixtures.script import START, Turn

MARK = """
ALTER TABLE session_nodes ADD entry_valid INTEGER DEFAULT 1;
UPDATE session_nodes SET entry_json = json_object('sessionId', current_session_id, 'updatedAt', updated_at);
CREATE TRIGGER unchecked AFTER INSERT ON session_nodes BEGIN
    UPDATE session_nodes SET entry_valid = 0 WHERE session_key = NEW.session_key;
END;
"""


def test_a_restored_row_of_its_list_is_marked_as_checked_and_can_be_undone(home, hansard):
    def marks():
        with home.database(openclaw.DATABASE) as db:
            return [mark for (mark,) in db.execute("SELECT entry_valid FROM session_nodes")]

    openclaw.add_rows(home, home.project("work/app"), [Turn("One"), Turn("Two"), Turn("Three")], id="s1", at=START)
    with home.database(openclaw.DATABASE) as db:
        db.executescript(MARK)
    hansard("backup")
    with home.database(openclaw.DATABASE) as db:
        db.executescript("DELETE FROM transcript_events; DELETE FROM session_windows; DELETE FROM session_nodes")

    hansard("restore", "--yes")
    assert marks() == [1]

    hansard("restore", "--undo", "--yes")
    assert marks() == []
