"""The allowlist's shortcuts give the answers of the libraries that they spare an idle backup."""

from fnmatch import fnmatchcase

from hypothesis import given, settings
from hypothesis import strategies as st

from backup.agents.allowlist import Patterns, could_end

pieces = st.sampled_from(["a", "b", ".db", "*", "**", "/", "?", "[ab]", "-", " "])
patterns = st.lists(st.lists(pieces, min_size=1, max_size=4).map("".join), min_size=1, max_size=3)
names = st.lists(st.sampled_from(["a", "A", "b", ".db", "-"]), min_size=1, max_size=3).map("".join)
quickly = settings(max_examples=300, derandomize=True, deadline=None, database=None)


@quickly
@given(patterns, names)
def test_a_file_at_the_top_matches_as_it_does_for_pathspec(lines, name):
    assert Patterns(lines).match(name) == Patterns(lines).spec.match_file(name.lower())


@quickly
@given(patterns, names)
def test_a_name_fits_as_it_does_for_fnmatch(lines, name):
    tails = frozenset((line,) for line in lines)
    assert could_end(tails, name) == any(fnmatchcase(name.lower(), line) for line in lines)
