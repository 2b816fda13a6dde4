import json
from pathlib import PurePosixPath, PureWindowsPath

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from restore.files import content
from restore.files.content import Comparison, compare, edit_lines, line_heads, union
from restore.files.json_fields import change_fields
from restore.paths.mapping import PathMap

quick = settings(max_examples=100, derandomize=True, deadline=None, database=None)
names = st.text("ab-. é数📦\"'", min_size=1, max_size=3).filter(lambda name: name not in (".", ".."))
relatives = st.lists(names, max_size=3)
folders = st.one_of(
    relatives.map(lambda parts: PurePosixPath("/", *parts)),
    relatives.map(lambda parts: PureWindowsPath("C:\\", *parts)),
    relatives.map(lambda parts: PureWindowsPath("\\\\server\\share\\", *parts)),
)
texts = st.lists(st.sampled_from([b"\n", b"a", b"MARK", b"bb"]), max_size=25).map(b"".join)
sizes = st.integers(1, 9)


def in_blocks(data, size):
    return lambda: (data[start : start + size] for start in range(0, len(data), size))


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("/a/foo", "/new"),
        ("/a/foo/x", "/new/x"),
        ("/a/foo-bar", "/a/foo-bar"),
        ("/a/FOO", "/a/FOO"),
        ("/a/foo/deep/x", "D:\\deep\\x"),
        ("a/foo", "a/foo"),
        ("c:/users/ADA/Work", "/home/ada/Work"),
        ("\\\\?\\C:\\Users\\Ada\\x", "/home/ada/x"),
        ("C:\\Users\\Adam", "C:\\Users\\Adam"),
        ("file:///a/foo/my%20app", "file:///new/my%20app"),
        ("file:///c%3A/Users/Ada/x", "file:///home/ada/x"),
        ("file:///a/foo/deep", "file:///D:/deep"),
    ],
)
def test_the_longest_match_on_whole_components_wins(path, expected):
    assert (
        PathMap([("/a/foo/deep", "D:\\deep"), ("/a/foo/", "/new"), ("C:\\Users\\Ada", "/home/ada")])(path) == expected
    )


@quick
@given(folders, folders, relatives)
def test_a_mapping_between_any_systems_can_be_reversed(old, new, rest):
    there = PathMap([(str(old), str(new))])(str(old.joinpath(*rest)))
    assert type(new)(there) == new.joinpath(*rest)
    assert type(old)(PathMap([(str(new), str(old))])(there)) == old.joinpath(*rest)


@quick
@given(folders, folders, st.booleans(), st.sampled_from([None, 1]), st.text(max_size=5))
def test_only_the_named_fields_change_and_the_json_stays_valid(old, new, escaped, indent, key):
    def document(path):
        decoys = {f"x{key}": {"cwd": str(old)}, "text": json.dumps({"meta": {"cwd": str(old)}}), "cwd": str(old)}
        return {**decoys, "n": [1.5e10, -2], "meta": {"x": {"cwd": str(old)}, "cwd": path, "roots": [path, None]}}

    text = json.dumps(document(str(old)), ensure_ascii=escaped, indent=indent).encode()
    changed = change_fields(text, dict.fromkeys(("meta.cwd", "meta.roots"), lambda _: str(new)))
    assert json.loads(changed) == document(str(new))
    if not escaped:
        assert changed == json.dumps(document(str(new)), ensure_ascii=False, indent=indent).encode()


@quick
@given(texts, sizes)
def test_lines_are_found_however_the_bytes_are_cut(data, size):
    lines = data.splitlines(keepends=True)
    edited = (b"<" + line if number == 0 or b"MARK" in line else line for number, line in enumerate(lines))
    assert b"".join(edit_lines(in_blocks(data, size)(), lambda line: b"<" + line, [b"MARK"])) == b"".join(edited)
    ends = [len(b"".join(lines[: number + 1])) for number in range(len(lines))]
    assert list(line_heads(in_blocks(data, size)(), 3)) == [
        (line[:3], end) for line, end in zip(lines, ends, strict=True)
    ]


def test_a_huge_line_is_edited_at_its_head_and_never_held_whole(monkeypatch):
    monkeypatch.setattr(content, "LINE_HEAD", 20)
    data = b'{"cwd":"/a","image":"' + b"x" * 500 + b'"}\n{"cwd":"/a"}\n'
    pieces = list(edit_lines(in_blocks(data, 7)(), lambda line: change_fields(line, {"cwd": lambda _: "/b"})))
    assert b"".join(pieces) == data.replace(b"/a", b"/b", 1)
    assert max(map(len, pieces)) < 30


@quick
@given(texts, texts, texts, sizes, sizes)
def test_comparing_agrees_with_whole_bytes(start, one, other, size, other_size):
    one, other = start + one, start + other
    agreed = next(
        (n for n, pair in enumerate(zip(one, other, strict=False)) if len(set(pair)) > 1), min(len(one), len(other))
    )
    expected = {(True, True): Comparison.SAME, (True, False): Comparison.BEHIND, (False, True): Comparison.AHEAD}
    relation = expected.get((agreed == len(one), agreed == len(other)), Comparison.DIFFERENT)
    assert compare(in_blocks(one, size), in_blocks(other, other_size)) == (relation, agreed)


@quick
@given(texts, texts, sizes)
def test_a_union_has_each_line_as_often_as_either_log(one, other, size):
    merged = b"".join(union([in_blocks(one, size), in_blocks(other, size)], of_json=False)()).splitlines()
    for line in {*one.splitlines(), *other.splitlines(), *merged}:
        assert merged.count(line) == max(one.splitlines().count(line), other.splitlines().count(line))
