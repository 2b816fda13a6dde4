import random

import pytest

from backup.store import Store
from restore.memories.text_merge import has_new_markers, merge_texts

BASE = "one\ntwo\nthree\nfour\nfive\n"
CASES = {
    "different places": ("1\ntwo\nthree\nfour\nfive\n", "one\ntwo\nthree\nfour\n5\n", "1\ntwo\nthree\nfour\n5\n"),
    "the same place": (BASE.replace("three", "3"), BASE.replace("three", "III"), None),
    "the same last line": (BASE.replace("five", "5"), BASE.replace("five", "V"), None),
    "both inserted in one place": (BASE.replace("two", "two\na"), BASE.replace("two", "two\nb"), None),
    "both appended": (BASE + "b\nboth\n", BASE + "both\na\n", BASE + "b\nboth\na\n"),
    "one appended more": (BASE + "a\n", BASE + "a\nb\n", BASE + "a\nb\n"),
    "appended after a changed last line": (BASE.replace("five", "5"), BASE + "a\n", BASE.replace("five", "5") + "a\n"),
    "a line below two headings": (BASE + "# A\nx\n", BASE + "# B\nx\n", BASE + "# A\nx\n# B\nx\n"),
    "one heading": (BASE + "\n# A\na\n\n# B\nb\n", BASE + "\n# A\nc\n", BASE + "\n# A\na\nc\n\n# B\nb\n"),
    "code blocks": (BASE + "```\na\nx\n```\n", BASE + "```\nb\nx\n```\n", BASE + "```\na\nx\n```\n```\nb\nx\n```\n"),
    "list items": (BASE + "- a\n  done\n", BASE + "- b\n  done\n", BASE + "- a\n  done\n- b\n  done\n"),
    "no last line end": (BASE + "a", BASE + "b", BASE + "a\nb"),
    "saved on Windows": (
        "\ufeff" + BASE.replace("one", "1").replace("\n", "\r\n"),
        BASE + "a\n",
        "\ufeff" + (BASE.replace("one", "1") + "a\n").replace("\n", "\r\n"),
    ),
    "quoted markers": ("<<<<<<< one\n=======\n" + BASE, BASE + ">>>>>>>\n", f"<<<<<<< one\n=======\n{BASE}>>>>>>>\n"),
    "not text": ("\0" + BASE, BASE + "a\n", None),
}


@pytest.fixture
def git(tmp_path):
    with Store.open_or_create(tmp_path / "store") as store:
        return store.git


@pytest.mark.parametrize(("one", "other", "merged"), CASES.values(), ids=CASES)
def test_either_side_comes_to_the_same_merge(git, one, other, merged):
    for sides in ((one, other), (other, one)):
        assert merge_texts(git, BASE.encode(), *map(str.encode, sides)) == (merged and merged.encode())


def test_a_merge_keeps_every_new_line_once_and_adds_no_marker(git):
    draw, merges = random.Random(14), 0
    base = [f"line {number}\n" for number in range(12)]
    for _ in range(40):
        sides = []
        for name in "ab":
            lines = list(base)
            lines[draw.randrange(12)] = f"changed by {name}\n"
            added = draw.sample([f"- {name}\n", "- shared\n", f"- {name} again\n"], draw.randrange(4))
            sides.append("".join(lines + added).encode())
        merged = merge_texts(git, "".join(base).encode(), *sides)
        assert merged == merge_texts(git, "".join(base).encode(), *reversed(sides))
        if merged is not None:
            merges += 1
            new = {line for side in sides for line in side.splitlines() if not line.startswith(b"line")}
            assert sorted(line for line in merged.splitlines() if not line.startswith(b"line")) == sorted(new)
            assert not has_new_markers(merged)
    assert merges > 20
