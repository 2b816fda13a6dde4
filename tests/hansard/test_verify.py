import pytest

from backup.system import remove_file
from tests.support import MEMORY, TRANSCRIPT, damage, git, lines, stored_item


@pytest.fixture(autouse=True)
def three_snapshots(home, hansard):
    home.write(MEMORY, "Answer briefly, and in English.")
    for step in range(3):
        home.append(TRANSCRIPT, lines(5, seed=step))
        hansard("backup")


def found(hansard):
    return [(one["where"], one["snapshots"]) for one in hansard.json("verify", expect=1)["damage"]]


def test_a_sound_store_verifies(hansard):
    assert "3 snapshots, 2 items" in hansard("verify").out


def test_a_damaged_chunk_names_its_item_and_snapshots(home, hansard):
    damage(hansard, stored_item(hansard, TRANSCRIPT).chunks[1].blob)
    assert found(hansard) == [(str(home.path / TRANSCRIPT), [2, 3])]
    assert "s1.jsonl: a chunk is missing or corrupt (snapshots 2-3)" in hansard("verify", expect=1).out
    assert hansard("memory", "show", "CLAUDE.md").out == "Answer briefly, and in English."


@pytest.mark.parametrize("part", ["", "/item.json", "/content.md"])
def test_damage_to_one_item_leaves_the_others_listed(hansard, part):
    folder = stored_item(hansard, MEMORY).folder
    damage(hansard, git(hansard, "rev-parse", f"HEAD:{folder}{part}").decode().strip())
    ((where, snapshots),) = found(hansard)
    assert ("claude" in where.lower(), snapshots) == (True, [1, 2, 3])
    assert "s1.jsonl" in hansard("ls", expect=None).out


@pytest.mark.parametrize(
    ("name", "snapshots"),
    [("HEAD~1", [1, 2]), ("HEAD~1^{tree}", [2]), ("HEAD:history", [3]), ("HEAD:hansard.json", [1, 2, 3]), ("HEAD", [])],
)
def test_damage_to_any_other_object_is_found(hansard, name, snapshots):
    damage(hansard, git(hansard, "rev-parse", name).decode().strip())
    assert snapshots in [numbers for _, numbers in found(hansard)]


def test_a_lost_pack_is_found(hansard):
    remove_file(min(hansard.context.store_path.glob("objects/pack/*.pack"), key=lambda pack: pack.stat().st_mtime_ns))
    assert found(hansard)


def test_a_broken_branch_is_not_taken_for_an_empty_store(hansard):
    (branch,) = (hansard.context.store_path / "refs/heads/machines").iterdir()
    branch.write_text("garbage")
    assert "branch cannot be read" in hansard("verify", expect=1).out
    assert "branch cannot be read" in hansard("backup").err
    assert hansard.json("verify")["snapshots"] == 3
