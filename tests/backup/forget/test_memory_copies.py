"""`forget --memory` after a move: the copies under other machines go, and other memories stay."""

import pytest

from fixtures.agents import claude_code
from fixtures.script import Turn
from tests.offsite import other_home
from tests.support import MEMORY, stored_items


def holds(hansard, text):
    return text.encode() in hansard.everything_stored()


def memory_of(project):
    return f"{claude_code.project_folder(project)}/memory/MEMORY.md"


@pytest.mark.parametrize("name", [f"~/{MEMORY}", "CLAUDE.md"])
def test_it_goes_under_the_old_home_even_after_an_edit(home, hansard, name):
    home.write(MEMORY, "Be brief.\nswordfish\n")
    home.write(".codex/AGENTS.md", "Be brief.\n")
    hansard("backup")
    store, new = hansard.context.store_path, other_home(hansard, "grace")
    hansard("restore", "--from", store, "--yes")
    new.write(MEMORY, "Be brief.\n")
    hansard("backup")
    removed = hansard.json("forget", "--memory", name, "--yes")["items"]
    assert {one["path"] for one in removed} == {str(home.path / MEMORY), str(new.path / MEMORY)}
    assert not holds(hansard, "swordfish") and {one.item.path for one in stored_items(hansard)} == {"AGENTS.md"}


def test_a_projects_memory_goes_under_its_old_folder_and_another_projects_twin_stays(home, hansard):
    old, twin = (home.project(name, files={"AGENTS.md": "The same rules."}) for name in ("work/app", "work/twin"))
    for project in (old, twin):
        claude_code.add_conversation(home, project, [Turn(f"Hello, {project.name}")])
        home.write(memory_of(project), "The same words.")
    hansard("backup")
    store, new = hansard.context.store_path, other_home(hansard, "grace")
    moved = new.project("src/renamed")
    hansard("restore", "--from", store, "--map", f"{old}={moved}", "--yes", expect=None)
    hansard("backup")
    hansard("forget", "--memory", new.path / memory_of(moved), "--memory", moved / "AGENTS.md", "--yes")
    left = [one.item for one in stored_items(hansard) if one.item.kind.is_text]
    assert all(item.project.endswith("twin") for item in left) and sum(item.project == str(twin) for item in left) == 2


def test_an_unrelated_memory_in_the_same_place_stays_and_is_named(home, hansard):
    home.write(MEMORY, "# Notes\nThe laptop's own.\n")
    hansard("backup")
    store = hansard.context.store_path
    other_home(hansard, "grace").write(MEMORY, "# Notes\nswordfish\n")
    hansard("backup", "--store", store)
    said = hansard.json("forget", "--memory", f"~/{MEMORY}", "--yes", "--store", store)
    assert [one["path"] for one in said["not_removed"]] == [str(home.path / MEMORY)]
    assert b"laptop's own" in hansard.everything_stored(store) and b"swordfish" not in hansard.everything_stored(store)
