"""Changing a conversation's id in bytes and rows."""

from hypothesis import given, settings
from hypothesis import strategies as st

from restore.forking import Forking, Renaming

quick = settings(max_examples=100, derandomize=True, deadline=None)


@quick
@given(st.integers(1, 60))
def test_only_a_value_that_is_the_id_changes_wherever_the_blocks_end(size):
    text = b'{"id":"old-id","text":"see old-id, or \\"old-id\\""}\n{"id":"old-id"}'
    blocks = [text[start : start + size] for start in range(0, len(text), size)]

    changed = Forking().content("a.jsonl", lambda: iter(blocks), Renaming("old-id", "new-id", ""))

    assert b"".join(changed()) == b'{"id":"new-id","text":"see old-id, or \\"old-id\\""}\n{"id":"new-id"}'


@quick
@given(st.text("0123456789abcXYZ", min_size=26, max_size=26))
def test_a_row_gets_one_id_in_a_fork_through_whichever_forks_it_comes(letters):
    id = f"msg_{letters}"
    direct = Renaming("original", "second", "").row_id(id)

    assert Renaming("first", "second", "").row_id(Renaming("original", "first", "").row_id(id)) == direct
    assert (direct != id, direct[:16], len(direct)) == (True, id[:16], len(id))
