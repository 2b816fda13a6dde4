"""The ids that the sides of a conversation get, whatever the order in which machines learn of each other."""

import hashlib
import uuid

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from backup.divergence import CopyHistory, TurnMark, TurnTree
from backup.fork_ids import fork_family, fork_id, has_agents_shape, is_fork

ID = "01a2c06f-aeb5-75a2-a226-16cef9c0c0c3"


def history(prompts, id=ID, earlier="", last_replies=1):
    """Each letter is a prompt, typed in the order of the alphabet."""
    turns = [TurnMark(hashlib.sha256(letter.encode()).digest(), ord(letter), 1) for letter in prompts]
    turns[-1] = turns[-1]._replace(replies=last_replies)
    return CopyHistory(id, tuple(turns), frozenset(hashlib.sha256(letter.encode()).digest() for letter in earlier))


def sides(*histories):
    return list(map(TurnTree(histories).side_of, histories))


@pytest.mark.parametrize("id", [ID, "ses_3f2a9c1d7ffeAbCdEfGhIjKlMn", "mvs_" + "5e" * 16, "17", "20260101_1"])
def test_a_fork_is_known_by_its_id_alone(id):
    fork = fork_id(id, b"one")

    assert (is_fork(id), is_fork(fork)) == (False, True)
    assert fork_family(fork) == fork_family(id)
    assert fork_id(fork, b"two") == fork_id(id, b"two") != fork
    assert (len(fork) == len(id)) == has_agents_shape(id)


def test_the_fork_of_a_uuid_is_one_of_the_same_version_and_never_changes():
    assert uuid.UUID(fork_id(ID, b"one")).version == 7
    assert fork_id(ID, b"one") == "7692c3a7-990a-7d62-a226-16cef9c0c0c3"


def test_the_side_that_was_continued_first_keeps_the_id():
    later, first, behind = sides(history("ac"), history("abd"), history("a"))

    assert (first.id, behind.id, later.parent) == (ID, ID, ID)
    assert is_fork(later.id)


def test_an_answer_that_went_on_after_another_machine_took_over_is_a_side():
    finished, taken_over = sides(history("a", last_replies=2), history("ab"))

    assert (finished.id, taken_over.parent) == (ID, ID)


def test_turns_that_one_machine_took_back_make_no_fork():
    rewound, stale = sides(history("ac", earlier="ab"), history("ab"))

    assert (rewound.id, stale.id, stale.is_outdated) == (ID, ID, True)


def test_an_undone_fork_takes_no_turn_back():
    fork = sides(history("ab"), history("ac"))[1].id

    found = sides(history("ab"), history("ac", id=fork), history("ac", earlier="ab"))

    assert [(side.id, side.is_outdated) for side in found] == [(ID, False), (fork, False), (fork, False)]


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.lists(st.text("bcd", max_size=4).map("a".__add__), min_size=2, max_size=5), st.integers(1, 4))
def test_ids_do_not_depend_on_which_copies_were_sorted_out_first(texts, count):
    histories = list(map(history, texts))
    at_once = sides(*histories)

    renamed = [one._replace(id=side.id) for one, side in zip(histories, sides(*histories[:count]), strict=False)]
    later = sides(*renamed, *histories)[len(renamed) :]

    assert later == at_once
    for text, side in zip(texts, at_once, strict=True):
        alongside = (other for other, theirs in zip(texts, at_once, strict=True) if theirs.id == side.id)
        assert all(text.startswith(other) or other.startswith(text) for other in alongside)
