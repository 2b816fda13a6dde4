"""Damaged and oddly saved files cost only what is damaged, and that is counted."""

import pytest
import zstandard

from memory.readers import reader_for
from memory.readers.base import bundle as bundle_module
from memory.readers.base import count, moment, without
from tests.memory.bundles import bundle

A, B = b'{"n":1}', b'{"n":2}'


def read(data, name="log.jsonl"):
    given = bundle("pi", {name: data})
    records = list(given.records(given.files[0]))
    return records, {(skip.reason, skip.serious): times for skip, times in given.skips.items()}


@pytest.mark.parametrize(
    "data",
    [
        pytest.param(A + b"\r\n" + B + b"\r\n", id="crlf"),
        pytest.param(b"\xef\xbb\xbf" + A + b"\n" + B + b"\n", id="byte-order mark"),
        pytest.param(b"\xef\xbb\xbf\n\n" + A + b"\n  \n" + B + b"\n\n", id="blank lines"),
        pytest.param(A + b"\n" + B, id="no last line end"),
    ],
)
def test_a_file_as_an_editor_saves_it_reads_like_a_clean_one(data):
    assert read(data) == ([{"n": 1}, {"n": 2}], {})


@pytest.mark.parametrize(
    ("data", "reason", "serious"),
    [
        (A + b'\n{"torn\n' + B + b"\n", "a line that is not valid JSON", False),
        (A + b'\n{"a":[{"b":{"c":1}},{"torn' + B + b"\n", "a line that is not valid JSON", False),
        (A + b'\n{"a":{"inner":1}\n' + B + b"\n", "a line that is not valid JSON", False),
        (A + b"\n" + B + b'\n{"still being wri', "an unfinished last line", False),
        (A + b"\n" + b"\0" * 4096 + B + b"\n", "a run of NUL bytes", False),
        (A + b"\n[1]\n" + B + b"\n", "a line that is not a JSON object", False),
        (A + b"\n" + b'{"a":' * 100_000 + b"\n" + B + b"\n", "a line nested too deeply", True),
    ],
    ids=["torn", "torn and continued", "torn after a value", "unfinished", "nuls", "array", "nested"],
)
def test_a_bad_line_costs_only_itself(data, reason, serious):
    assert read(data) == ([{"n": 1}, {"n": 2}], {(reason, serious): 1})


def test_a_line_past_the_limit_is_skipped_and_reported(monkeypatch):
    monkeypatch.setattr(bundle_module, "MAX_LINE", 2**20)
    data = A + b'\n{"n":"' + b"x" * 3 * 2**20 + b'"}\n' + B + b"\n"
    assert read(data) == ([{"n": 1}, {"n": 2}], {("a line longer than 1 MiB", True): 1})


def test_a_lone_surrogate_or_a_bad_byte_does_not_cost_its_line():
    assert read(b'{"n":"cut \\ud83d"}\n{"n":"caf\xe9"}\n') == ([{"n": "cut \ud83d"}, {"n": "caf\ufffd"}], {})


def test_a_compressed_file_is_read_across_its_frames():
    data = zstandard.compress(A + b"\n") + zstandard.compress(B + b"\n")
    assert read(data, "log.jsonl.zst") == ([{"n": 1}, {"n": 2}], {})


def test_a_compressed_file_that_is_not_is_reported():
    assert read(A, "log.jsonl.zst") == ([], {("damaged compressed data", True): 1})


@pytest.mark.parametrize(
    "spelling",
    [
        *("2026-03-01T12:00:00Z", "2026-03-01T13:00:00+01:00", "2026-03-01T12:00:00.000000000Z"),
        *(1772366400, 1772366400000, 1772366400000000, 1772366400000000000, "1772366400000"),
    ],
)
def test_every_spelling_of_a_time_is_the_same_moment(spelling):
    assert moment(spelling) == 1772366400


@pytest.mark.parametrize("value", [None, True, -1, "soon", "nan", float("inf"), 10**400, [], "0001-01-01T00:00:00Z"])
def test_what_is_no_time_is_none(value):
    assert moment(value) is None


def test_only_closed_elements_are_taken_out():
    assert without("a<x y=1>b</x>c<x>d</x>e<x>f", "x") == "ace<x>f"


def test_readers_are_found_by_their_source():
    assert all(map(reader_for, ("claude-code", "codex", "gemini-cli", "minimax-code", "opencode", "pi", "qwen-code")))
    assert reader_for("qoder") is reader_for("claude-code")
    assert [reader_for(name) for name in ("base", "nobody", "../pi", "")] == [None] * 4


def test_a_count_is_a_whole_number_however_it_is_written():
    assert [count(value) for value in (30, 30.0, "30", "many", None, -1, True, 10**30)] == [30, 30, 30, 0, 0, 0, 0, 0]
