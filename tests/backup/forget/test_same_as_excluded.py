"""A store made under an exclusion, and one from which the project was forgotten, over a home with every agent."""

import os
import re
from typing import NamedTuple

import pytest

from backup.store import SCHEMA, Store
from fixtures import agents, story
from fixtures.home import Home
from tests.sources.support import user_of

# Said or written only in the project that goes, and only in the one that stays.
ITS_WORDS = ("cent short", "Quantize totals", "nbalanced", "lastrow", "whole cents", "never float")
OTHER_WORDS = ("订单导入", "header mapping")
# These record no folder that Hansard can read, so nothing of theirs can be tied to a project.
WITHOUT_PROJECTS = {"codebuff", "gptme", "orca", "qwenpaw"}


class Stores(NamedTuple):
    whole: dict
    excluded: dict
    forgotten: dict
    named: set
    objects: dict


def contents(home, path):
    with Store.open(path) as store:
        (tip,) = store.tips().values()
        items = (stored for stored in store.items(tip) if stored.item.part != SCHEMA)
        return {
            stored.item.label.removeprefix(f"{home.path}{os.sep}").replace(os.sep, "/"): (
                repr(store.rows(stored)).encode() if stored.item.part else store.read(stored)
            )
            for stored in items
        }


@pytest.fixture(scope="module")
def stores(tmp_path_factory):
    folder = tmp_path_factory.mktemp("same")
    home = Home(folder / "ada")
    agents.build_all(home, sorted(set(agents.names()) - WITHOUT_PROJECTS))
    home.wipe(".omp/agent/history.db")  # one table of all projects' prompts, which is stored whole
    with user_of(home) as hansard:
        hansard("backup", "--store", folder / "forgotten")
        whole = contents(home, folder / "forgotten")
        said = hansard.json("forget", "--project", home.path / story.BILLING, "--yes", "--store", folder / "forgotten")
        hansard("backup", "--store", folder / "forgotten")
        hansard("exclude", "add", "~/work/bill*")
        hansard("backup", "--store", folder / "excluded")
        objects = {name: hansard.everything_stored(folder / name) for name in ("excluded", "forgotten")}
    named = {one["path"].removeprefix(f"{home.path}{os.sep}").replace(os.sep, "/") for one in said["not_removed"]}
    return Stores(whole, contents(home, folder / "excluded"), contents(home, folder / "forgotten"), named, objects)


def test_both_hold_the_same(stores):
    # A log of which no line is left stays behind as an empty file.
    emptied = {path for path, data in stores.forgotten.items() if stores.whole[path] and not data}
    assert {path: data for path, data in stores.forgotten.items() if path not in emptied} == stores.excluded


@pytest.mark.parametrize("way", ["excluded", "forgotten"])
def test_no_object_holds_a_word_of_the_project(stores, way):
    before = b"".join(stores.whole.values())
    assert all(word.encode() in before for word in ITS_WORDS)
    assert [word for word in ITS_WORDS if word.encode() in stores.objects[way]] == []


def test_its_path_is_left_only_in_global_memories_and_lists_of_projects(stores):
    holders = {path for path, data in stores.excluded.items() if b"billing-api" in data}
    lists = r"\(shared\)$|/(sessions|projects)\.json$|/recentProjects\.xml$|(MEMORY|raw_memories)\.md$"
    assert [path for path in holders if not re.search(lists, path)] == []
    assert all(path.endswith("recentProjects.xml") for path in holders - stores.named)  # which abbreviates the home


def test_nothing_of_the_other_project_is_lost(stores):
    def theirs(contents):
        lines = ((path, line) for path, data in contents.items() for line in data.splitlines())
        return [(path, line) for path, line in lines if any(word.encode() in line for word in OTHER_WORDS)]

    assert len({path for path, _ in theirs(stores.whole)}) > 50
    assert theirs(stores.excluded) == theirs(stores.whole)
