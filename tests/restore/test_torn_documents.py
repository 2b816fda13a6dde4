"""A JSON document that was stored whole, and then torn."""

import json

import pytest

from tests.offsite import other_home

TASK = ".continue/sessions/one.json"


def document(turns):
    return json.dumps({"sessionId": "one", "title": "Plan", "history": ["wombat"] * turns}).encode()


def back_up_each(home, hansard, *versions):
    for version in versions:
        home.write(TASK, version)
        hansard("backup")


@pytest.mark.parametrize(
    "torn",
    [[document(2)[:-9]], [b""], [document(9)[:-2]], [document(2) + b'"]}'], [b"\0" * 90, document(3)[:20]]],
    ids=["cut", "emptied", "longer", "stale end", "twice"],
)
def test_a_new_machine_gets_the_last_whole_version_and_is_told(home, hansard, torn):
    back_up_each(home, hansard, document(1), document(2), *torn)
    store, new = hansard.context.store_path, other_home(hansard, "new")
    result = hansard("restore", "--from", store, "--yes")
    assert new.read(TASK) == document(2)
    assert "last whole version" in result.out + result.err
    again = hansard("restore", "--from", store, "--yes")
    assert "last whole version" not in again.out + again.err


def test_the_torn_file_itself_is_replaced_and_that_can_be_undone(home, hansard):
    back_up_each(home, hansard, document(2), torn := document(9)[:-2])
    hansard("restore", "--yes")
    assert home.read(TASK) == document(2)
    hansard("restore", "--undo", "--yes")
    assert home.read(TASK) == torn


def test_a_file_that_has_changed_since_it_was_torn_is_kept(home, hansard):
    back_up_each(home, hansard, document(2), document(9)[:-2])
    home.write(TASK, document(10))
    hansard("restore", "--yes", expect=3)
    assert home.read(TASK) == document(10)


def test_exact_copies_stay_torn(home, hansard, tmp_path):
    back_up_each(home, hansard, document(2), torn := document(9)[:-2])
    hansard("restore", "--target", tmp_path / "out")
    assert next((tmp_path / "out").rglob("one.json")).read_bytes() == torn


@pytest.mark.parametrize("versions", [(b"{ never", b"{ whole"), (document(1), b"\xef\xbb\xbf" + document(2))])
def test_a_document_that_was_never_whole_or_is_whole_comes_back_as_it_is(home, hansard, versions):
    back_up_each(home, hansard, *versions)
    home.wipe(TASK)
    hansard("restore", "--yes")
    assert home.read(TASK) == versions[-1]
